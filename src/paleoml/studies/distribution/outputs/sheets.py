"""The figure and the sheets of ``answers.html``."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from paleoml.report import plots
from paleoml.report.style import GREY, ORANGE, Exhibit, Plate, new_figure

_MOST_PANELS, _BARS = 12, 8


def missing_at_sites(answers: pd.DataFrame) -> Iterator[Plate]:
    """Draw the likeliest unrecorded taxa of the first few sites of a prediction."""
    unrecorded = answers[~answers["observed"]].dropna(subset="probability")
    sites = unrecorded["site"].unique()[:_MOST_PANELS]
    if not len(sites):
        return
    n_columns = min(len(sites), 3)
    n_rows = -(-len(sites) // n_columns)
    figure, panels = new_figure(
        n_rows, n_columns, (max(3.2 * n_columns, 6), 0.7 + 2.1 * n_rows), squeeze=False
    )
    for axes, site in zip(panels.flat, sites, strict=False):
        best = unrecorded[unrecorded["site"] == site].nlargest(_BARS, "score")[::-1]
        colours = np.where(best["recommended"], ORANGE, GREY)
        axes.barh(plots.shortened(best["taxon"], 30), best["probability"], color=colours)
        axes.set(title=site[:40], xlim=(0, 1), xlabel="Probability of being recorded")
    for axes in panels.flat[len(sites) :]:
        axes.remove()
    key = [Patch(color=ORANGE, label="Recommended"), Patch(color=GREY, label="Not recommended")]
    figure.legend(handles=key, loc="outside upper center", ncols=2)
    caption = "The likeliest unrecorded taxa at each site."
    if len(sites) < unrecorded["site"].nunique():
        caption += f" These are the first {len(sites)} sites: --site chooses others."
    yield Plate("missing_taxa", caption, figure)


def site_sheet(own: pd.DataFrame, n_explained: int) -> Iterator[Exhibit]:
    """Tabulate one site's answers: its likeliest unrecorded taxa, and its records."""
    recorded, others = own[own["observed"]], own[~own["observed"]]
    best = others.nlargest(max(n_explained, others["recommended"].sum()), "score")
    if len(best):
        columns = ["taxon", "probability", "recommended", "status", "found_with"]
        yield Exhibit("The likeliest taxa that are not recorded here.", best[columns])
    if len(recorded):
        columns = ["taxon", "probability", "suspicious", "reason"]
        yield Exhibit("The recorded taxa, each judged as if it were not.", recorded[columns])
