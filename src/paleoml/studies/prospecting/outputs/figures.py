"""The figures of a prospecting bundle."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from paleoml.bundle.plates import Drawing
from paleoml.core.results import Result
from paleoml.report.style import BLUE, GREY, ORANGE, Plate, new_figure
from paleoml.studies.prospecting.outputs.maps import PERCENT_TICKS, Maps, cluster_maps, survey_maps
from paleoml.studies.prospecting.outputs.pictures import cluster_colours

_BAND_VALUE = "Reflectance, or the image's own units"


def draw(result: Result) -> Iterator[Drawing]:
    """The maps, the gain curve, and what the bands contribute."""
    tables, metrics, target = result.tables, result.metrics, result.drawing["target"]
    sites, k = result.drawing["sites"], len(tables["clusters"])
    maps = Maps.of(result.drawing["kit"], None if sites is None else sites.used)
    if not result.model.is_scouting:
        yield partial(survey_maps, maps)
    if "gain" in tables:
        yield partial(
            _gain, tables["gain"], metrics["sites_tested"], metrics["separate_localities"]
        )
    yield partial(cluster_maps, maps, k, target, metrics.get("target_area_percent"))
    if sites is None:
        yield partial(_spectra, tables["clusters"], result.model.bands)
    else:
        yield partial(_distributions, tables["band_distributions"], target)
    yield partial(_importance, tables["band_importance"])


def _spectra(table: pd.DataFrame, bands: list[str]) -> Plate:
    figure, axes = new_figure(size_in=(8, 4))
    means = table[[f"mean_{band}" for band in bands]].to_numpy()
    for row, spectrum, colour in zip(
        table.itertuples(), means, cluster_colours(len(table)), strict=True
    ):
        label = f"{row.cluster}: {row.area_ha:,.0f} ha ({row.area_percent:.1f}%)"
        axes.plot(bands, spectrum, "o-", color=colour, markersize=4, label=label)
    axes.set(xlabel="Band", ylabel=_BAND_VALUE)
    axes.tick_params(axis="x", labelrotation=45 if len(bands) > 8 else 0)
    figure.legend(loc="outside right upper", title="Cluster and area", ncols=len(table) // 18 + 1)
    caption = (
        "The mean spectrum of each cluster. Plants rise steeply from red to near infrared (nir), "
        "bare rock and soil stay bright in the short-wave infrared (swir), and water is dark there."
    )
    return Plate("cluster_spectra", caption, figure)


def _gain(gain: pd.DataFrame, n_sites: float, n_localities: float) -> Plate:
    figure, axes = new_figure(size_in=(8, 4))
    area = gain["area_percent"]
    bounds = (n_sites * gain[f"share_found_{end}"] for end in ("lower", "upper"))
    axes.fill_between(
        area, *bounds, step="post", color=BLUE, alpha=0.15, lw=0, label="95% interval"
    )
    axes.step(area, gain["sites_found"], where="post", color=BLUE, lw=2, label="This map")
    axes.step(
        area, gain["sites_found_by_kmeans"], where="post", color=ORANGE, label="k-means (published)"
    )
    chance = np.geomspace(0.1, 100)
    axes.plot(chance, n_sites * chance / 100, "--", color=GREY, label="Random ground")
    axes.set(xscale="log", xlim=(0.1, 100), ylim=(0, n_sites * 1.02))
    axes.set(xlabel="Area flagged (% of the map)", ylabel=f"Held-out sites found (of {n_sites})")
    axes.set_xticks(list(PERCENT_TICKS), list(PERCENT_TICKS.values()))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.locator_params(axis="y", integer=True)
    figure.legend(loc="outside lower center", ncols=4)
    caption = (
        "Sites reached by walking the best share of a map made without them or their neighbours. "
        f"The interval counts {n_localities} separate localities."
    )
    return Plate("gain", caption, figure)


def _importance(table: pd.DataFrame) -> Plate:
    figure, axes = new_figure(size_in=(8, 1 + 0.3 * len(table)))
    rows = np.arange(len(table))
    axes.barh(rows, 100 * table["overall"], xerr=100 * table["overall_se"], label="All clusters")
    if "target" in table:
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


def _distributions(distributions: pd.DataFrame, target: int | None) -> Plate:
    by_band = list(distributions.groupby("band", sort=False))
    n_columns = min(len(by_band), 4)
    n_rows = math.ceil(len(by_band) / n_columns)
    figure, panels = new_figure(n_rows, n_columns, (10, 0.4 + 2.1 * n_rows), squeeze=False)
    special = {"fossil sites": BLUE, f"cluster {target}": ORANGE}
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
    figure.supylabel(_BAND_VALUE, size="medium")
    kinds = {"Fossil sites": BLUE, "Target cluster": ORANGE, "Other clusters": GREY}
    marks = [Line2D([], [], color=colour, lw=5, label=kind) for kind, colour in kinds.items()]
    figure.legend(handles=marks, loc="outside upper center", ncols=3)
    caption = (
        "Each band at the fossil sites (blue) and in each cluster (target in orange): the median, "
        "the middle half, and the 5th to 95th percentiles."
    )
    return Plate("band_distributions", caption, figure)
