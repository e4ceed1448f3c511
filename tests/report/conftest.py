"""A bundle with a little of everything that a page can show, written without training."""

import numpy as np
import pandas as pd
import pytest

from paleoml.bundle.manifest import Manifest, MethodScore
from paleoml.bundle.reading import Bundle
from paleoml.core.folders import file_hashes
from paleoml.core.results import Summary
from paleoml.io.tables.exports import write_csv
from paleoml.report.pages import bundle_page
from paleoml.report.style import new_figure, styled, svg_of
from paleoml.validation.outcome import ValidationReport


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project") / "models/climate/lakes"
    for part in ("tables", "figures", "survey"):
        (folder / part).mkdir(parents=True)
    names = [
        "007",
        "=1+1",
        "<script>alert(1)</script>",
        *(f"Site {n}" for n in range(109)),
        "Göriach",
    ]
    sites = {
        "site": names,
        "taxon": "Equus caballus",
        "depth": np.nan,
        "lon": 34.123456,
        "prediction": np.linspace(-50.25, 1069.75, 113),
        "status": "uncertain",
        "reason": "the fauna is unlike any of the modern ones that the model was trained on",
    }
    write_csv(pd.DataFrame(sites), folder / "tables/sites.csv")
    with styled():
        for name, height_in in (("other", 3), ("trend", 4)):
            figure, axes = new_figure(size_in=(8, height_in))
            axes.set(xlabel="Age (Ma)", title="Equus at Göriach", ylabel="δ¹⁸O", ylim=(-1, 1))
            axes.fill_between([0, 0.5], -1, 1, color="#ff0000", alpha=0.5)
            axes.imshow(
                [[0], [1]], "gray", extent=(0.5, 1, -1, 1), aspect="auto", interpolation="none"
            )
            axes.set_xlim(0, 1)
            (folder / f"figures/{name}.svg").write_bytes(svg_of(figure, ["Equus"]))
    (folder / "survey/map.html").write_text('<a href="../report.html">Report</a>')
    (folder / "metrics.json").write_text("{}")
    manifest = Manifest(
        study="climate",
        dataset="lakes",
        source=None,
        data={"sites": "0" * 64},
        configuration={},
        versions={},
        method="pls",
        parameters={},
        metric="r2",
        protocol="Regions were held out.",
        folds="",
        scores=[
            MethodScore(method="pls", role="saved", folds=[0.7, 0.9]),
            MethodScore(method="mean", role="baseline", folds=[0, 0]),
        ],
        methods_text="",
        notes=[],
        prediction_columns={},
        figures={"other": "Another figure.", "trend": "The trend."},
        shown={"sites": "Every locality."},
        validation=ValidationReport(account=["sites.csv: left out row 3 (units)."]),
        summary=Summary(
            "How productive?", "Equus fell.", "trend", "Within 90 g.", "Most are uncertain."
        ),
        headings={"prediction": "Productivity (g/m²/yr)"},
        explanations={"pls": "Partial least squares."},
        taxa=["Equus caballus"],
        files=file_hashes(folder),
    )
    bundle = Bundle(folder, manifest)
    (folder / "report.html").write_text(bundle_page(bundle), encoding="utf-8")
    return bundle
