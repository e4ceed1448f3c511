"""The taxonomy study's figures."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from paleoml.bundle.plates import Drawing
from paleoml.core.results import Result
from paleoml.report import plots
from paleoml.report.style import BLUE, GREY, ORANGE, PALETTE, Plate, new_figure
from paleoml.studies.taxonomy.methods.phenetics import Phenogram
from paleoml.studies.taxonomy.paper import ALL_TRAITS

_MOST_TRAITS = 32
_MOST_CLASSES = 45
_TREES = {
    "ward": ("Ward's clustering of standardised traits, as in the paper", "Ward distance (SD)"),
    "upgma": ("UPGMA on Gower's distance, which skips unknown traits", "Gower distance (0 to 1)"),
}


def draw(result: Result) -> Iterator[Drawing]:
    """Yield every figure."""
    groups, tables = result.drawing["groups"], result.tables
    names, accepted = groups.leaves.names, groups.leaves.accepted
    for name, (tree, cut) in groups.trees.items():
        agreement = result.metrics.get(f"{name}_agreement")
        yield partial(_phenogram, name, tree, cut, names, accepted, agreement)
    yield partial(_ordination, groups.places, groups.place_labels, bool(result.model.within))
    if not result.scores:
        return
    yield partial(_importance, tables["trait_importance"])
    correlation = result.drawing["correlation"]
    is_shown = correlation.index.isin(_most_important(tables["trait_importance"]))
    yield partial(_correlations, correlation.loc[is_shown, is_shown])
    for rank in result.model.ranks:
        yield partial(_confusion, tables[f"confusion_{rank.key}"], rank.name, rank.key)
    if "reliability" in tables:
        yield partial(_reliability, tables["reliability"])


def _phenogram(
    name: str,
    tree: Phenogram,
    cut: float,
    leaves: list[str],
    accepted: np.ndarray | None,
    agreement: float | None,
) -> Plate:
    title, axis = _TREES[name]
    caption = f"{title}. Numbers are bootstrap support (%); the dashed line cuts the groups."
    if agreement is not None:
        caption += (
            f" Colours follow the accepted taxa. The groups agree with those taxa at "
            f"{agreement:.2f} (adjusted Rand index: 0 is chance and 1 is identity)."
        )
    figure = plots.dendrogram(
        tree.linkage, leaves, axis, cut=cut, support=tree.support, classes=accepted
    )
    return Plate(f"phenogram_{name}", caption, figure)


def _ordination(places: pd.DataFrame, labels: np.ndarray, is_adjusted: bool) -> Plate:
    caption = "Principal coordinates of Gower's distance between specimens (at most about 500)."
    if is_adjusted:
        caption += " Measurements are adjusted to an average context."
    return Plate("ordination", caption, plots.ordination(places, labels))


def _correlations(matrix: pd.DataFrame) -> Plate:
    caption = "Correlations between the most important traits, from which redundant ones are found."
    return Plate("correlations", caption, plots.heat_map(matrix, "Pearson's r", diverging=True))


def _most_important(table: pd.DataFrame) -> pd.Index:
    by_trait = table[table["traits"] == ALL_TRAITS].groupby("trait")["importance"]
    return by_trait.max().nlargest(_MOST_TRAITS).index


def _importance(table: pd.DataFrame) -> Plate:
    ranks = list(table[table["traits"] == ALL_TRAITS].groupby("rank", sort=False))
    names = _most_important(table)
    figure, panels = new_figure(1, len(ranks), (8, 1.4 + 0.16 * len(names)), squeeze=False)
    for axes, (rank, traits) in zip(panels[0], ranks, strict=True):
        shown = traits.drop_duplicates("trait").set_index("trait").loc[names]
        colours = np.where(
            shown["key"], BLUE, np.where(shown["redundant_with"] != "", ORANGE, GREY)
        )
        axes.hlines(range(len(names)), 0, 100 * shown["importance"], colours, lw=7)
        axes.set(title=rank, xlabel="Importance (%)", yticks=[], ylim=(len(names) - 0.4, -0.6))
        axes.set_xlim(left=0)
    panels[0, 0].set_yticks(range(len(names)), [name[:48] for name in names], size=7.5)
    kinds = {"Key trait": BLUE, "Redundant with a better one": ORANGE, "Not needed": GREY}
    handles = [Patch(color=colour, label=label) for label, colour in kinds.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=3)
    return Plate("trait_importance", "The most important traits, by extra trees.", figure)


def _confusion(pairs: pd.DataFrame, rank: str, key: str) -> Plate:
    counts = pairs.pivot_table("count", "label", "predicted", fill_value=0)
    shown = sorted(counts.sum(axis=1).nlargest(_MOST_CLASSES).index)
    square = counts.reindex(index=shown, columns=shown, fill_value=0)
    others = counts.loc[shown].sum(axis=1) - square.sum(axis=1)
    if others.any():
        square["(any other)"] = others
    caption = f"Held-out answers for {rank}, counted over all repeats."
    if len(shown) < len(counts):
        caption += f" The {len(shown)} largest classes are shown."
    return Plate(f"confusion_{key}", caption, plots.confusion_matrix(square))


def _reliability(table: pd.DataFrame) -> Plate:
    figure, axes = new_figure(size_in=(8, 3.2))
    for (rank, rows), colour in zip(table.groupby("rank", sort=False), PALETTE, strict=False):
        hidden = 100 * rows["traits_hidden"]
        axes.plot(hidden, rows["accuracy"], "o-", c=colour, label=f"Accuracy, {rank}")
        axes.plot(hidden, rows["mean_confidence"], "x--", c=colour, label=f"Confidence, {rank}")
    axes.set(xlabel="Traits hidden (%)", ylabel="Share", ylim=(0, 1.03))
    figure.legend(loc="outside right center")
    caption = "Incomplete specimens. Confidence is honest where it follows the accuracy."
    return Plate("incomplete_specimens", caption, figure)
