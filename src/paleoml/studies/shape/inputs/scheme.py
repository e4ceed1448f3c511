"""The landmarks that all specimens are to share: their number, order, unit and sliding."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.core import limits
from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.shapes.configurations import Configuration
from paleoml.io.shapes.landmarks import in_order
from paleoml.io.values import units
from paleoml.studies.shape.config import Inputs
from paleoml.studies.shape.methods.procrustes import centroid_sizes

MOST_LANDMARKS = 5_000
FEWEST_LANDMARKS = 3
# Centroid sizes that agree this closely were set by a superimposition, and rounded.
_SAME_SIZE = 1.002


@storable("shape.scheme")
@dataclass(frozen=True)
class Scheme:
    """How a specimen's landmarks become a row of coordinates.

    Attributes
    ----------
    shape
        The number of landmarks in a file, and of dimensions.
    names, unit
        Empty where the files state none.
    used
        The positions of the landmarks that enough references have.
    curves, surface
        The semilandmarks, as positions among those that are used.
    is_sized
        Whether the references' sizes mean anything.
    """

    shape: tuple[int, ...]
    names: list[str]
    unit: str
    used: np.ndarray
    curves: list[list[int]]
    surface: list[int]
    is_sized: bool

    def mismatch(self, specimen: Configuration) -> str:
        """Why a specimen does not follow the scheme, if it does not."""
        own = in_order(specimen, self.names).points.shape
        if own == self.shape:
            return ""
        return "has {} landmarks in {} dimensions, not {} in {}".format(*own, *self.shape)

    def points(self, specimens: Sequence[Configuration]) -> np.ndarray:
        """The landmarks in use, as (specimens, landmarks, dimensions), in the scheme's unit."""
        rows = []
        for each in specimens:
            points = in_order(each, self.names).points[self.used]
            if each.unit and self.unit and each.unit != self.unit:
                points = units.convert(points, each.unit, self.unit, each.name)
                account.record(f"Landmarks in {each.unit} were converted to {self.unit}.")
            rows.append(points)
        return np.array(rows)


def find_scheme(
    specimens: Mapping[str, Configuration], labels: Mapping[str, str], inputs: Inputs
) -> tuple[Scheme, list[str]]:
    """The scheme of the labelled specimens, and those with too few landmarks to be references."""
    source = inputs.landmarks.name if inputs.landmarks else ""
    left_out = [name for name in labels if not len(specimens[name].points)]
    own = [specimens[name] for name in labels if name not in left_out]
    scheme = _commonest_scheme(own, source)
    if odd := [f"{each.name} {why}" for each in own if (why := scheme.mismatch(each))]:
        raise PaleomlError(
            f"{source}: {listed(odd, 4)}. Give every specimen the same landmarks in the same "
            "order, with NA for those that are missing."
        )
    is_placed = ~np.isnan(scheme.points(own)).any(axis=2)
    used = _used_landmarks(is_placed, np.array([labels[each.name] for each in own]), source)
    counts = is_placed[:, used].sum(axis=1)
    is_enough = (counts >= max(len(used) / 2, FEWEST_LANDMARKS)) & have_extent(scheme.points(own))
    left_out += [each.name for each, enough in zip(own, is_enough, strict=True) if not enough]
    if left_out:
        account.record(f"{source}: left out {listed(left_out)}, with under half of the landmarks.")
    if n_gaps := int((len(used) - counts[is_enough]).sum()):
        account.record(f"{source}: {n_gaps:,} missing landmarks are estimated from the others.")

    own = [each for each in own if each.name not in left_out]
    count = scheme.shape[0]
    stated = [_positions(text, count, "--curve") for text in inputs.curve] or scheme.curves
    place = {int(landmark): at for at, landmark in enumerate(used)}
    curves = [[place[at] for at in curve if at in place] for curve in stated]
    curves = [curve for curve in curves if len(curve) > 2]
    surface = [place[at] for at in _positions(inputs.surface, count, "--surface") if at in place]
    if surface and scheme.shape[1] == 2:
        raise PaleomlError(f"{source} has two dimensions, so it has no --surface. Use --curve.")
    sliding = {*surface, *(at for curve in curves for at in curve[1:-1])}
    account.record(
        f"{source}: {count} landmarks in {scheme.shape[1]} dimensions, of which "
        f"{len(sliding) or 'none'} slide (see --curve and --surface)."
    )
    scheme = replace(scheme, used=used, curves=curves, surface=surface)
    return replace(scheme, is_sized=_are_sized(own, scheme, source)), left_out


