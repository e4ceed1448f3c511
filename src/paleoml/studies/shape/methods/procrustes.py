"""Take position, pose, side and size out of landmarks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from paleoml.bundle.storage import storable

#: Among related animals, log size varies about three times as much as Procrustes distance.
SIZE_WEIGHT = 1 / 3
# The consensus of real specimens settles to six digits in three rounds.
_ROUNDS = 4
_SLIDES = 3
_SURFACE_NEIGHBOURS = 8


@storable("shape.procrustes")
class ProcrustesAlignment(TransformerMixin, BaseEstimator):
    r"""Generalised Procrustes analysis (Gower 1975; Rohlf and Slice 1990).

    `fit` finds the consensus :math:`C`. `transform` centres each specimen, scales it to unit
    centroid size and turns it by the :math:`R` that minimises

    .. math:: \lVert X R - C \rVert^2, \quad R^\top R = I

    so a left bone is mirrored onto a right one. Missing landmarks are estimated by a thin-plate
    spline from the consensus (Gunz et al. 2009). Semilandmarks slide along their curve or surface
    to the least Procrustes distance (Perez et al. 2006).

    `X` has a row per specimen: x1, y1, (z1,) x2 and so on, with NaN for what is missing.

    Parameters
    ----------
    n_dimensions : 2 or 3
    curves : sequence of sequences of int
        Each curve's landmarks in order, counted from 0. Its two ends stay fixed.
    surface : sequence of int
        The landmarks that slide on a surface.
    size : bool
        Add a last column with log centroid size, times `SIZE_WEIGHT`.

    Attributes
    ----------
    consensus_ : array of shape (n_landmarks, n_dimensions)

    Examples
    --------
    A triangle, and its mirror image at twice the size:

    >>> X = [[0, 0, 3, 0, 0, 1], [5, 5, 5, 11, 7, 5]]
    >>> one, other = ProcrustesAlignment(size=False).fit_transform(X)
    >>> np.allclose(one, other)
    True
    """

    def __init__(
        self,
        n_dimensions: int = 2,
        curves: Sequence[Sequence[int]] = (),
        surface: Sequence[int] = (),
        size: bool = True,
    ):
        self.n_dimensions = n_dimensions
        self.curves = curves
        self.surface = surface
        self.size = size

    def fit(self, X: ArrayLike, y: object = None) -> "ProcrustesAlignment":
        """Find the consensus, and lay it along its principal axes."""
        specimens = self._specimens(X, reset=True)
        consensus = _first_consensus(specimens)
        for _ in range(_ROUNDS):
            # An estimated landmark only echoes the consensus, so it has no say in it.
            fitted = fit_onto(specimens, consensus)
            consensus = unit_size(np.nanmean(fitted, axis=0))
        axes = np.linalg.eigh(consensus.T @ consensus)[1][:, ::-1]
        self.consensus_ = consensus @ axes * np.where(((consensus @ axes) ** 3).sum(0) < 0, -1, 1)
        if are_mirrored(specimens, self.consensus_).mean() > 0.5:
            self.consensus_[:, -1] *= -1
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Each specimen's departure from the consensus, and then its size."""
        shapes, sizes = self.align(X)
        departures = (shapes - self.consensus_).reshape(len(shapes), -1)
        if not self.size:
            return departures
        return np.column_stack([departures, SIZE_WEIGHT * np.log(sizes)])

    def align(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The aligned shapes, as (specimens, landmarks, dimensions), and their centroid sizes."""
        check_is_fitted(self)
        specimens = self._specimens(X, reset=False).copy()
        for points in specimens:
            placed = ~np.isnan(points).any(axis=1)
            if not placed.all():
                known, wanted = self.consensus_[placed], self.consensus_[~placed]
                points[~placed] = thin_plate_spline(known, points[placed], wanted)
        shapes = unit_size(fit_onto(specimens, self.consensus_))
        for _ in range(_SLIDES if len(self.curves) or len(self.surface) else 0):
            shapes = unit_size(fit_onto(self._slid(shapes), self.consensus_))
        return shapes, centroid_sizes(specimens)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _specimens(self, X: ArrayLike, reset: bool) -> np.ndarray:
        rows = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        if rows.shape[1] % self.n_dimensions:
            raise ValueError(
                f"X has {rows.shape[1]} feature(s), which is no whole number of landmarks in "
                f"{self.n_dimensions} dimensions."
            )
        return rows.reshape(len(rows), -1, self.n_dimensions)

    def _slid(self, shapes: np.ndarray) -> np.ndarray:
        """Move semilandmarks towards the consensus, as far as their tangents allow."""
        # A chord is parallel to the tangent at its middle, so these tangents keep to the curve.
        halfway, shifts = (shapes + self.consensus_) / 2, self.consensus_ - shapes
        slid = shapes.copy()
        for curve in map(np.array, self.curves):
            tangents = halfway[:, curve[2:]] - halfway[:, curve[:-2]]
            tangents /= np.linalg.norm(tangents, axis=2, keepdims=True).clip(1e-12)
            slid[:, curve[1:-1]] += _along(shifts[:, curve[1:-1]], tangents)
        if surface := list(self.surface):
            near = cdist(self.consensus_[surface], self.consensus_).argsort(axis=1)
            patches = halfway[:, near[:, :_SURFACE_NEIGHBOURS]]
            patches -= patches.mean(axis=2, keepdims=True)
            normals = np.linalg.eigh(patches.swapaxes(2, 3) @ patches)[1][..., 0]
            slid[:, surface] += shifts[:, surface] - _along(shifts[:, surface], normals)
        return slid


def centroid_sizes(specimens: np.ndarray) -> np.ndarray:
    """The root of the summed squared distances of each specimen's landmarks from their mean."""
    return np.sqrt(np.nansum(_centred(specimens) ** 2, axis=(-2, -1)))


def unit_size(specimens: np.ndarray) -> np.ndarray:
    """Centre specimens and scale them to a centroid size of 1."""
    return _centred(specimens) / centroid_sizes(specimens).clip(1e-300)[..., None, None]


def fit_onto(specimens: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Move, turn, mirror and scale each specimen onto the target's matching landmarks."""
    shapes, targets, turns = _turns(specimens, target)
    return shapes @ turns * centroid_sizes(targets)[:, None, None] + _centroids(targets)


def are_mirrored(specimens: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Mark the specimens that fit the target best as mirror images."""
    return np.linalg.det(_turns(specimens, target)[2]) < 0


def thin_plate_spline(sources: np.ndarray, targets: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Carry points along the smoothest warp that takes sources to targets (Bookstein 1989).

    SciPy's interpolator refuses landmarks that coincide or lie in one plane, as real ones may.
    """

    def terms(places: np.ndarray) -> np.ndarray:
        r = cdist(places, sources)
        bending = r**2 * np.log(r.clip(1e-300)) if sources.shape[1] == 2 else r
        return np.column_stack([bending, np.ones(len(places)), places])

    upper, n_affine = terms(sources), sources.shape[1] + 1
    lower = np.pad(upper[:, -n_affine:].T, ((0, 0), (0, n_affine)))
    centre = targets.mean(axis=0)
    wanted = np.pad(targets - centre, ((0, n_affine), (0, 0)))
    return terms(points) @ np.linalg.lstsq(np.vstack([upper, lower]), wanted)[0] + centre


def _turns(specimens: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each specimen at unit size, the target less what the specimen lacks, and the best turn."""
    is_missing = np.isnan(specimens + target).any(axis=2, keepdims=True)
    shapes = unit_size(np.where(is_missing, np.nan, specimens))
    targets = np.where(is_missing, np.nan, target)
    products = np.nan_to_num(shapes).swapaxes(1, 2) @ np.nan_to_num(_centred(targets))
    left, _, right = np.linalg.svd(products)
    return shapes, targets, left @ right


def _first_consensus(specimens: np.ndarray) -> np.ndarray:
    """The most complete specimen, with its gaps filled from those that overlap it most."""
    placed = ~np.isnan(specimens).any(axis=2)
    consensus = specimens[placed.sum(axis=1).argmax()].copy()
    while (gaps := np.isnan(consensus).any(axis=1)).any():
        overlaps = placed[:, ~gaps].sum(axis=1) * placed[:, gaps].any(axis=1)
        if not overlaps.any():
            raise ValueError("A landmark is missing from every specimen.")
        donor = overlaps.argmax()
        shared, new = placed[donor] & ~gaps, placed[donor] & gaps
        points = specimens[donor]
        consensus[new] = thin_plate_spline(points[shared], consensus[shared], points[new])
    return unit_size(consensus)


def _centred(specimens: np.ndarray) -> np.ndarray:
    return specimens - _centroids(specimens)


def _centroids(specimens: np.ndarray) -> np.ndarray:
    """Products, as NumPy sums slowly along so short an axis."""
    is_placed, ones = ~np.isnan(specimens), np.ones((1, specimens.shape[-2]))
    return (ones @ np.where(is_placed, specimens, 0)) / (ones @ is_placed)


def _along(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return (vectors * directions).sum(axis=-1, keepdims=True) * directions
