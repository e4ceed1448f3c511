"""The words and summary figures that go with a training's results."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from paleoml.core.results import Summary
from paleoml.io.occurrences.reader import Occurrences
from paleoml.modelling.cells import Cell
from paleoml.studies.distribution import predict
from paleoml.studies.distribution.config import Settings
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.ranking import RARE_SITES, TOP, scored_sites
from paleoml.studies.distribution.methods.recommender import PRESENT_SCORE
from paleoml.studies.distribution.methods.wmf import WeightedFactorisation
from paleoml.studies.distribution.model import DistributionModel
from paleoml.studies.distribution.paper import Truths
from paleoml.studies.distribution.search import Comparison, is_thinned

CAPTIONS = {
    "missing_taxa": "Unrecorded taxa, most probable first. 'Often found with' names the site's "
    "taxa that most often come with the taxon: '12 of 30 sites' means that 12 of their 30 sites "
    "have it.",
    "taxa": "Each taxon's recorded range, and how far beyond it the taxon may have lived in the "
    "sampled region. Each plausible age is a one-sided 95% bound. Past the table's own ages it "
    "rests only on how long its taxa typically last.",
    "suspicious_records": "Records, the most unusual first, each judged without itself. A "
    "suspicious one is a reason to look at the specimen again, not a verdict.",
    "indeterminate_records": "The likeliest members of the group, for records that stop above "
    "the rank in use.",
    "example_abundances": "Relative abundances, from how far the factorisation's scores exceed "
    "0.5. They are a rough ordering, not counts.",
    "comparison": "Each method on the hidden occurrences. 'AUC within range' compares them only "
    "with absences inside the taxon's age range, where knowing the ages gives nothing away.",
    "record_counts": "What became of every row of the table (every filled cell, if it is wide). "
    "tables/records.csv has each one.",
}
_AGES = {
    "max_age_ma": "Oldest record (Ma)",
    "min_age_ma": "Youngest record (Ma)",
    "oldest_plausible_ma": "Oldest plausible (Ma, 95%)",
    "youngest_plausible_ma": "Youngest plausible (Ma, 95%)",
}
HEADINGS = {
    **predict.HEADINGS,
    **_AGES,
    **{f"{name}_without_suspicious": f"{text}, less suspicious" for name, text in _AGES.items()},
    "hidden_score": "Score while hidden",
    "outside_others_ages": "Outside the other records' ages",
    "taxon_sites": "Sites of the taxon",
    "row": "Row of the file",
    "recall_at_10": f"Share found in the top {TOP}",
    "recall_at_range_ends": "The same, first and last occurrences",
    "recall_of_rare_taxa": f"The same, taxa with {RARE_SITES} sites or fewer",
    "auc_in_range": "AUC within range",
}
EXPLANATIONS = {
    "auto": "Whichever method did best on other hidden occurrences.",
    "context": "Weighs what the sites nearest in age, place and fauna record.",
    "item-item": "Predicts each taxon from the site's other taxa.",
    "wmf": "The paper's matrix factorisation, tuned so that it adds few taxa. Its figures vary a "
    "little with the random start, and at low regularization the authors' solver gives others.",
    "wmf-no-capacity-rule": "The same, tuned with no limit on the taxa that it adds.",
    "wmf-untuned": "The same, with the settings of the paper's worked example.",
    "commonest": "Names the commonest taxa at every site.",
}

_FEW_OCCURRENCES = 300
_DESCRIPTIONS = {
    "context": "a logistic combination of the records of sites that are near in age, position and "
    "fauna, item-to-item regression (Steck 2019) and age ranges",
    "wmf": "weighted matrix factorisation (Hu, Koren and Volinsky 2008; Žliobaitė 2021)",
    "item-item": "a ridge regression of each taxon on the others (Steck 2019)",
    "commonest": "each taxon's share of the sites",
}


def summary(
    found: Occurrences, tables: dict[str, pd.DataFrame], metrics: dict[str, float]
) -> Summary:
    """Write the report's first screen."""
    best, comparison = tables["missing_taxa"].iloc[0], tables["comparison"].set_index("role")
    baseline = comparison.loc["baseline", "recall_at_10"]
    harder = {
        "recall_at_range_ends": "first and last occurrences",
        "recall_of_rare_taxa": "rare taxa",
    }
    shares = [
        f"{metrics[name]:.0%} of {words}" for name, words in harder.items() if name in metrics
    ]
    caveat = "Real gaps are harder to find than records hidden at random"
    caveat += f": the top {TOP} held {' and '.join(shares)}." if shares else "."
    return Summary(
        question=f"Which taxa are probably missing from each site, and which records look wrong? "
        f"The evidence is {found.certainty.nnz:,} occurrences of {len(found.taxa):,} taxa at "
        f"{len(found.sites):,} sites.",
        finding=f"The likeliest gap is {best['taxon']} at {best.get('site_name', best['site'])}. "
        f"In all, {metrics['recommended']:,} unrecorded occurrences are recommended, and "
        f"{metrics['suspicious_records']:,} records deserve a second look.",
        figure="likeliest_gaps",
        performance=f"When records were hidden, {metrics['recall_at_10']:.0%} of them were among "
        f"their site's {TOP} best suggestions. Naming the commonest taxa finds {baseline:.0%}.",
        caveat=caveat,
    )


