import json

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from paleoml.report import plots
from paleoml.report.grids import grid_plates


def test_the_score_is_drawn_against_each_parameter_that_varies():
    cells = [{"alpha": a, "factors": f, "seed": 0} for a in (100, 5, 20) for f in (None, 8)]
    trials = pd.DataFrame(
        {
            "method": "wmf",
            "parameters": map(json.dumps, cells),
            "score": [0.1, 0.2, 0.3, 0.4, 0.6, None],
        }
    )
    (draw,) = grid_plates(trials, "recall_at_10")
    alpha, factors = draw().figure.axes
    assert [label.get_text() for label in alpha.get_xticklabels()] == ["5", "20", "100"]
    assert alpha.lines[1].get_ydata().tolist() == [0.4, 0.6, 0.2]
    assert [label.get_text() for label in factors.get_xticklabels()] == ["8", "none"]
    assert not list(grid_plates(trials.head(1), "r2"))


def test_twenty_clades_each_have_their_own_colour():
    linkage = hierarchy.linkage(np.arange(20.0)[:, None])
    figure = plots.dendrogram(linkage, ["Equus"] * 20, "distance", classes=list(range(20)))
    assert len({mark.get_color() for mark in figure.legends[0].legend_handles}) == 20


def test_a_large_matrix_keeps_its_labels():
    axes = plots.heat_map(pd.DataFrame(np.eye(70)), "r").axes[0]
    assert len(axes.get_xticklabels()) == len(axes.get_yticklabels()) == 70
