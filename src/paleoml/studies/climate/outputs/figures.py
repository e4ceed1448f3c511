"""Figures of a climate training."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from paleoml.bundle.plates import Drawing
from paleoml.core.results import Result
from paleoml.report.style import BLUE, DIVERGING, GREY, ORANGE, PALETTE, Plate, new_figure
from paleoml.studies.climate.outputs.fossil_figures import draw_estimates

_MOST_PANELS = 12
_BY_MEMBER = "by member: the mean over its localities, and their standard deviation."


def draw(result: Result) -> Iterator[Drawing]:
    """Draw the fossils' estimates and trends, and then the accuracy and the maps."""
    tables, label = result.tables, result.drawing["label"]
    if "fossil_localities" in tables:
        localities, depth = result.drawing["localities"], result.drawing["depth"]
        yield from draw_estimates(tables["fossil_localities"], localities, label, depth)
    if "concept_drift" in tables:
        yield partial(_published_trends, tables["trends"], label)
        if len(tables.get("trait_selection", ())):
            steadiest = tables["trait_selection"]["trait"][:_MOST_PANELS].tolist()
            yield partial(_trait_trends, tables["trait_trends"], steadiest)
        yield partial(_drift, tables["concept_drift"])
    yield partial(_accuracy, tables["held_out_sites"], tables.get("accuracy_by_length"), label)
    if (sites := result.drawing["sites"]) is not None:
        sites = sites[["lon", "lat", "target"]]
        yield partial(_maps, sites, tables["held_out_sites"], label)
        yield partial(_splits, sites, result.drawing["splits"])


def _published_trends(trends: pd.DataFrame, label: str) -> Plate:
    paper = trends.query("series not in ['prediction', 'lower', 'upper']")
    figure = _panels(paper, "series", label)
    return Plate("published_trends", f"The paper's models {_BY_MEMBER}", figure)


def _trait_trends(trends: pd.DataFrame, steadiest: list[str]) -> Plate:
    traits = trends.set_index("trait").loc[steadiest].reset_index()
    figure = _panels(traits, "trait", "Community mean, in the trait's units", shared=False)
    return Plate("trait_trends", f"Traits, the steadiest first, {_BY_MEMBER}", figure)


def _maps(sites: pd.DataFrame, tested: pd.DataFrame, label: str) -> Plate:
    figure, (left, right) = new_figure(1, 2, (9, 3.8), sharex=True, sharey=True)
    error = tested["prediction"] - tested["observed"]
    reach = error.abs().quantile(0.99)
    target = _map(left, sites, sites, c=sites["target"])
    right.set_facecolor("0.88")
    errors = _map(right, tested, sites, c=error, cmap=DIVERGING, vmin=-reach, vmax=reach)
    figure.colorbar(target, label=label)
    figure.colorbar(errors, label=f"Estimated − observed {label}", extend="both")
    figure.supxlabel("Longitude (°)", size="medium")
    left.set(title="Modern sites", ylabel="Latitude (°)")
    right.set(title="Held-out residuals")
    caption = "The target, and the error at each site when its region was held out."
    return Plate("maps", caption, figure)


def _splits(sites: pd.DataFrame, splits: dict[str, Any]) -> Plate:
    shown = dict(list(splits.items())[:_MOST_PANELS])
    figure, axes = _grid(len(shown), 5, 2.9, sharey=True)
    for ax, (name, (train, test)) in zip(axes, shown.items(), strict=True):
        sides = {
            "Left out": (slice(None), "0.8"),
            "Training": (train, BLUE),
            "Test": (test, ORANGE),
        }
        for side, (rows, colour) in sides.items():
            _map(ax, sites.iloc[rows], sites, 1.5 / min(len(shown), 5), color=colour, label=side)
        ax.set_title(name)
    figure.supxlabel("Longitude (°)", size="medium")
    figure.supylabel("Latitude (°)", size="medium")
    for handle in _legend(figure, axes[0]).legend_handles:
        handle.set_sizes([25])
    caption = "The splits. Grey sites, such as those in the buffer, neither train nor test."
    return Plate("splits", caption, figure)


