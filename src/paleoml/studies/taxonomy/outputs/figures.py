"""The taxonomy study's figures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from paleoml.core.results import Result
from paleoml.report import plots
from paleoml.report.style import BLUE, GREY, ORANGE, PALETTE, Plate, new_figure
from paleoml.studies.taxonomy.outputs.grouping import Groups
from paleoml.studies.taxonomy.paper import ALL_TRAITS

_MOST_TRAITS = 32
_MOST_CLASSES = 45
_TREES = {
    "ward": ("Ward's clustering of standardised traits, as in the paper", "Ward distance (SD)"),
    "upgma": ("UPGMA on Gower's distance, which skips unknown traits", "Gower distance (0 to 1)"),
}


def draw(result: Result) -> Iterator[Plate]:
    """Yield every figure."""
    groups = result.drawing["groups"]
    yield from _phenograms(result, groups)
    caption = "Principal coordinates of Gower's distance between specimens (at most about 500)."
    if result.model.within:
        caption += " Measurements are adjusted to an average context."
    yield Plate("ordination", caption, plots.ordination(groups.places, groups.place_labels))
    if not result.scores:
        return
    yield _importance(result.tables["trait_importance"])
    correlation = result.drawing["correlation"]
    is_shown = correlation.index.isin(_most_important(result.tables["trait_importance"]))
    yield Plate(
        "correlations",
        "Correlations between the most important traits, from which redundant ones are found.",
        plots.heat_map(correlation.loc[is_shown, is_shown], "Pearson's r", diverging=True),
    )
    for rank in result.model.ranks:
        yield _confusion(result.tables[f"confusion_{rank.key}"], rank.name, rank.key)
    if "reliability" in result.tables:
        yield _reliability(result.tables["reliability"])


def _phenograms(result: Result, groups: Groups) -> Iterator[Plate]:
    leaves = groups.leaves
    for name, (tree, cut) in groups.trees.items():
        title, axis = _TREES[name]
        caption = f"{title}. Numbers are bootstrap support (%); the dashed line cuts the groups."
        if leaves.accepted is not None:
            caption += (
                " Colours follow the accepted taxa. The groups agree with "
                f"those taxa at {result.metrics[f'{name}_agreement']:.2f} (adjusted Rand index: 0 "
                "is chance and 1 is identity)."
            )
        figure = plots.dendrogram(
            tree.linkage, leaves.names, axis, cut=cut, support=tree.support, classes=leaves.accepted
        )
        yield Plate(f"phenogram_{name}", caption, figure)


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
