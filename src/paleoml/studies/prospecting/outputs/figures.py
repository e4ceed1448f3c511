"""The figures of a prospecting bundle."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.colors import BoundaryNorm, ListedColormap, LogNorm
from matplotlib.ticker import NullLocator

from paleoml.core.results import Result
from paleoml.report.style import BLUE, GREY, ORANGE, RED, SEQUENTIAL, Plate, new_figure
from paleoml.studies.prospecting.outputs.pictures import area_percent, false_colour

_PERCENT_TICKS = {0.1: "0.1", 1: "1", 5: "5", 20: "20", 100: "100"}
_MAP_SIDE = 500
_NAMED_PATCHES = 10


def draw(result: Result) -> Iterator[Plate]:
    """The maps, the gain curve, and what the bands contribute."""
    yield _survey_maps(result)
    if len(result.tables["gain"]):
        yield _gain(result)
    yield _cluster_maps(result)
    yield _importance(result)
    yield _distributions(result)


def _survey_maps(result: Result) -> Plate:
    figure, (left, right) = _map_pair(result)
    picture, composite = false_colour(result.drawing["map"], result.model.bands)
    _show(left, result, picture, f"False colour ({composite})")
    _mark_places(left, result)
    percent = area_percent(result.drawing["map"])
    image = _show(right, result, percent, "Scores", cmap=f"{SEQUENTIAL}_r", norm=LogNorm(0.1, 100))
    bar = figure.colorbar(image, ax=right, shrink=0.8, label="In the best … % of the map")
    bar.set_ticks(list(_PERCENT_TICKS), labels=list(_PERCENT_TICKS.values()))
    bar.minorticks_off()
    bar.ax.invert_yaxis()
    halo = [patheffects.withStroke(linewidth=2, foreground="white")]
    waypoints = _kilometres(result, result.drawing["plan"].waypoints[:_NAMED_PATCHES])
    for rank, position in enumerate(waypoints, start=1):
        right.annotate(
            rank, position, (4, 4), textcoords="offset points", weight="bold", path_effects=halo
        )
    figure.legend(loc="outside lower center", ncols=3)
    caption = (
        "The image with the searched places, and the saved model's scores with the best patches "
        "numbered. White is masked."
    )
    return Plate("survey_maps", caption, figure)


def _cluster_maps(result: Result) -> Plate:
    figure, (left, right) = _map_pair(result)
    scene_map, target = result.drawing["map"], result.drawing["target"]
    k, step = len(result.tables["clusters"]), scene_map.preview_step
    clusters = np.ma.masked_equal(scene_map.clusters[::step, ::step], 0)
    colours = colormaps["Greys"](np.linspace(0.2, 0.95, k)).tolist()
    colours[target - 1] = ORANGE
    norm = BoundaryNorm(np.arange(k + 1) + 0.5, k)
    image = _show(left, result, clusters, "Clusters", cmap=ListedColormap(colours), norm=norm)
    figure.colorbar(image, ax=left, shrink=0.8, label="Cluster", ticks=range(1, k + 1, k // 12 + 1))
    title = f"Target: cluster {target}, {result.metrics['target_area_percent']:.2f}% of the area"
    binary = ListedColormap(["#C9D6DF", ORANGE])
    _show(right, result, clusters == target, title, cmap=binary, vmin=0, vmax=1)
    _mark_places(right, result)
    figure.legend(loc="outside lower center", ncols=3)
    caption = "The k-means clusters, and the target (orange): the one with the most fossil sites."
    return Plate("cluster_maps", caption, figure)


def _map_pair(result: Result) -> tuple[Any, Any]:
    width_km, height_km = _size_km(result)
    return new_figure(1, 2, size_in=(10, 1.1 + 4 * float(np.clip(height_km / width_km, 0.5, 1.5))))


def _size_km(result: Result) -> np.ndarray:
    grid = result.drawing["map"].grid
    return np.array([grid.width, grid.height]) * grid.pixel_m / 1000


def _kilometres(result: Result, pixels: np.ndarray) -> np.ndarray:
    grid = result.drawing["map"].grid
    return (pixels * [1, -1] + [0, grid.height]) * grid.pixel_m / 1000


def _show(axes: Any, result: Result, layer: np.ndarray, title: str, **style: Any) -> Any:
    width_km, height_km = _size_km(result)
    step = math.ceil(max(layer.shape) / _MAP_SIDE)
    axes.set(
        title=title, xlabel="East of the left edge (km)", ylabel="North of the lower edge (km)"
    )
    extent = 0, width_km, 0, height_km
    return axes.imshow(layer[::step, ::step], extent=extent, interpolation="none", **style)


def _mark_places(axes: Any, result: Result) -> None:
    places = result.drawing["places"]
    is_site, is_later = places["fossil"] == "yes", places["survey"] == "after"
    for label, rows, marker, colour, size in [
        ("Searched in vain", ~is_site, "o", "black", 10),
        ("Fossil site", is_site & ~is_later, "o", "white", 28),
        ("Fossil site found after the survey", is_site & is_later, "^", RED, 34),
    ]:
        if rows.any():
            x, y = _kilometres(result, places.loc[rows, ["column", "row"]].to_numpy()).T
            edge = "white" if colour == "black" else "black"
            axes.scatter(x, y, size, colour, marker=marker, edgecolors=edge, lw=0.7, label=label)


def _gain(result: Result) -> Plate:
    figure, axes = new_figure(size_in=(8, 4))
    gain, n_sites = result.tables["gain"], result.metrics["sites_tested"]
    area = gain["area_percent"]
    bounds = (n_sites * gain[f"share_found_{end}"] for end in ("lower", "upper"))
    axes.fill_between(
        area, *bounds, step="post", color=BLUE, alpha=0.15, lw=0, label="95% interval"
    )
    axes.step(area, gain["sites_found"], where="post", color=BLUE, lw=2, label="Saved procedure")
    axes.step(area, gain["sites_found_by_kmeans"], where="post", color=ORANGE, label="k-means")
    chance = np.geomspace(0.1, 100)
    axes.plot(chance, n_sites * chance / 100, "--", color=GREY, label="Random ground")
    axes.set(xscale="log", xlim=(0.1, 100), ylim=(0, n_sites * 1.02))
    axes.set(xlabel="Area flagged (% of the map)", ylabel=f"Held-out sites found (of {n_sites})")
    axes.set_xticks(list(_PERCENT_TICKS), list(_PERCENT_TICKS.values()))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.locator_params(axis="y", integer=True)
    figure.legend(loc="outside lower center", ncols=4)
    caption = (
        "Sites reached by walking the best share of a map made without them or their neighbours. "
        f"The interval counts {result.metrics['separate_localities']} separate localities."
    )
    return Plate("gain", caption, figure)


def _importance(result: Result) -> Plate:
    table = result.tables["band_importance"]
    figure, axes = new_figure(size_in=(8, 1 + 0.3 * len(table)))
    rows = np.arange(len(table))
    axes.barh(rows, 100 * table["overall"], xerr=100 * table["overall_se"], label="All clusters")
    axes.errorbar(
        100 * table["target"], rows, xerr=100 * table["target_se"],
        fmt="o", color=ORANGE, markeredgecolor="black", label="Target cluster",
    )  # fmt: skip
    axes.set_yticks(rows, table["band"])
    axes.invert_yaxis()
    axes.set_xlabel("Accuracy lost when the band is shuffled (percentage points)")
    axes.legend(loc="lower right")
    caption = (
        "How much a random forest needs each band to tell the clusters apart, ± 1 standard error."
    )
    return Plate("band_importance", caption, figure)


def _distributions(result: Result) -> Plate:
    by_band = list(result.tables["band_distributions"].groupby("band", sort=False))
    n_columns = min(len(by_band), 4)
    n_rows = math.ceil(len(by_band) / n_columns)
    figure, panels = new_figure(n_rows, n_columns, (10, 0.4 + 2.1 * n_rows), squeeze=False)
    special = {"fossil sites": BLUE, f"cluster {result.drawing['target']}": ORANGE}
    for axes, (band, table) in zip(panels.flat, by_band, strict=False):
        colours = [special.get(group, GREY) for group in table["group"]]
        places = np.arange(len(table))
        axes.vlines(places, table["p5"], table["p95"], colours, lw=1)
        axes.vlines(places, table["p25"], table["p75"], colours, lw=min(7, 70 / len(table)))
        axes.plot(places, table["median"], "_", color="black")
        names = ["F", *table["group"].str.removeprefix("cluster ").iloc[1:]]
        every = len(table) // 11 + 1
        axes.set_xticks(places[::every], names[::every])
        axes.locator_params(axis="y", nbins=4)
        axes.set_title(band)
    for axes in panels.flat[len(by_band) :]:
        axes.remove()
    figure.supxlabel("Fossil sites (F), then the clusters", size="medium")
    figure.supylabel("Reflectance, or the image's own units", size="medium")
    caption = (
        "Each band at the fossil sites (blue) and in each cluster (target in orange): the median, "
        "the middle half, and the 5th to 95th percentiles."
    )
    return Plate("band_distributions", caption, figure)
