"""Which sites tune the saved model, and which test the whole procedure."""

from dataclasses import dataclass

import numpy as np

from paleoml.errors import PaleomlError
from paleoml.modelling.folds import Fold
from paleoml.modelling.search import Nesting
from paleoml.modelling.spatial import spread_km
from paleoml.spatial_folds import BufferedSpatialKFold, neighbourhoods
from paleoml.studies.climate.config import Settings, Split
from paleoml.studies.climate.inputs.data import Data
from paleoml.studies.climate.methods.lists import Floats, Rows

_FEWEST_TRAINING_SITES = 4
_FEWEST_SPLIT_SITES = {"train": 10, "test": 3}
# Two cells of the paper's grid either side of a border, which is its own margin.
_WIDEST_BUFFER_KM = 200


@dataclass
class Design:
    """The `folds` that tune the saved model, and the `splits` that test the whole procedure.

    Attributes
    ----------
    rows
        The sites that take part.
    buffer_km
        The margin around a held-out region. None where the folds are random.
    variances
        The denominator of each split's R²: its own test sites' variance for a named split, and
        all sites' for a fold, so that the mean over folds is the pooled R².
    blocks
        For each site, its block of neighbours. Only different blocks count as independent.
    """

    rows: Rows
    folds: list[Fold]
    buffer_km: float | None
    splits: dict[str, Fold]
    nesting: Nesting
    variances: dict[str, float]
    blocks: Rows

    @classmethod
    def of(cls, data: Data, settings: Settings) -> "Design":
        """Lay out the folds and splits."""
        y, lonlat, rng = data.modern.y, data.lonlat, np.random.default_rng(settings.seed)
        # By place or by name, so that the order of the file's rows does not matter.
        order = np.argsort(data.modern.ids)
        if lonlat is not None:
            order = np.lexsort(lonlat.T)
            order = order[np.isfinite(lonlat[order]).all(axis=1)]
        shuffled = rng.permutation(order)[: settings.max_sites]
        rows, blocks = np.sort(shuffled), np.arange(len(y))

        def cut(some: Rows) -> tuple[list[Fold], float | None]:
            if lonlat is None:
                return _random_folds(shuffled[np.isin(shuffled, some)], settings.folds), None
            return _spatial_folds(lonlat, some, settings.folds, settings.buffer_km)

        if lonlat is not None:
            blocks[rows] = neighbourhoods(lonlat[rows])
        folds, buffer_km = cut(rows)
        if settings.splits:
            splits = {name: _named(data, rows, name, one) for name, one in settings.splits.items()}
            outer = list(splits.values())
            nesting = Nesting.apart(outer, [cut(fold.train)[0] for fold in outer])
            variances = {name: y[fold.test].var() for name, fold in splits.items()}
        else:
            splits = {f"fold {number}": fold for number, fold in enumerate(folds, 1)}
            nesting, variances = Nesting.in_pairs(folds), dict.fromkeys(splits, y[rows].var())
        return cls(rows, folds, buffer_km, splits, nesting, variances, blocks)


def _random_folds(shuffled: Rows, n_folds: int) -> list[Fold]:
    tests = np.array_split(shuffled, min(n_folds, len(shuffled)))
    return [Fold(np.setdiff1d(shuffled, test), np.sort(test)) for test in tests]


def _spatial_folds(
    lonlat: Floats, rows: Rows, n_folds: int, buffer_km: float | None
) -> tuple[list[Fold], float]:
    """Cut some sites into buffered regions. Also give the buffer that was used.

    By default it is a tenth of the region's radius, up to 200 km, and less where the sites are
    so clustered that a fold would lose half of its training sites.
    """
    lonlat, n_folds = lonlat[rows], min(n_folds, len(rows))
    buffers = [buffer_km or 0.0]
    if buffer_km is None:
        widest = min(_WIDEST_BUFFER_KM, float(f"{spread_km(lonlat) / 10:.2g}"))
        buffers = [widest, widest / 4, widest / 20, 0.0]
    for buffer in buffers:
        try:
            splits = list(BufferedSpatialKFold(n_folds, buffer).split(lonlat))
        except ValueError:
            continue
        folds = [Fold(rows[train], rows[test]) for train, test in splits]
        half = 0 if buffer == buffers[-1] else len(rows) * (1 - 2 / n_folds) / 2
        smallest = min(len(fold.train) for fold in Nesting.in_pairs(folds).inner)
        if smallest >= max(_FEWEST_TRAINING_SITES, half):
            return folds, buffer
    raise PaleomlError(
        f"With {n_folds} folds and a buffer of {buffers[-1]:g} km, too few of the {len(rows)} "
        "sites are left to train on. Check lon and lat, lower buffer_km, or add other places."
    )


def _named(data: Data, rows: Rows, name: str, split: Split) -> Fold:
    if name == "all sites":
        raise PaleomlError("The split 'all sites' is always reported. Give yours another name.")
    file_rows = data.usable_sites.index[rows]
    sides = {side: rows[data.within(areas).loc[file_rows]] for side, areas in split}
    for side, chosen in sides.items():
        if len(chosen) < _FEWEST_SPLIT_SITES[side] or np.ptp(data.modern.y[chosen]) == 0:
            raise PaleomlError(
                f"splits.{name}.{side} holds {len(chosen)} sites. It needs at least "
                f"{_FEWEST_SPLIT_SITES[side]}, with different values of the target. Widen it."
            )
    if shared := len(np.intersect1d(*sides.values())):
        raise PaleomlError(
            f"splits.{name} has {shared} sites in both train and test. Keep the areas apart."
        )
    return Fold(**sides)