def promise(metrics: dict[str, float], level: float) -> list[str]:
    """Say how the ``ok`` answers, and the recommendations, did on cells that were held out."""
    said = ["No held-out answer for an unrecorded taxon was ok. More sites would help."]
    if "ok_right" in metrics:
        said = [
            f"Of the held-out answers for unrecorded taxa, {metrics['ok_share']:.0%} were ok, and "
            f"{metrics['ok_right']:.1%} of those were right. The promise is {level:.0%}."
        ]
    if "recommended_right" in metrics:
        said.append(
            f"Of the taxa that would be recommended, {metrics['recommended_right']:.0%} were in "
            f"fact recorded there. To be ok, one needs a probability of {level:.0%}, and enough "
            "held-out answers like it to bear that out."
        )
    return said


def protocol(n_folds: int, sites: Assemblages, seed: int) -> str:
    """Say how the scores were measured."""
    n_scored = len(scored_sites(sites, seed))
    sample = f" at {n_scored:,} random sites" if n_scored < len(sites) else ""
    return (
        f"{n_folds} separate tenths of the occurrences were hidden in turn; the score is the "
        f"share of them{sample} that ranked in the top {TOP} of their site's unrecorded taxa, with "
        "age ranges, fitting and every choice made without them."
    )


def methods_text(
    found: Occurrences, chosen: Cell, settings: Settings, paper: WeightedFactorisation
) -> str:
    """Write a paragraph that a user could adapt for a paper."""
    parameters = ", ".join(f"{name} = {value:g}" for name, value in chosen.parameters.items())
    method = _DESCRIPTIONS[chosen.method] + (f", with {parameters}" if parameters else "")
    return (
        f"We modelled {found.certainty.nnz:,} occurrences of {len(found.taxa):,} taxa at "
        f"{len(found.sites):,} sites as a recommendation problem (Žliobaitė 2021). We scored taxa "
        f"by {method}. Candidates "
        f"were compared by the mean of recall at {TOP} and reciprocal rank on hidden occurrences, "
        f"and additions were held within {settings.max_added_share:.0%} of the recorded "
        "occurrences. Scores were calibrated by isotonic regression on hidden occurrences. "
        "Bounds on ranges follow Strauss and Sadler (1989), with recovery in proportion to the "
        "richness of the sites of each age (Marshall 1997) and an exponential prior on durations. "
        "Relative abundances and companionship come from weighted matrix "
        f"factorisation with alpha = {paper.alpha:g}, k = {paper.factors} and lambda = "
        f"{paper.regularization:g}. References: Žliobaitė I. (2021), Recommender systems meet "
        "species distribution modelling, CEUR Workshop Proceedings 2955. Hu Y., Koren Y. and "
        "Volinsky C. (2008), Collaborative filtering for implicit feedback datasets, IEEE ICDM, "
        "263–272. Steck H. (2019), Embarrassingly shallow autoencoders for sparse data, WWW '19, "
        "3251–3257. Strauss D. and Sadler P. M. (1989), Mathematical Geology 21, 411–427. "
        "Marshall C. R. (1997), Paleobiology 23, 165–173."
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
    tables: dict[str, pd.DataFrame], comparison: Comparison, settings: Settings
) -> dict[str, float]:
    """Give the figures of the cells and of the first site that the settings single out."""
    metrics: dict[str, float] = {}
    for at, cell in enumerate(comparison.found.cells):
        if cell.method == "wmf" and cell.parameters in map(dict, settings.show_cells):
            label = "_".join(f"{value:g}" for value in cell.parameters.values())
            measures = comparison.whole.loc[at].dropna()
            metrics |= {f"wmf_{label}_{name}": value for name, value in measures.items()}
    if len(settings.show_sites) == 1:
        example = tables["example_abundances"]
        metrics |= dict(zip("example_score_" + example["taxon"], example["score"], strict=True))
    return {re.sub("[^a-z0-9]+", "_", name.lower()): value for name, value in metrics.items()}


def remarks(
    sites: Assemblages, truths: Truths, comparison: Comparison, settings: Settings
) -> dict[str, list[str]]:
    """List, for each method, what was unusual in trying it."""
    said: dict[str, list[str]] = {method: [] for method in EXPLANATIONS}
    if not truths.dated:
        said["wmf"].append(
            "No ages rule taxa out, so every absence stands in for a true negative in the paper's "
            "measures."
        )
    if is_thinned(settings, sites):
        said["wmf"].append(
            "The table is large, so only two cells of wmf were tried. For the paper's 64, use "
            "--set thin_grid=false."
        )
    errors = pd.Series(comparison.errors, dtype="str")
    for method, failed in errors.groupby(lambda at: comparison.found.cells[at].method):
        said[method].append(f"{len(failed)} grid cells failed. The first: {failed.iloc[0]}")
    return said


def explanations(said: dict[str, list[str]]) -> dict[str, str]:
    """Say what each method is, with the `remarks` on it."""
    return {method: " ".join([text, *said[method]]) for method, text in EXPLANATIONS.items()}


def notes(model: DistributionModel, settings: Settings) -> list[str]:
    """List what a reader must know of the data and of the saved model's answers."""
    said = list(_data_notes(model.sites))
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
