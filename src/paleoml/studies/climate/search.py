"""Test every grid cell on held-out regions, with lists as poor as fossil ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from paleoml.core import parallel
from paleoml.errors import PaleomlError
from paleoml.modelling.spatial import spread_km
from paleoml.spatial_folds import BufferedSpatialKFold
from paleoml.studies.climate.candidates import Candidate
from paleoml.studies.climate.faunas import Catalogue
from paleoml.studies.climate.inputs.data import Modern
from paleoml.studies.climate.methods.lists import (
    Floats,
    Lists,
    Rows,
    lengths,
    mapping,
    part_of,
    presences,
    renamed,
    thinned,
)
from paleoml.studies.climate.methods.summaries import most_alike

FEWEST_TRAINING_SITES = 4
_WIDEST_BUFFER_KM = 200
_FEWEST_PARTIAL_LISTS = 200
_MOST_COPIED_OCCURRENCES = 1_000_000


class Fold(NamedTuple):
    """Sites to fit on, and sites to test."""

    train: Rows
    test: Rows


@dataclass
class HeldOut:
    """Predictions for lists that were not fitted, with a column for each grid cell.

    `lists` describes the rows: ``site``, ``fold``, ``observed``, ``baseline`` (the training
    mean), ``size``, ``kind``, and ``substituted`` for lists in which another taxon stands in
    for each one, as it must for extinct taxa. The kinds are ``complete``, ``partial``, ``few``,
    and ``short``, which measures the errors of the shortest lists but chooses nothing.
    """

    lists: pd.DataFrame
    predictions: np.ndarray

    def rows(self, kinds: Sequence[str], substituted: bool) -> np.ndarray:
        """Mark the lists of these kinds."""
        lists = self.lists
        return (lists["kind"].isin(kinds) & (lists["substituted"] == substituted)).to_numpy()

    def where(self, keep: pd.Series) -> "HeldOut":
        """Keep some of the lists."""
        return HeldOut(self.lists[keep], self.predictions[keep.to_numpy()])

    def r2(self, kind: str, substituted: bool = False) -> Floats:
        """Score folds by cells. The variance is that of all folds, so the mean is the pooled R²."""
        rows = self.rows([kind], substituted)
        observed, folds = self.lists["observed"][rows], self.lists["fold"][rows].to_numpy()
        squares = (self.predictions[rows] - observed.to_numpy()[:, None]) ** 2
        errors = np.array([squares[folds == fold].mean(axis=0) for fold in np.unique(folds)])
        return 1 - errors / (observed.var(ddof=0) or 1)


@dataclass
class Search:
    """The candidates, and the data on which they are tried."""

    modern: Modern
    candidates: list[Candidate]
    few_taxa: int = 10
    seed: int = 0

    @cached_property
    def cells(self) -> list[tuple[int, Any]]:
        """The grid cells, each as its candidate's number and its value on the path."""
        return [(at, value) for at, one in enumerate(self.candidates) for value in one.values]

    @property
    def links(self) -> dict[str, str]:
        """How each method knows taxa."""
        return {candidate.method: candidate.link for candidate in self.candidates}

    def run(self, foldings: Sequence[tuple[Sequence[Fold], Sequence[str]]]) -> list[HeldOut]:
        """Test each set of folds, on the kinds of list that are named with it."""
        tasks = [
            (fold, number, kinds) for folds, kinds in foldings for number, fold in enumerate(folds)
        ]
        substitutes = find_substitutes(self.modern.catalogue)
        test = partial(self._test, substitutes)
        # Processes suit small sets, where Python holds the lock; each would copy a large one.
        is_large = self.modern.presence.nnz > _MOST_COPIED_OCCURRENCES
        held_out, outcomes = (
            [],
            iter(parallel.run(test, tasks, "Testing regions", threads=is_large)),
        )
        for folds, _ in foldings:
            lists, predictions = zip(*(next(outcomes) for _ in folds), strict=True)
            held_out.append(HeldOut(pd.concat(lists, ignore_index=True), np.vstack(predictions)))
        return held_out

    def fit(self, number: int, rows: Rows | slice) -> Any:
        """Fit a candidate to some of the sites."""
        candidate = self.candidates[number]
        lists = self.modern.lists(candidate.abundance)
        return clone(candidate.estimator).fit(lists[rows], self.modern.y[rows])

    def sample_lists(self, test: Rows, kinds: Sequence[str]) -> tuple[pd.DataFrame, Lists]:
        """Make lists of each kind for some sites. Small sets are thinned several times over."""
        rng = np.random.default_rng([self.seed, len(test), int(test.sum())])
        source = self.modern.lists(abundance=True)
        again = np.tile(test, -(-_FEWEST_PARTIAL_LISTS // len(test)))
        repeated = source[again]
        made = {
            "complete": (test, source[test]),
            "partial": (again, part_of(repeated, rng)),
            "few": (again, thinned(repeated, self.few_taxa, rng)),
            "short": (again, thinned(repeated, rng.geometric(0.3, len(again)), rng)),
        }
        described = [pd.DataFrame({"site": made[kind][0], "kind": kind}) for kind in kinds]
        lists = sparse.vstack([made[kind][1] for kind in kinds], format="csr")
        return pd.concat(described).assign(size=lengths(lists)), lists

    def _test(
        self, substitutes: dict[str, Rows], task: tuple[Fold, int, Sequence[str]]
    ) -> tuple[pd.DataFrame, np.ndarray]:
        (train, test), number, kinds = task
        described, counted = self.sample_lists(test, kinds)
        versions = {}
        for link, abundance in {(one.link, one.abundance) for one in self.candidates}:
            own, n_taxa = counted if abundance else presences(counted), counted.shape[1]
            if link == "names":
                others = renamed(own, substitutes[link], n_taxa, abundance=abundance)
            else:
                others = own @ mapping(substitutes[link], n_taxa)
            versions[link, abundance] = sparse.vstack([own, others], format="csr")
        predictions = [
            self.fit(at, train).predict_path(versions[one.link, one.abundance], one.values)
            for at, one in enumerate(self.candidates)
        ]
        y = self.modern.y
        described = described.assign(
            fold=number, observed=y[described["site"]], baseline=y[train].mean()
        )
        both = pd.concat([described.assign(substituted=flag) for flag in (False, True)])
        return both, np.hstack(predictions)


def find_substitutes(catalogue: Catalogue) -> dict[str, Rows]:
    """Find the other living taxon that would stand in for each one, if it were extinct.

    By name, that is the relative in the user's table; failing that, and by traits, it is the
    taxon most like it. A taxon with neither stands for itself.
    """
    itself = np.arange(len(catalogue.taxa))
    alike = itself
    if catalogue.trait_tables:
        nearest = most_alike(
            catalogue.traits, catalogue.traits, catalogue.frequency, skip_self=True
        )
        alike = np.where(nearest >= 0, nearest, itself)
    relatives = catalogue.listed_relatives(catalogue.taxa)
    is_other = (relatives >= 0) & (relatives != itself)
    return {"names": np.where(is_other, relatives, alike), "traits": alike}


def pair_folds(folds: Sequence[Fold]) -> list[Fold]:
    """Hold out each pair of folds, with both of their buffers."""
    return [
        Fold(np.intersect1d(one.train, other.train), np.union1d(one.test, other.test))
        for one, other in combinations(folds, 2)
    ]


def spatial_folds(
    modern: Modern, rows: Rows, n_folds: int, buffer_km: float | None
) -> tuple[list[Fold], float]:
    """Cut some sites into buffered regions. Also give the buffer that was used.

    By default it is a tenth of the region's radius, up to 200 km, and less where the sites are
    so clustered that a fold would lose half of its training sites.
    """
    lonlat, n_folds = modern.lonlat[rows], min(n_folds, len(rows))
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
        if min(len(train) for train, _ in pair_folds(folds)) >= max(FEWEST_TRAINING_SITES, half):
            return folds, buffer
    raise PaleomlError(
        f"With {n_folds} folds and a buffer of {buffers[-1]:g} km, too few of the {len(rows)} "
        "sites are left to train on. Check lon and lat, lower buffer_km, or add other places."
    )
