"""The distribution study's figures."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from paleoml.bundle.plates import Drawing
from paleoml.core.results import Result
from paleoml.report import plots
from paleoml.report.style import BLACK, BLUE, GREY, ORANGE, RED, SKY, Plate, new_figure
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.model import DistributionModel
from paleoml.studies.distribution.outputs.ecology import companionship_tree

_MOST_SITES, _MOST_TAXA, _MOST_LEAVES, _MOST_MAPPED = 600, 130, 60, 1_500
_MOST_TICKS, _MOST_RANGES, _MOST_GAPS = 20, 50, 15
_GAP_COLOURS = {"Recommended, ok": BLUE, "Recommended, uncertain": ORANGE, "Not recommended": GREY}


def draw(result: Result) -> Iterator[Drawing]:
    """Draw the findings, the chosen taxa, companionship, the grid and the calibration."""
    model, drawing, curves = result.model, result.drawing, result.tables.get("through_time")
    yield partial(_likeliest_gaps, result.tables["missing_taxa"].head(_MOST_GAPS))
    if curves is not None:
        taxa = result.tables["taxa"].dropna(subset="max_age_ma")
        yield partial(_range_chart, taxa, drawing["taxa"], model.sites, drawing["suspicious"])
    yield _matrix_drawing(model)
    for number, column in enumerate(drawing["taxa"], 1):
        taxon = model.taxa[column]
        curve = None if curves is None else curves[curves["taxon"] == taxon]
        yield partial(_taxon, taxon, number, _mapped_sites(model, column), curve)
    columns = _commonest(model, _MOST_LEAVES)
    linkage = companionship_tree(drawing["paper_model"], columns)
    yield partial(_tree, linkage, [model.taxa[at] for at in columns])
    cells = [
        trial.parameters | {"recall": np.mean(trial.folds), "added": trial.measures["added_share"]}
        for trial in result.trials
        if trial.method == "wmf" and not trial.error
    ]
    if len(cells) > 1:
        yield partial(_grid, pd.DataFrame(cells))
    yield partial(_reliability, drawing["reliability"])


def _commonest(model: DistributionModel, most: int) -> np.ndarray:
    return np.sort(np.argsort(-model.sites.occupancy, kind="stable")[:most])


def _likeliest_gaps(gaps: pd.DataFrame) -> Plate:
    figure, axes = new_figure(size_in=(7, 1.2 + 0.24 * len(gaps)))
    sites = plots.shortened(gaps.get("site_name", gaps["site"]), 30)
    names = map("{} at {}".format, plots.shortened(gaps["taxon"], 30), sites)
    kinds = np.where(gaps["recommended"], "Recommended, " + gaps["status"], "Not recommended")
    for kind in dict.fromkeys(kinds):
        places = np.flatnonzero(kinds == kind)
        axes.barh(places, gaps["probability"].iloc[places], color=_GAP_COLOURS[kind], label=kind)
    axes.set_yticks(range(len(gaps)), list(names))
    axes.set(xlim=(0, 1), ylim=(len(gaps) - 0.4, -0.6), xlabel="Probability of being recorded")
    figure.legend(loc="outside upper right", ncols=3)
    caption = (
        f"The {len(gaps)} likeliest gaps. A bar is the chance that a site like this one, as well "
        "sampled, records the taxon."
    )
    return Plate("likeliest_gaps", caption, figure)


def _range_chart(
    taxa: pd.DataFrame, chosen: list[int], sites: Assemblages, suspicious: np.ndarray
) -> Plate | None:
    if taxa.empty:
        return None
    is_common = taxa["sites"].rank(method="first", ascending=False) <= _MOST_RANGES
    shown = is_common | taxa.index.isin(chosen)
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
    (rows, columns), ages = sites.cells, sites.ages.mean(axis=1)
    records = pd.DataFrame({"age": ages[rows], "line": line.reindex(columns).to_numpy()})
    usual, odd = records[~suspicious].drop_duplicates(), records[suspicious]
    axes.scatter(
        usual["age"], usual["line"], marker="|", s=9, lw=0.5, c="white", zorder=3, rasterized=True
    )
    axes.scatter(odd["age"], odd["line"], marker="x", s=18, lw=1, color=RED, zorder=4)
    axes.set_yticks(line, plots.shortened(some["taxon"]), size=8)
    axes.set_ylim(len(some), -1)
    axes.tick_params(axis="y", length=0)
    dated = np.isfinite(ages)
    below.hist(ages[dated], 40, weights=sites.richness[dated], color=GREY)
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
    return Plate("range_chart", caption, figure)


def _matrix_drawing(model: DistributionModel) -> Drawing:
    sites, columns = model.sites[model.sites.sample(_MOST_SITES, 0)], _commonest(model, _MOST_TAXA)
    recorded = sites.presence[:, columns].toarray()
    added = model.recommender.transform(sites)[:, columns] >= model.threshold
    caption = "The records, completed with the recommended taxa."
    if added.size < len(model.sites) * len(model.taxa):
        caption += f" It shows {len(sites)} of the sites and the {len(columns)} commonest taxa."
    names = [model.taxa[at] for at in columns]
    return partial(_completed_matrix, recorded, added, sites.ages.mean(axis=1), names, caption)


def _completed_matrix(
    recorded: np.ndarray, added: np.ndarray, ages: np.ndarray, names: list[str], caption: str
) -> Plate:
    dated = np.isfinite(ages).any()
    rows = np.argsort(-ages if dated else _first_axis(recorded), kind="stable")
    order = np.argsort(
        np.arange(len(rows)) @ recorded[rows] / np.maximum(recorded.sum(axis=0), 1), kind="stable"
    )
    figure, axes = new_figure(size_in=(9, 2 + 0.085 * len(names)))
    cells = np.where(recorded > 0, 2, added)[rows][:, order].T
    axes.imshow(
        cells,
        cmap=ListedColormap(["white", ORANGE, BLUE]),
        vmin=0,
        vmax=2,
        aspect="auto",
        interpolation="none",
    )
    axes.set_yticks(range(len(names)), plots.shortened(names[at] for at in order), size=6)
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
    return Plate("completed_matrix", caption, figure)


def _first_axis(recorded: np.ndarray) -> np.ndarray:
    return np.linalg.svd(recorded - recorded.mean(axis=0), full_matrices=False)[0][:, 0]


def _mapped_sites(model: DistributionModel, column: int) -> pd.DataFrame:
    """List the positions of a taxon's records, and of some other sites with its probability."""
    recorded = model.sites.presence[:, [column]].toarray().ravel() > 0
    others = np.flatnonzero(~recorded)[model.sites[~recorded].sample(_MOST_MAPPED, 0)]
    scores = model.recommender.score_cells(model.sites, others, np.full(len(others), column))
    table = pd.DataFrame(model.sites.lonlat, columns=["lon", "lat"]).assign(recorded=recorded)
    table["chance"] = pd.Series(model.calibration(scores), others)
    return table.dropna(subset=["lon", "lat"])


