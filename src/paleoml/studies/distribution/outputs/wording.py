"""The words and summary figures that go with a training's results."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from paleoml.io.occurrences.reader import Occurrences
from paleoml.studies.distribution.assemblages import PRESENT_SCORE, Assemblages
from paleoml.studies.distribution.config import Settings
from paleoml.studies.distribution.methods.wmf import WeightedFactorisation
from paleoml.studies.distribution.model import DistributionModel
from paleoml.studies.distribution.paper import Truths
from paleoml.studies.distribution.ranking import TOP, Folds
from paleoml.studies.distribution.selection import Cell, Outcome, is_thinned

CAPTIONS = {
    "missing_taxa": "Unrecorded taxa, most probable first. found_with names the site's taxa that "
    "most often come with the taxon: '12 of 30 sites' means that 12 of their 30 sites have it.",
    "suspicious_records": "Records, least expected first, each judged by a model that had not "
    "seen it. A low probability is a reason to look at the specimen again, not a verdict.",
    "indeterminate_records": "The likeliest members of the group, for records that stop above "
    "the rank in use.",
    "example_abundances": "Relative abundances, from how far the factorisation's scores exceed "
    "0.5. They are a rough ordering, not counts.",
    "comparison": "Each method on the hidden occurrences. auc_in_range compares them only with "
    "absences inside the taxon's age range, where knowing the ages gives nothing away.",
    "record_counts": "What became of every row of the table (every filled cell, if it is wide). "
    "tables/records.csv has each one.",
}

_FEW_OCCURRENCES = 300
_DESCRIPTIONS = {
    "context": "a logistic combination of the records of sites that are near in age, position and "
    "fauna, item-to-item regression (Steck 2019) and age ranges",
    "wmf": "weighted matrix factorisation (Hu, Koren and Volinsky 2008; Žliobaitė 2021)",
    "item-item": "a ridge regression of each taxon on the others (Steck 2019)",
    "commonest": "each taxon's share of the sites",
}


def protocol(folds: Folds, sites: Assemblages) -> str:
    """Say how the scores were measured."""
    sample = f" at {len(folds.rows):,} random sites" if len(folds.rows) < len(sites) else ""
    return (
        f"{folds.count} separate tenths of the occurrences were hidden in turn; the score is the "
        f"share of them{sample} that ranked in the top {TOP} of their site's unrecorded taxa, with "
        "age ranges, fitting and every choice made without them."
    )


def methods_text(
    found: Occurrences, chosen: Cell, settings: Settings, paper: WeightedFactorisation
) -> str:
    """Write a paragraph that a user could adapt for a paper."""
    parameters = ", ".join(f"{name} = {value:g}" for name, value in chosen.parameters.items())
    return (
        f"We modelled {found.certainty.nnz:,} occurrences of {len(found.taxa):,} taxa at "
        f"{len(found.sites):,} sites as a recommendation problem (Žliobaitė 2021). We scored taxa "
        f"by {_DESCRIPTIONS[chosen.method]}{f', with {parameters}' * bool(parameters)}. Candidates "
        f"were compared by the mean of recall at {TOP} and reciprocal rank on hidden occurrences, "
        f"and additions were held within {settings.max_added_share:.0%} of the recorded "
        "occurrences. Scores were calibrated by isotonic regression on hidden occurrences. "
        "Relative abundances and companionship come from weighted matrix "
        f"factorisation with alpha = {paper.alpha:g}, k = {paper.factors} and lambda = "
        f"{paper.regularization:g}. References: Žliobaitė I. (2021), Recommender systems meet "
        "species distribution modelling, CEUR Workshop Proceedings 2955. Hu Y., Koren Y. and "
        "Volinsky C. (2008), Collaborative filtering for implicit feedback datasets, IEEE ICDM, "
        "263–272. Steck H. (2019), Embarrassingly shallow autoencoders for sparse data, WWW '19, "
        "3251–3257."
    )


def counts(found: Occurrences, tables: dict[str, pd.DataFrame], truths: Truths) -> dict[str, float]:
    """Count what went in and what came out."""
    recommended = int(tables["missing_taxa"]["recommended"].sum())
    return {
        "sites": len(found.sites),
        "taxa": len(found.taxa),
        "occurrences": found.certainty.nnz,
        "true_negatives": truths.n_negatives if truths.dated else 0,
        "recommended": recommended,
        "added_share": recommended / found.certainty.nnz,
        "suspicious_records": int(tables["suspicious_records"]["suspicious"].sum()),
    }


def shown_metrics(
    tables: dict[str, pd.DataFrame], outcomes: list[Outcome], settings: Settings
) -> dict[str, float]:
    """Give the figures of the cells and of the first site that the settings single out."""
    metrics: dict[str, float] = {}
    for outcome in outcomes:
        if any(dict(cell) == outcome.cell.parameters for cell in settings.show_cells):
            label = "_".join(f"{value:g}" for value in outcome.cell.parameters.values())
            metrics |= {f"wmf_{label}_{name}": value for name, value in outcome.measures.items()}
    if len(settings.show_sites) == 1:
        example = tables["example_abundances"]
        metrics |= dict(zip("example_score_" + example["taxon"], example["score"], strict=True))
    return {re.sub("[^a-z0-9]+", "_", name.lower()): value for name, value in metrics.items()}


def notes(
    found: Occurrences,
    model: DistributionModel,
    truths: Truths,
    outcomes: list[Outcome],
    settings: Settings,
) -> list[str]:
    """List what a reader must know."""
    said = list(_data_notes(model.sites))
    if not truths.dated:
        said.append(
            "No ages rule taxa out, so every absence stands in for a true negative in the paper's "
            "measures."
        )
    if failed := [one.error for one in outcomes if one.error]:
        said.append(f"{len(failed)} grid cells failed. The first: {failed[0]}")
    if is_thinned(settings, model.sites):
        said.append(
            "The table is large, so only two cells of wmf were tried. For the paper's 64, use "
            "--set thin_grid=false."
        )
    if round(model.threshold, 2) > PRESENT_SCORE:
        said.append(
            f"To keep additions within {settings.max_added_share:.0%} of the occurrences, a taxon "
            f"is recommended from a score of {model.threshold:.2f}, not {PRESENT_SCORE}."
        )
    return said


def _data_notes(sites: Assemblages) -> Iterator[str]:
    undated, unplaced = (np.isnan(one).any(axis=1).sum() for one in (sites.ages, sites.lonlat))
    if undated or unplaced:
        yield f"Of {len(sites):,} sites, {undated:,} have no age and {unplaced:,} no position."
    if (lone := np.sum(sites.richness == 1) / sites.certainty.nnz) > 0.1:
        yield (
            f"{lone:.0%} of the occurrences are their site's only one. Once hidden, they can be "
            "found only by age and position, which lowers the other methods' scores. To leave "
            "those sites out, use --min-taxa-per-site 2."
        )
    if sites.n_taxa < 3 * TOP:
        yield (
            f"With only {sites.n_taxa} taxa, recall at {TOP} is high for any model: compare it "
            "with the baseline's, and see reciprocal_rank."
        )
    if sites.certainty.nnz < _FEW_OCCURRENCES:
        yield f"With only {sites.certainty.nnz} occurrences, scores and probabilities are rough."
