"""What the report says in words."""

import numpy as np

from paleoml.errors import listed
from paleoml.studies.taxonomy.config import Settings
from paleoml.studies.taxonomy.inputs.cells import MEANINGS
from paleoml.studies.taxonomy.inputs.data import Specimens
from paleoml.studies.taxonomy.model import Rank
from paleoml.studies.taxonomy.sample import Sample
from paleoml.studies.taxonomy.training import Cell


def protocol(data: Specimens, settings: Settings, n_tests: int) -> str:
    """How the headline was measured."""
    grouped = f", grouped by {data.group_column}" if data.group_column else ""
    return (
        f"Accuracy for {data.names.columns[-1]} in {settings.repeats} × "
        f"{n_tests // settings.repeats}-fold nested cross-validation{grouped}, with imputation, "
        "trait selection and the choice of model inside the folds."
    )


def methods(
    data: Specimens, settings: Settings, saved: list[Cell], n_rows: int, n_tests: int
) -> str:
    """A paragraph to adapt for a paper."""
    rules = settings.selection
    models = listed(f"{c.method} for {rank}" for c, rank in zip(saved, data.names, strict=True))
    choice = (
        "The ensemble was kept unless another model led it by more than one standard error in the "
        "inner folds. "
    )
    return (
        f"We analysed {n_rows:,} specimens and {len(data.traits)} traits, following Zhang et al. "
        "(2024, Palaeontologia Electronica). Phenograms used Ward's (1963) method on "
        "label-encoded, standardised traits, and UPGMA on Gower's (1971) distance, with "
        f"support from {settings.clustering.bootstraps} bootstrap samples of the traits. Key "
        "traits were ranked by extremely randomised trees (Geurts et al. 2006), dropped if "
        "correlated above "
        f"{rules.max_correlation} with a better one, and kept until their importance passed "
        f"{rules.cumulative_importance}. Logistic regression, nearest neighbours, naive Bayes, a "
        "classification tree and a support vector machine were tuned on them. These were compared "
        "with shrinkage discriminants, extremely randomised trees, kernel ridge regression and the "
        "ensemble of those three, on all traits, with measurements log-scaled and gaps filled by "
        f"regression. {choice * (settings.method == 'auto')}The final models were {models}. "
        f"{protocol(data, settings, n_tests)[:-1].replace('Accuracy', 'We measured accuracy', 1)}. "
        "Probabilities were calibrated by temperature scaling (Guo et al. 2017), and candidate "
        "sets by conformal prediction (Sadinle et al. 2019), on held-out specimens of like "
        "completeness."
    )


def notes(data: Specimens, searched: Sample, ranks: list[Rank], n_rows: int) -> list[str]:
    """What was left out, assumed or left unscored."""
    said = list(data.notes)
    left_out = data.columns[data.columns["used_as"] == "left out"]
    for reason, columns in left_out.groupby("detail", sort=False)["column"]:
        each = "each" if len(columns) > 1 else "it"
        said.append(f"Left out {listed(columns, 20)}: {each} {reason}.")
    if len(left_out):
        said.append("To use a column that was left out, name it with --keep.")
    for meaning, cells in data.readings.groupby("meaning")["cell"]:
        examples = listed(map(repr, cells.unique()[:3]))
        said.append(f"Cells such as {examples} ({len(cells):,} in all): {MEANINGS[meaning]}.")
    for rank, y, scorable in zip(ranks, searched.y.T, searched.scorable().T, strict=True):
        rare = np.array(rank.classes)[np.unique(y[(y >= 0) & ~scorable])]
        if len(rare):
            said.append(
                f"{rank.name}: {len(rare)} of {len(rank.classes)} classes have a single "
                f"{data.group_column or 'specimen'}, so they are learned but cannot be scored: "
                f"{listed(rare)}. The table classes lists them all."
            )
    if len(searched.y) < n_rows:
        said.append(
            f"The models are fitted on all {n_rows:,} specimens, but scores, calibration, keys and "
            f"nearest specimens use a sample of {len(searched.y):,} (see search_specimens)."
        )
    return said