def _taxon(
    taxon: str, number: int, sites: pd.DataFrame, curve: pd.DataFrame | None
) -> Plate | None:
    panels = (len(sites) > 0) + (curve is not None)
    if not panels:
        return None
    figure, axes = new_figure(1, panels, size_in=(5 * panels, 3.8), squeeze=False)
    figure.suptitle(taxon)
    captions = []
    if len(sites):
        _taxon_map(axes[0, 0], sites)
        captions.append("its records, and its probability at the other sites, of all ages")
    if curve is not None:
        _time_curve(axes[0, -1], curve)
        captions.append("its rise and decline, in age bins with equal numbers of sites")
    return Plate(f"taxon_{number}", f"{taxon}: {'; '.join(captions)}.", figure)


def _taxon_map(axes: Any, sites: pd.DataFrame) -> None:
    others, found = sites.dropna().sort_values("chance", kind="stable"), sites[sites["recorded"]]
    dots = {"c": others["chance"], "s": 16, "vmin": 0, "vmax": 1, "lw": 0}
    marks = axes.scatter(others["lon"], others["lat"], **dots, rasterized=True)
    crosses = {"marker": "+", "s": 22, "lw": 0.8, "color": RED}
    axes.scatter(found["lon"], found["lat"], **crosses, label="Recorded", rasterized=True)
    latitude = sites["lat"].mean()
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


def _tree(linkage: np.ndarray, names: list[str]) -> Plate:
    return Plate(
        "companionship",
        f"The {len(names)} commonest taxa. Those that join early score high at the same sites.",
        plots.dendrogram(linkage, names, "1 − correlation of scores over the sites"),
    )


def _grid(cells: pd.DataFrame) -> Plate:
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
    return Plate("grid_wmf", caption, figure)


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
