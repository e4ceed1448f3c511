"""The distribution study's figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from paleoml.core.results import Result
from paleoml.report import plots
from paleoml.report.style import BLACK, BLUE, GREY, ORANGE, RED, SKY, Plate, new_figure
from paleoml.studies.distribution.model import DistributionModel
from paleoml.studies.distribution.outputs.ecology import companionship_tree

_MOST_SITES, _MOST_TAXA, _MOST_LEAVES, _MOST_MAPPED = 600, 130, 60, 1_500
_MOST_TICKS, _MOST_RANGES, _MOST_PANELS, _BARS = 20, 50, 12, 8


def draw(result: Result) -> Iterator[Plate]:
    """Draw the ranges, the matrix, the chosen taxa, companionship, the grid and the calibration."""
    yield from _range_chart(result)
    yield _completed_matrix(result.model)
    for number, column in enumerate(result.drawing["taxa"], 1):
        yield from _taxon(result, result.model.taxa[column], number)
    yield _tree(result)
    yield from _grid(result)
    yield _reliability(result.drawing["reliability"])


def _commonest(model: DistributionModel, most: int) -> np.ndarray:
    return np.sort(np.argsort(-model.sites.occupancy, kind="stable")[:most])


def missing_at_sites(answers: pd.DataFrame) -> Iterator[Plate]:
    """Draw the likeliest unrecorded taxa of the first few sites of a prediction."""
    unrecorded = answers[~answers["observed"]].dropna(subset="probability")
    sites = unrecorded["site"].unique()[:_MOST_PANELS]
    if not len(sites):
        return
    n_columns = min(len(sites), 3)
    n_rows = -(-len(sites) // n_columns)
    figure, panels = new_figure(
        n_rows, n_columns, (3.2 * n_columns, 0.5 + 2.1 * n_rows), squeeze=False
    )
    for axes, site in zip(panels.flat, sites, strict=False):
        best = unrecorded[unrecorded["site"] == site].nlargest(_BARS, "score")[::-1]
        colours = np.where(best["recommended"], ORANGE, GREY)
        axes.barh(best["taxon"].str[:30], best["probability"], color=colours)
        axes.set(title=site[:40], xlim=(0, 1), xlabel="Probability of being recorded")
    for axes in panels.flat[len(sites) :]:
        axes.remove()
    key = [Patch(color=ORANGE, label="Recommended"), Patch(color=GREY, label="Not recommended")]
    figure.legend(handles=key, loc="outside upper center", ncols=2)
    caption = "The likeliest unrecorded taxa at each site."
    if len(sites) < unrecorded["site"].nunique():
        caption += f" These are the first {len(sites)} sites: --site chooses others."
    yield Plate("missing_taxa", caption, figure)


def _range_chart(result: Result) -> Iterator[Plate]:
    model, taxa = result.model, result.tables["taxa"].dropna(subset="max_age_ma")
    if taxa.empty:
        return
    shown = taxa.index.isin(result.drawing["taxa"]) | (
        taxa["sites"].rank(method="first", ascending=False) <= _MOST_RANGES
    )
    some = taxa[shown].sort_values(["max_age_ma_without_suspicious", "min_age_ma"], ascending=False)
    line = pd.Series(np.arange(len(some)), some.index)
    figure, (axes, below) = new_figure(
        2, 1, (8, 2.2 + 0.15 * len(some)), sharex=True, height_ratios=[0.15 * len(some) + 0.3, 0.6]
    )
    for names, style in (
        (("oldest_plausible_ma", "youngest_plausible_ma"), {"color": SKY, "lw": 1.5}),
        (("max_age_ma", "min_age_ma"), {"color": BLUE, "lw": 4}),
    ):
        axes.hlines(line, *(some[f"{name}_without_suspicious"] for name in names), **style)
    rows, columns = model.sites.cells
    ages, suspicious = model.sites.ages.mean(axis=1), model.judge_records(model.sites)["suspicious"]
    records = pd.DataFrame({"age": ages[rows], "line": line.reindex(columns).to_numpy()})
    usual, odd = records[~suspicious].drop_duplicates(), records[suspicious]
    axes.scatter(
        usual["age"], usual["line"], marker="|", s=9, lw=0.5, c="white", zorder=3, rasterized=True
    )
    axes.scatter(odd["age"], odd["line"], marker="x", s=18, lw=1, color=RED, zorder=4)
    axes.set_yticks(line, some["taxon"].str[:40], size=8)
    axes.set_ylim(len(some), -1)
    axes.tick_params(axis="y", length=0)
    dated = np.isfinite(ages)
    below.hist(ages[dated], 40, weights=model.sites.richness[dated], color=GREY)
    oldest, youngest = taxa["max_age_ma"].max(), taxa["min_age_ma"].min()
    margin = 0.15 * (oldest - youngest) or 0.1 * oldest or 1
    below.set(
        xlabel="Age (Ma)", ylabel="Records", xlim=(oldest + margin, max(youngest - margin, 0))
    )
    key = [
        Line2D([], [], color=BLUE, lw=4, label="Recorded range"),
        Line2D([], [], color=SKY, lw=1.5, label="Plausible range (95% at each end)"),
        Line2D([], [], color=RED, marker="x", ls="", label="Suspicious record"),
    ]
    figure.legend(handles=key, loc="outside upper center", ncols=3)
    caption = (
        "Recorded and plausible ranges, both without the suspicious records. White ticks are "
        "finds. A bound is long where the ages beyond it are poorly sampled, as shown below."
    )
    if len(some) < len(taxa):
        caption += f" These are the commonest {len(some)} of the {len(taxa)} dated taxa."
    yield Plate("range_chart", caption, figure)


def _completed_matrix(model: DistributionModel) -> Plate:
    sites, columns = model.sites[model.sites.sample(_MOST_SITES, 0)], _commonest(model, _MOST_TAXA)
    recorded = sites.presence[:, columns].toarray()
    added = model.recommender.transform(sites)[:, columns] >= model.threshold
    ages = sites.ages.mean(axis=1)
    dated = np.isfinite(ages).any()
    rows = np.argsort(-ages if dated else _first_axis(recorded), kind="stable")
    order = np.argsort(
        np.arange(len(rows)) @ recorded[rows] / np.maximum(recorded.sum(axis=0), 1), kind="stable"
    )
    figure, axes = new_figure(size_in=(9, 2 + 0.085 * len(columns)))
    cells = np.where(recorded > 0, 2, added)[rows][:, order].T
    axes.imshow(
        cells,
        cmap=ListedColormap(["white", ORANGE, BLUE]),
        vmin=0,
        vmax=2,
        aspect="auto",
        interpolation="none",
    )
    axes.set_yticks(range(len(columns)), [model.taxa[at][:30] for at in columns[order]], size=6)
    ticks = np.unique(np.linspace(0, len(rows) - 1, 9).astype(int)) if dated else np.array([], int)
    axes.set_xticks(
        ticks, [f"{age:.3g}" if np.isfinite(age) else "undated" for age in ages[rows][ticks]]
    )
    axes.set_xlabel(
        "Sites, oldest first (middle age, Ma)" if dated else "Sites, in order of likeness"
    )
    axes.tick_params(axis="y", length=0)
    key = [Patch(color=BLUE, label="Recorded"), Patch(color=ORANGE, label="Recommended")]
    figure.legend(handles=key, loc="outside upper center", ncols=2)
    caption = "The records, completed with the recommended taxa."
    if cells.size < len(model.sites) * len(model.taxa):
        caption += f" It shows {len(rows)} of the sites and the {len(columns)} commonest taxa."
    return Plate("completed_matrix", caption, figure)


def _first_axis(recorded: np.ndarray) -> np.ndarray:
    return np.linalg.svd(recorded - recorded.mean(axis=0), full_matrices=False)[0][:, 0]


def _taxon(result: Result, taxon: str, number: int) -> Iterator[Plate]:
    model, curves = result.model, result.tables.get("through_time")
    mapped = np.isfinite(model.sites.lonlat).all(axis=1).any()
    panels = int(mapped) + (curves is not None)
    if not panels:
        return
    figure, axes = new_figure(1, panels, size_in=(5 * panels, 3.8), squeeze=False)
    figure.suptitle(taxon)
    captions = []
    if mapped:
        _taxon_map(axes[0, 0], model, model.taxa.index(taxon))
        captions.append("its records, and its probability at the other sites, of all ages")
    if curves is not None:
        _time_curve(axes[0, -1], curves[curves["taxon"] == taxon])
        captions.append("its rise and decline, in age bins with equal numbers of sites")
    yield Plate(f"taxon_{number}", f"{taxon}: {'; '.join(captions)}.", figure)


def _taxon_map(axes: Any, model: DistributionModel, column: int) -> None:
    recorded = model.sites.presence[:, [column]].toarray().ravel() > 0
    others = model.sites[~recorded]
    others = others[others.sample(_MOST_MAPPED, 0)]
    scores = [model.recommender.transform(others[block])[:, column] for block in others.blocks()]
    chance = model.calibration(np.concatenate([[], *scores]))
    order = np.argsort(chance, kind="stable")
    marks = axes.scatter(
        *others.lonlat[order].T, c=chance[order], s=16, vmin=0, vmax=1, lw=0, rasterized=True
    )
    axes.scatter(
        *model.sites.lonlat[recorded].T,
        marker="+",
        s=22,
        lw=0.8,
        color=RED,
        label="Recorded",
        rasterized=True,
    )
    latitude = np.nanmean(model.sites.lonlat[:, 1])
    axes.set_aspect(1 / max(np.cos(np.radians(latitude)), 0.2), adjustable="datalim")
    axes.set(xlabel="Longitude (°E)", ylabel="Latitude (°N)")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1))
    axes.figure.colorbar(marks, ax=axes, label="Probability where unrecorded")


def _time_curve(axes: Any, curve: pd.DataFrame) -> None:
    age = curve["mean_age_ma"]
    axes.plot(age, curve["mean_probability"], "o-", color=BLUE, ms=4, label="Probability")
    axes.plot(age, curve["share_recorded"], "s--", color=ORANGE, ms=4, label="Share recorded")
    axes.plot(age, curve["mean_wmf_score"], ":", color=GREY, label="wmf score")
    axes.set(xlabel="Age (Ma)", ylabel="Mean over the sites of that age")
    axes.invert_xaxis()
    axes.legend(loc="lower left", bbox_to_anchor=(-0.1, 1), ncols=3, columnspacing=1)


def _tree(result: Result) -> Plate:
    columns = _commonest(result.model, _MOST_LEAVES)
    linkage = companionship_tree(result.drawing["paper_model"], columns)
    names = [result.model.taxa[at] for at in columns]
    return Plate(
        "companionship",
        f"The {len(names)} commonest taxa. Those that join early score high at the same sites.",
        plots.dendrogram(linkage, names, "1 − correlation of scores over the sites"),
    )


def _grid(result: Result) -> Iterator[Plate]:
    cells = pd.DataFrame(
        trial.parameters | {"recall": np.mean(trial.folds), "added": trial.measures["added_share"]}
        for trial in result.trials
        if trial.method == "wmf" and not trial.error
    )
    if len(cells) < 2:
        return
    figure, panels = new_figure(2, 1, size_in=(9, 5.5))
    labels = {"recall": "Recall at 10", "added": "Additions ÷ occurrences"}
    for axes, (measure, label) in zip(panels, labels.items(), strict=True):
        table = cells.pivot_table(measure, "factors", ["alpha", "regularization"])
        figure.colorbar(axes.imshow(table, aspect="auto"), ax=axes, label=label)
        step = len(table.columns) // _MOST_TICKS + 1
        names = [f"{alpha:g}\n{penalty:g}" for alpha, penalty in table.columns]
        axes.set_xticks(range(0, len(names), step), names[::step])
        axes.set_yticks(range(len(table)), table.index)
        axes.set(xlabel="alpha (above) and regularization (below)", ylabel="factors")
        if step == 1 and len(table) <= 10:
            middle = (table.min(axis=None) + table.max(axis=None)) / 2
            for (row, column), value in np.ndenumerate(table.to_numpy()):
                if np.isfinite(value):
                    colour = "white" if value < middle else BLACK
                    axes.text(
                        column, row, f"{value:.2f}", ha="center", va="center", size=7, c=colour
                    )
    caption = (
        "The wmf grid: recall of hidden occurrences, and the taxa that each cell would add, which "
        "the carrying-capacity rule limits. trials.csv has the paper's eleven measures."
    )
    yield Plate("grid_wmf", caption, figure)


def _reliability(bins: np.ndarray) -> Plate:
    figure, axes = new_figure(size_in=(4.5, 4))
    axes.plot([0, 1], [0, 1], color=GREY, lw=1)
    axes.scatter(bins[0], bins[1], s=np.clip(bins[2], 2, 60), color=BLUE)
    axes.set(xlabel="Probability given", ylabel="Share of those cells that are recorded")
    caption = (
        "Probabilities against outcomes, at sites that the calibration had not seen. Points on "
        "the diagonal mean that they can be taken at face value. Small points rest on few cells."
    )
    return Plate("calibration", caption, figure)
