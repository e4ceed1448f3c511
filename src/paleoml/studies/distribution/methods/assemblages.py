"""The sites-by-taxa matrix with its sites' ages and positions, as every model takes it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from paleoml.bundle.storage import storable

N_PARTS = 10
"""Occurrences are hidden a tenth at a time."""

EMPTIED_WEIGHT = 0.01
"""The weight in learning of a site or taxon whose only record is hidden: no real one is empty."""

# Dense scores of this size take 8 MB, and fit the processor's cache.
_BLOCK_CELLS = 2_000_000
_BLOCK_SITES = 1_000


@storable("distribution.assemblages")
@dataclass
class Assemblages:
    """Some sites' lists of taxa.

    Attributes
    ----------
    certainty
        Sites by taxa, with a value above 0 and up to 1 for each occurrence.
    lonlat, ages
        Each site's longitude and latitude, and its maximum and minimum age. NaN where unknown.
    own
        The site's row among those that the model was fitted to, or -1 for a new site.
    """

    certainty: sparse.csr_array
    lonlat: np.ndarray
    ages: np.ndarray
    own: np.ndarray

    @classmethod
    def of(cls, matrix: object, lonlat: object = None, ages: object = None) -> "Assemblages":
        """Wrap a dense or sparse training matrix."""
        certainty = sparse.csr_array(matrix, dtype=np.float32, copy=True)
        certainty.eliminate_zeros()
        certainty.sort_indices()
        certainty.indices, certainty.indptr = sparse.safely_cast_index_arrays(certainty)
        unknown = np.full((certainty.shape[0], 2), np.nan)
        lonlat, ages = (unknown if one is None else np.array(one, float) for one in (lonlat, ages))
        return cls(certainty, lonlat, ages, np.arange(certainty.shape[0]))

    def __len__(self) -> int:
        return self.certainty.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> "Assemblages":
        return Assemblages(self.certainty[rows], self.lonlat[rows], self.ages[rows], self.own[rows])

    @property
    def n_taxa(self) -> int:
        """The number of columns."""
        return self.certainty.shape[1]

    @property
    def presence(self) -> sparse.csr_array:
        """The matrix with 1 for each occurrence."""
        matrix = self.certainty
        ones = np.ones_like(matrix.data)
        return sparse.csr_array((ones, matrix.indices, matrix.indptr), matrix.shape)

    @property
    def richness(self) -> np.ndarray:
        """Each site's number of taxa."""
        return np.diff(self.certainty.indptr)

    @property
    def occupancy(self) -> np.ndarray:
        """Each taxon's number of sites."""
        return np.bincount(self.certainty.indices, minlength=self.n_taxa)

    @property
    def dated_occupancy(self) -> np.ndarray:
        """Each taxon's number of dated sites."""
        rows, columns = self.cells
        return np.bincount(columns[np.isfinite(self.ages[rows, 0])], minlength=self.n_taxa)

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column of each occurrence, in the matrix's order."""
        return np.repeat(np.arange(len(self)), self.richness), self.certainty.indices

    def without(self, hidden: np.ndarray) -> "Assemblages":
        """Remove some occurrences, given as a mask or as positions in `cells`."""
        certainty = self.certainty.copy()
        certainty.data[hidden] = 0
        certainty.eliminate_zeros()
        return replace(self, certainty=certainty)

    def blocks(self) -> Iterator[slice]:
        """Cut the sites into runs whose dense scores are small."""
        step = int(np.clip(_BLOCK_CELLS // self.n_taxa, 1, _BLOCK_SITES))
        return (slice(start, start + step) for start in range(0, len(self), step))

    def parts(self, seed: int) -> np.ndarray:
        """Deal the occurrences at random into `N_PARTS` equal parts."""
        return np.random.default_rng(seed).permutation(self.certainty.nnz) % N_PARTS

    def sample(self, most: int, seed: int) -> np.ndarray:
        """Choose up to `most` rows at random, in order."""
        return np.sort(np.random.default_rng(seed).permutation(len(self))[:most])

    def age_ranges(self) -> np.ndarray:
        """Give each taxon the greatest maximum and the least minimum age of its sites."""
        rows, columns = self.cells
        ranges = np.full((2, self.n_taxa), np.nan)
        np.fmax.at(ranges[0], columns, self.ages[rows, 0])
        np.fmin.at(ranges[1], columns, self.ages[rows, 1])
        return ranges.T

    def middle_age_ranges(self) -> np.ndarray:
        """Give each taxon the greatest and the least middle age of its sites."""
        middle = self.ages.mean(axis=1, keepdims=True)
        return replace(self, ages=middle.repeat(2, axis=1)).age_ranges()


def coarsened(lonlat: np.ndarray) -> np.ndarray:
    """Round positions to cells about 11 km wide, since localities are often protected by law.

    >>> coarsened(np.array([[36.07512, -3.95123], [15.6267, 78.2232]])).round(1).tolist()
    [[36.1, -4.0], [15.5, 78.2]]
    """
    lat = lonlat[:, 1].round(1)
    # Meridians close in towards the poles.
    step = np.maximum(np.round(1 / np.maximum(np.cos(np.radians(lat)), 0.01)), 1) / 10
    return np.column_stack([(np.round(lonlat[:, 0] / step) * step).round(1), lat])


def outside_range(ages: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Tell where a site's ages lie outside a taxon's range. The last axis is (maximum, minimum).

    Spans that only touch are outside each other, as in the paper, unless one is a single age.

    >>> outside_range(np.array([[12, 11], [11, 10], [11, 11]]), np.array([15, 11]))
    array([False,  True, False])
    """
    oldest, youngest, first, last = ages[..., 0], ages[..., 1], ranges[..., 0], ranges[..., 1]
    touch = ((youngest == first) | (oldest == last)) & (oldest > youngest) & (first > last)
    return (youngest > first) | (oldest < last) | touch