def _accuracy(tested: pd.DataFrame, lengths: pd.DataFrame | None, label: str) -> Plate:
    figure, (left, right) = new_figure(1, 2, (9, 4))
    size = np.clip(6000 / len(tested), 3, 25)
    style = {"alpha": 0.6, "linewidths": 0, "rasterized": True}
    is_by_region = "lon" in tested and tested["split"].nunique() <= len(PALETTE)
    for name, some in tested.groupby("split", sort=False) if is_by_region else [("", tested)]:
        left.scatter(some["observed"], some["prediction"], size, label=name, **style)
    left.axline((tested["observed"].mean(),) * 2, slope=1, color=GREY, linewidth=1)
    left.set(xlabel=f"Observed {label}", ylabel=f"Estimated {label}", title="Held-out sites")
    if is_by_region:
        left.legend(markerscale=np.sqrt(25 / size))
    right.axhline(0, color=GREY, linewidth=1)
    caption = "Estimates for sites that the model had not seen, against their true values, and "
    if lengths is None:
        error = tested["prediction"] - tested["observed"]
        right.scatter(tested["distance"], error, size, label="Error", **style)
        for sign, name in ((1, "Limits of the 90% interval"), (-1, "")):
            margins = sign * tested["margin"]
            right.scatter(tested["distance"], margins, size / 3, ORANGE, label=name, **style)
        right.set(xlabel="Squared chord distance to the nearest modern site", title="Errors")
        right.set(ylabel=f"Estimated − observed {label}")
        caption += "their errors against the distance to their nearest analogue."
    else:
        taxa = (lengths["fewest_taxa"] + lengths["most_taxa"]) / 2
        right.plot(taxa, lengths["interval_width"] / 2, "s-", label="Half of the 90% interval")
        right.plot(taxa, lengths["rmse"], "o-", label="Root mean square error")
        right.plot(taxa, lengths["shift"], "^-", label="Mean shift from the whole list")
        right.set(xlabel="Taxa found", ylabel=label, title="Thinned lists")
        caption += "how the errors grow as taxa go missing."
    right.legend(frameon=True, edgecolor="none")
    return Plate("observed_predicted", caption, figure)


def _panels(trends: pd.DataFrame, what: str, label: str, shared: bool = True) -> Figure:
    groups = list(trends.groupby(what, sort=False))
    colours = dict(zip(sorted(trends["area"].unique()), PALETTE, strict=False))
    figure, axes = _grid(len(groups), 3 if len(groups) <= 6 else 4, 2.3, sharey=shared)
    for ax, (name, some) in zip(axes, groups, strict=True):
        for area, line in some.groupby("area"):
            points = line["age_ma"], line["mean"], line["sd"].fillna(0)
            label_of_area = area or "Localities"
            ax.errorbar(*points, fmt=".-", color=colours[area], lw=0.8, label=label_of_area)
        ax.set_title(str(name))
    axes[0].invert_xaxis()
    figure.supxlabel("Age (Ma)", size="medium")
    figure.supylabel(label, size="medium")
    _legend(figure, axes[0])
    return figure


def _drift(drift: pd.DataFrame) -> Plate:
    figure, ax = new_figure(size_in=(6, 3))
    ax.plot(drift["age_ma"], 100 * drift["share_living"], "o-", clip_on=False)
    ax.set(xlabel="Age (Ma)", ylabel="Genera in the modern data (%)", ylim=(0, 100))
    ax.invert_xaxis()
    caption = "Concept drift: the share of each age's genera that are found at the modern sites."
    return Plate("concept_drift", caption, figure)


def _grid(count: int, widest: int, height_in: float, **options: Any) -> tuple[Figure, list[Axes]]:
    columns = min(count, widest)
    rows = -(-count // columns)
    size = (9, rows * height_in + 0.6)
    figure, axes = new_figure(rows, columns, size, sharex=True, squeeze=False, **options)
    for spare in axes.flat[count:]:
        spare.remove()
    for ax in axes.flat[count - columns : count]:
        ax.tick_params(labelbottom=True)
    return figure, list(axes.flat[:count])


def _legend(figure: Figure, ax: Axes) -> Any:
    return figure.legend(*ax.get_legend_handles_labels(), loc="outside right upper")


def _map(ax: Axes, some: pd.DataFrame, sites: pd.DataFrame, scale: float = 1, **style: Any) -> Any:
    """Draw `some` of the sites. A region across the date line is kept in one piece."""
    lons = sites["lon"].dropna()
    wraps = np.ptp(lons % 360) < np.ptp(lons) / 2
    ax.set_aspect(1 / max(np.cos(np.radians(sites["lat"].mean())), 0.2))
    size = scale * np.clip(25_000 / len(sites), 0.5, 30)
    lon = some["lon"] % 360 if wraps else some["lon"]
    return ax.scatter(lon, some["lat"], size, marker="s", linewidths=0, rasterized=True, **style)
