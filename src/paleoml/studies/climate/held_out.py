"""Test cells on held-out sites and withheld clades, with lists as poor as fossil ones.

Beside ``row``, each held-out case has ``observed``, ``baseline`` (the training mean), ``size``, a
distance for each `View`, and:

``kind``
    ``complete``; ``partial`` (thinned to a random length); ``short`` (to a handful of taxa);
    ``large`` (short or partial, with large taxa found first); ``few`` (to ``few_taxa``); or
    ``three``. The first two choose a cell, and the first four set its intervals.
``substituted``
    Whether another taxon stands in for each one, as a relative must for an extinct taxon.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from paleoml.core.processes import can_fork
from paleoml.modelling.cells import Cell, HeldOut
from paleoml.modelling.folds import Fold
from paleoml.modelling.guessing import against_guessing
from paleoml.modelling.search import Nesting, Search, search
from paleoml.studies.climate.candidates import Candidates, View
from paleoml.studies.climate.inputs.modern import Modern
from paleoml.studies.climate.methods.analogues import nearest_distances
from paleoml.studies.climate.methods.intervals import Errors
from paleoml.studies.climate.methods.lists import (
    Floats,
    Lists,
    Rows,
    as_lists,
    lengths,
    part_of,
    presences,
    renamed,
    scaled,
    thinned,
)

# A small fold is thinned several times over, and a large one only in part.
_FEWEST_THINNED_LISTS, _MOST_THINNED_LISTS = 200, 600
# Larger sets are searched by threads, since each process would need its own copy.
_MOST_COPIED_OCCURRENCES = 1_000_000
# Smaller sets are done before a new process has imported its libraries.
_FEW_OCCURRENCES = 20_000
# With a third of the clades withheld, both the training and the test lists stay usable.
_CLADE_GROUPS = 3
_MOST_SITES_FOR_CLADES = 1_500
_DISTANCE = "distance"


@dataclass
class Tester:
    """Fits the candidates to some modern sites, and asks them about others."""

    candidates: Candidates

    @property
    def modern(self) -> Modern:
        """The modern sites."""
        return self.candidates.modern

    def search(self, cells: Sequence[Cell], nesting: Nesting, label: str) -> Search:
        """Try the cells on every fold."""
        # Distances are asked for as if they were cells, so that the cache keeps them too.
        views = self.candidates.views
        distances = [Cell(_DISTANCE, view._asdict()) for view in views]
        size = self.modern.presence.nnz
        threads = size > _MOST_COPIED_OCCURRENCES or (size < _FEW_OCCURRENCES and not can_fork())
        found = search(self._answer, [*cells, *distances], nesting, label, threads=threads)
        for fit in (*found.outer, *found.inner):
            fit.answers, measured = np.hsplit(fit.answers, [len(cells)])
            fit.cases[[view.distance_column for view in views]] = measured
        return replace(found, cells=list(cells))

    def _answer(self, cells: Sequence[Cell], fold: Fold, inner: bool) -> HeldOut:
        """Answer for the test sites' lists. A cell that needs complete lists gives others NaN."""
        modern, candidates, (train, test) = self.modern, self.candidates, fold
        cases, counted = self._sample_lists(test, inner)
        asked = {view: self._seen_as(view, counted) for view in candidates.views}
        known = {view: modern.lists(view.abundance)[train] for view in candidates.views}
        flags = [False] if self._substitutes is None else [False, True]
        cases = pd.concat([cases.assign(substituted=flag) for flag in flags], ignore_index=True)
        cases = cases.assign(observed=modern.y[cases["row"]], baseline=modern.y[train].mean())
        is_complete = (cases["kind"] == "complete").to_numpy()
        answers = np.full((len(cases), len(cells)), np.nan)

        def rows_of(view: View, partial_too: bool) -> Rows:
            return np.flatnonzero(is_complete[: asked[view].shape[0]] | partial_too)

        for at, cell in enumerate(cells):
            if cell.method != _DISTANCE:
                continue
            view = View(**cell.parameters)
            # Only the headline's intervals need inner distances.
            if not inner or candidates.is_in_headline(view):
                rows = rows_of(view, not (modern.is_assemblage and view.abundance))
                answers[rows, at] = self._distances(view, asked[view][rows], known[view])
        for widest, (columns, values) in self._paths(cells).items():
            view = View.of(widest)
            rows = rows_of(view, candidates.serves_partial_lists(widest))
            fitted = candidates.estimator(widest, inner).fit(known[view], modern.y[train])
            answers[rows[:, None], columns] = fitted.predict_path(asked[view][rows], values)
        return HeldOut(cases, answers)

    def withheld_clades(self, cell: Cell, complete: bool) -> Errors | None:
        """Fit to the taxa of some clades, and answer from the taxa of the others.

        That imitates another continent or age, which has other genera and in part other families.
        So genera are withheld in turn, and then families. Its climates differ too, so the interval
        must hold in each third of the target's values, and not only for their mix today.
        """
        modern, view = self.modern, View.of(cell)
        rng = np.random.default_rng(self.candidates.settings.seed)
        sites = np.sort(rng.permutation(len(modern.y))[:_MOST_SITES_FOR_CLADES])
        lists, parts = modern.lists(view.abundance)[sites], []
        for clades in modern.catalogue.clades():
            groups = rng.permutation(clades.max() + 1)[clades] % _CLADE_GROUPS
            for group in range(_CLADE_GROUPS):
                known, train = _with_only(lists, groups != group)
                new, test = _with_only(lists, groups == group)
                if len(train) < 2 or not len(test):
                    continue
                if not complete:
                    new, test = sparse.vstack([new, part_of(new, rng)], "csr"), np.tile(test, 2)
                fitted = self.candidates.estimator(cell, inner=True)
                fitted.fit(known, modern.y[sites[train]])
                squares = (fitted.predict(new) - modern.y[sites[test]]) ** 2
                parts.append((squares, lengths(new), self._distances(view, new, known), test))
        if not parts:
            return None
        squares, sizes, distances, rows = map(np.concatenate, zip(*parts, strict=True))
        y = modern.y[sites[rows]]
        thirds = np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))
        return Errors(squares, sizes, distances, rows, thirds)

    @cached_property
    def _substitutes(self) -> Rows | None:
        substitutes = self.modern.catalogue.substitutes()
        return substitutes if (substitutes != np.arange(len(substitutes))).any() else None

    def _seen_as(self, view: View, counted: Lists) -> Lists:
        """Give the lists in one view and, below them, those in which relatives stand in."""
        own = counted if view.abundance else presences(counted)
        if view.link == "traits" or self._substitutes is None:
            return own
        others = renamed(own, self._substitutes, own.shape[1], abundance=view.abundance)
        return sparse.vstack([own, others], format="csr")

    def _distances(self, view: View, lists: Lists, references: Lists) -> Floats:
        return nearest_distances(*(self.modern.make_up(x, view.link) for x in (lists, references)))

    def _sample_lists(self, test: Rows, inner: bool) -> tuple[pd.DataFrame, Lists]:
        settings, source = self.candidates.settings, self.modern.lists(abundance=True)
        if inner and self.modern.is_assemblage:
            lists = source[test]
            return pd.DataFrame({"row": test, "kind": "complete", "size": lengths(lists)}), lists
        rng = np.random.default_rng([settings.seed, len(test), int(test.sum())])
        again = np.tile(test, -(-_FEWEST_THINNED_LISTS // len(test)))
        if inner and len(again) > _MOST_THINNED_LISTS:
            again = np.sort(rng.choice(test, _MOST_THINNED_LISTS, replace=False))
        repeated = source[again]
        handful = rng.geometric(0.3, len(again))
        made = {"partial": part_of(repeated, rng), "short": thinned(repeated, handful, rng)}
        if (odds := self.modern.odds_by_size()) is not None:
            sizes = np.where(np.arange(len(again)) % 2, handful, lengths(made["partial"]))
            made["large"] = thinned(repeated, sizes, rng, odds)
        if not inner and not self.modern.is_assemblage:
            made["few"] = thinned(repeated, settings.few_taxa, rng)
            made["three"] = thinned(repeated, 3, rng)
        rows = {"complete": test} | dict.fromkeys(made, again)
        cases = [pd.DataFrame({"row": some, "kind": kind}) for kind, some in rows.items()]
        lists = sparse.vstack([source[test], *made.values()], format="csr")
        return pd.concat(cases, ignore_index=True).assign(size=lengths(lists)), lists

    def _paths(self, cells: Sequence[Cell]) -> dict[Cell, tuple[list[int], list[object]]]:
        """Group the cells that one fit can serve, under the cell whose fit does."""
        paths = defaultdict(list)
        for at, cell in enumerate(cells):
            if cell.method == _DISTANCE:
                continue
            estimator = self.candidates.estimator(cell)
            name = estimator.path_parameter
            others = {key: value for key, value in cell.parameters.items() if key != name}
            paths[Cell(cell.method, others)].append((estimator.path_value, at))
        grouped = {}
        for members in paths.values():
            values, columns = (list(part) for part in zip(*members, strict=True))
            # A forest grows both of its parts below a weight of 1; PLS needs its most components.
            is_forest = "complete_weight" in cells[columns[0]].parameters
            _, widest = min(members) if is_forest else max(members)
            grouped[cells[widest]] = columns, values
        return grouped


def beats_training_mean(cases: pd.DataFrame, blocks: Rows) -> bool:
    """Test whether the full lists' ``prediction`` does better than a guess.

    Absolute errors make the stronger test. On a skewed target any constant near the median would
    pass it, so the squared errors must be smaller too.
    """
    full = cases[(cases["kind"] == "complete") & ~cases["substituted"]]
    guessed, estimated = (full[name] - full["observed"] for name in ("baseline", "prediction"))
    if (estimated**2).sum() >= (guessed**2).sum():
        return False
    return against_guessing(guessed.abs() - estimated.abs(), blocks[full["row"]]).beaten


def _with_only(lists: Lists, taxa: np.ndarray) -> tuple[Lists, Rows]:
    """Keep some taxa. Give the lists that still have any, and their rows."""
    kept = as_lists(lists * taxa)
    counts = np.diff(kept.indptr)
    return scaled(kept, counts)[counts > 0], np.flatnonzero(counts)