def have_extent(points: np.ndarray) -> np.ndarray:
    """Mark the specimens with landmarks in three or more different places."""
    placed = (each[~np.isnan(each[:, 0])] for each in points)
    return np.array([len(set(map(tuple, each))) >= FEWEST_LANDMARKS for each in placed], dtype=bool)


def _commonest_scheme(specimens: list[Configuration], source: str) -> Scheme:
    shapes = Counter(each.points.shape for each in specimens).most_common(1)
    if not shapes or shapes[0][0][0] < FEWEST_LANDMARKS:
        raise PaleomlError(f"{source} has under three landmarks a specimen. Digitise more.")
    shape = shapes[0][0]
    limits.enforce(source, shape[0], MOST_LANDMARKS, "landmarks", "Use fewer semilandmarks.")
    usual = next(each for each in specimens if each.points.shape == shape)
    unit = next((each.unit for each in specimens if each.unit), "")
    return Scheme(shape, usual.landmark_names, unit, np.arange(shape[0]), usual.curves, [], True)


def _used_landmarks(is_placed: np.ndarray, labels: np.ndarray, source: str) -> np.ndarray:
    """A landmark that most references lack, or only one class has, cannot be compared."""
    n_classes = sum(is_placed[labels == label].any(axis=0) * 1 for label in set(labels))
    is_used = (is_placed.mean(axis=0) >= 0.5) & (n_classes >= min(2, len(set(labels))))
    if is_used.sum() < FEWEST_LANDMARKS:
        raise PaleomlError(f"{source}: under three landmarks are placed on half of the specimens.")
    if not is_used.all():
        numbers = listed(np.flatnonzero(~is_used) + 1)
        account.record(f"{source}: left out landmark {numbers}, which too few specimens have.")
    return np.flatnonzero(is_used)


def _are_sized(specimens: list[Configuration], scheme: Scheme, source: str) -> bool:
    if unscaled := [each.name for each in specimens if not each.is_scaled]:
        account.record(
            f"{source}: size is not used, as there is no scale for {listed(unscaled, 3)}."
        )
        return False
    points = scheme.points(specimens)
    complete = points[~np.isnan(points).any(axis=(1, 2))]
    if len(complete) < 2:
        return True
    sizes = centroid_sizes(complete)
    # Bookstein's registration holds two landmarks still, and Procrustes's the centroid size.
    n_still = np.sum(np.ptp(complete, axis=0).max(axis=1) == 0)
    if sizes.max() < _SAME_SIZE * sizes.min() or n_still >= 2 or (abs(sizes - 1) < 0.1).all():
        account.record(
            f"{source}: size is not used, as the landmarks were already scaled to one size. In a "
            "table, a column 'centroid size' restores it."
        )
        return False
    return True


def _positions(text: str | None, count: int, option: str) -> list[int]:
    """Read a list of landmarks that is numbered from 1.

    >>> _positions("1, 6-4", 9, "--curve")
    [0, 5, 4, 3]
    """
    positions: list[int] = []
    for part in re.sub(r"\s*[-:–]\s*", "-", text or "").replace(",", " ").split():
        ends = [int(end) for end in part.split("-")] if re.fullmatch(r"\d+(-\d+)?", part) else [0]
        if not 1 <= min(ends) <= max(ends) <= count:
            raise PaleomlError(
                f"{option} has {part!r}. Give landmark numbers from 1 to {count}, as in 1,5-9,2."
            )
        step = 1 if ends[-1] >= ends[0] else -1
        positions += range(ends[0] - 1, ends[-1] - 1 + step, step)
    return positions
