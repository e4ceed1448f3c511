"""Score a saved model on a new table, by hiding its records or against fuller lists."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from paleoml.core import parallel
from paleoml.core.answers import Evaluation, Measure
from paleoml.errors import PaleomlError, listed
from paleoml.io.occurrences.reader import Occurrences
from paleoml.modelling.scoring import promise_sentence, resampled, share
from paleoml.studies.distribution import predict
from paleoml.studies.distribution.config import PredictOptions
from paleoml.studies.distribution.inputs import new_sites
from paleoml.studies.distribution.methods.assemblages import N_PARTS, Assemblages
from paleoml.studies.distribution.methods.commonest import CommonestTaxa
from paleoml.studies.distribution.methods.ranking import TOP, rank_measures
from paleoml.studies.distribution.model import DistributionModel


def evaluate(
    model: DistributionModel,
    source: Path,
    truth: Path | None,
    options: PredictOptions,
    trained: dict[str, Any],
) -> Evaluation:
    """Rank the taxa that `truth` adds to each site or, without it, each record while hidden."""
    given, found = new_sites.read_sites(model, source, options)
    sites = new_sites.recognise(model, found)
    n_given = np.diff(given.certainty.indptr)
    if truth is None:
        present, tests = sites.presence, _hidden_in_turn(sites)
    else:
        present = _true_presences(model, found, truth, options)
        tests = [(sites, present > sites.presence)]
    if not any(sought.nnz for _, sought in tests):
        raise PaleomlError(
            f"{(truth or source).name} has no known taxon to look for at the sites of "
            f"{source.name}. Check that the sites have the same names in both, and that the truth "
            "lists taxa that the input lacks."
        )
    tasks = [(visible, sought, block) for visible, sought in tests for block in sites.blocks()]
    outcomes = parallel.run(partial(_test, model, present, n_given, len(tests)), tasks, "Sites")
    table = pd.concat([ranked for ranked, _ in outcomes]).sort_values(["row", "column"])
    by_site = pd.concat([counts for _, counts in outcomes]).groupby("row").sum()
    rows, columns = table.pop("row").to_numpy(), table.pop("column").to_numpy()
    own = new_sites.namesakes(model, found, sites)[rows]
    table.insert(0, "taxon", np.array(model.taxa, dtype=object)[columns])
    table.insert(0, "site", found.sites.index[rows])
    table["in_training"] = (own >= 0) & (model.sites.presence[own, columns] > 0)
    table = table.reset_index(drop=True).astype({"status": "str", "reason": "str"})

    def mean_of(column: str) -> Measure:
        values = table.pop(column).to_numpy()
        return resampled(lambda weights: values @ weights / weights.sum(), len(rows), rows)

    def ratio_of(part: str, whole: str) -> Measure:
        above, below = by_site[part].to_numpy(), by_site[whole].to_numpy()
        return resampled(lambda weights: above @ weights / (below @ weights or np.nan), len(below))

    missed = table["recall"] < 0.5
    measures = {
        "recall_at_10": mean_of("recall"),
        "baseline": mean_of("baseline"),
        "reciprocal_rank": mean_of("reciprocal_rank"),
        "share_recommended": share(table["recommended"], rows),
        "ok_share": ratio_of("ok", "cells"),
    }
    n_cells, n_ok, n_right = by_site[["cells", "ok", "right"]].sum().round().astype(int)
    if n_ok:
        measures["ok_right"] = ratio_of("right", "ok")
    held = np.arange(n_ok) < n_right
    level, what = model.ok_level, "were right"
    promise = promise_sentence(
        held, n_cells, measures.get("ok_right", measures["ok_share"]), level, what
    )
    notes = [
        f"A case is a taxon that was there. It is found if it ranks in the top {TOP} of its site's "
        "unrecorded taxa. The promise of ok is measured on all unrecorded taxa.",
        *new_sites.unknown_taxa_notes(model, given, found),
    ]
    n_seen = int(table["in_training"].sum())
    return Evaluation("recall_at_10", measures, table, table[missed], promise, n_seen, notes)


def _hidden_in_turn(sites: Assemblages) -> list[tuple[Assemblages, sparse.csr_array]]:
    parts = sites.parts(seed=0)
    as_new = replace(sites, own=np.full(len(sites), -1))
    return [
        (as_new.without(parts == part), as_new.without(parts != part).presence)
        for part in range(N_PARTS)
    ]


def _true_presences(
    model: DistributionModel, found: Occurrences, truth: Path, options: PredictOptions
) -> sparse.csr_array:
    listed_truth = new_sites.read_sites(model, truth, options.model_copy(update={"sheet": None}))[1]
    rows = listed_truth.sites.index.str.casefold().get_indexer(found.sites.index.str.casefold())
    if (rows < 0).any():
        raise PaleomlError(
            f"{truth.name} has no site {listed(found.sites.index[rows < 0])}. Give the full list "
            f"of every site in {found.file}."
        )
    return listed_truth.presence[rows].maximum(found.presence)


def _test(
    model: DistributionModel,
    present: sparse.csr_array,
    n_given: np.ndarray,
    n_tests: int,
    task: tuple[Assemblages, sparse.csr_array, slice],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rank a block's sought cells, and count each site's unrecorded cells, the ok and the right."""
    visible, sought, block = task
    sites = visible[block]
    scores = model.recommender.transform(sites)
    rows, columns = np.indices(scores.shape).reshape(2, -1)
    answers = predict.unrecorded_answers(
        model, sites, rows, columns, scores.ravel(), n_given[block]
    )
    is_sought, is_present = (matrix[block].toarray().ravel() > 0 for matrix in (sought, present))
    # A hidden record is met in one test, and an absence in all of them.
    weights = np.where(is_present, is_sought, 1 / n_tests)
    is_ok = (answers["status"] == "ok").to_numpy()
    is_right = is_ok & (answers["recommended"].to_numpy() == is_present)
    counts = {"cells": weights, "ok": weights * is_ok, "right": weights * is_right}
    by_site = pd.DataFrame({name: np.bincount(rows, one) for name, one in counts.items()})

    rows, columns = rows[is_sought], columns[is_sought]
    commonest = CommonestTaxa().fit(model.sites).transform(sites)
    scores[sites.cells] = commonest[sites.cells] = -np.inf
    recall, reciprocal = rank_measures(scores[rows], columns).T
    ranked = answers.loc[is_sought, ["probability", "recommended", "status", "reason"]].assign(
        rank=(scores[rows] > scores[rows, columns, None]).sum(axis=1) + 1,
        recall=recall,
        reciprocal_rank=reciprocal,
        baseline=rank_measures(commonest[rows], columns)[:, 0],
        row=rows + block.start,
        column=columns,
    )
    return ranked, by_site.assign(row=by_site.index + block.start)
