"""What the image and the sites must satisfy before training."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from paleoml.errors import listed
from paleoml.io.geo.scenes import Scene
from paleoml.studies.prospecting.inputs.data import ProspectingData
from paleoml.studies.prospecting.inputs.sites import NO_POSITION, OUTSIDE, USED, Sites
from paleoml.validation.rules import Between, Checked, Finding, MinRows, OneOf

MIN_CLEAR_PIXELS = 200


def check(data: ProspectingData) -> Iterator[Checked | Finding]:
    """The rules for each file, and what is wrong between them."""
    yield from _image(data)
    if data.sites:
        yield from _sites(data.sites, data.scene)


def _sites(sites: Sites, scene: Scene) -> Iterator[Checked | Finding]:
    yield Checked(
        sites.name,
        sites.table[["fossil", "survey"]],
        [
            MinRows(1, remedy="List at least one fossil site, or leave out --sites."),
            OneOf(
                "fossil",
                ["yes", "no"],
                remedy="Write yes for a fossil site, and no for a place searched in vain.",
            ),
            OneOf("survey", ["before", "after"], remedy="Write before or after the survey."),
        ],
    )
    yield from position_findings(sites.table, sites.name, scene)


def _image(data: ProspectingData) -> Iterator[Checked | Finding]:
    scene, centres = data.scene, data.sample.chips[:, 1, 1]
    clear = Between(
        "clear pixels",
        low=MIN_CLEAR_PIXELS,
        problem=f"is fewer than {MIN_CLEAR_PIXELS}; the rest is cloud, fill or masked",
        remedy="Use a clearer scene, or a larger area.",
    )
    summary = pd.DataFrame({"clear pixels": centres.shape[1]}, index=[scene.name])
    yield Checked(scene.name, summary, [clear], unit="image")
    if centres.shape[1] < MIN_CLEAR_PIXELS:
        return
    spans = np.ptp(centres[: len(scene.bands)], axis=1).astype(float)
    varied = Between(
        "range of values",
        low=1e-12,
        problem="means that the band is the same everywhere",
        remedy="Check that it was exported properly.",
        severity="warning" if spans.any() else "error",
    )
    bands = pd.DataFrame({"range of values": spans}, index=scene.band_names)
    yield Checked(scene.name, bands, [varied], unit="band")
    if scene.elevation:
        name = scene.elevation.path.name
        covered = Between(
            "percent covered",
            low=90,
            problem=f"leaves too much of {scene.name} without heights",
            remedy="Use an elevation raster that covers the area, or crop with --bounds.",
        )
        share = round(100 * float(np.isfinite(centres[-1]).mean()), 1)
        yield Checked(name, pd.DataFrame({"percent covered": share}, [name]), [covered], "raster")


def position_findings(sites: pd.DataFrame, file: str, scene: Scene) -> Iterator[Finding]:
    """The points that cannot be used, and any slip that would explain why."""
    n_inside = (~sites["status"].isin([OUTSIDE, NO_POSITION])).sum()
    for slip, slipped in sites[sites["slip"] != ""].groupby("slip"):
        cause, _, remedy = str(slip).partition(". ")
        yield Finding(
            file,
            f"{_named(slipped)} outside {scene.name}, apparently because {cause}.",
            remedy,
            # A stray point may have its mirror image inside by chance; most of a file cannot.
            "error" if len(slipped) > 2 * n_inside else "warning",
        )
    for status, left_out in sites[sites["status"] != USED].groupby("status"):
        remedy = "Such points are left out; tables/sites.csv lists them."
        yield Finding(file, f"{_named(left_out)} {status}.", remedy, "warning")
    fossil = sites[sites["fossil"] == "yes"]
    if not (fossil["status"] == USED).any():
        reasons = [f"{_named(some)} {status}" for status, some in fossil.groupby("status")]
        yield Finding(
            file,
            f"no fossil site can be used: {'; '.join(reasons) or 'no point is marked yes'}.",
            f"Give at least one on clear ground within {scene.grid.describe_extent()}. "
            "If x and y are in another system, name it with --sites-crs. "
            "To scout without sites, leave out --sites.",
        )


def _named(sites: pd.DataFrame) -> str:
    """Count and name some points, fossil sites first, as the subject of a sentence."""
    ordered = sites.sort_values("fossil", ascending=False, kind="stable")
    names = listed(f"{name} in row {row}" for row, name in ordered["name"].items())
    return f"1 point ({names}) is" if len(sites) == 1 else f"{len(sites)} points ({names}) are"
