"""The comparison of tracked runs, as a table and as a page with plots."""

import io
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from paleoml.core.folders import replacing_file
from paleoml.io.tables.exports import write_csv
from paleoml.report.pages import render
from paleoml.report.scores import ROLE_COLOURS
from paleoml.report.style import new_figure, styled
from paleoml.report.wording import metric_label
from paleoml.tracking import comparison
from paleoml.tracking.comparison import TrackedRun

_MOST_RUNS_DRAWN = 40


def write_comparison(runs: Sequence[TrackedRun], folder: Path) -> tuple[Path, Path]:
    """Write ``comparison.csv`` and ``comparison.html``."""
    table = comparison.ranking(runs)
    with styled():
        plots = {study: _plot(rows) for study, rows in table.groupby("study")}
    page = render(
        "comparison.html",
        headlines=comparison.headlines(runs),
        ranking=table,
        differences=comparison.differences(runs),
        cautions=list(comparison.cautions(runs)),
        plots=plots,
    )
    csv, html = folder / "comparison.csv", folder / "comparison.html"
    with replacing_file(csv) as draft:
        write_csv(table, draft)
        draft.with_name(html.name).write_text(page, encoding="utf-8")
    return csv, html


def _plot(rows: pd.DataFrame) -> bytes:
    """One study's runs: the score and the skill of every method."""
    saved = rows[rows["role"] == "saved"].head(_MOST_RUNS_DRAWN)
    position = {run: row for row, run in enumerate(saved["run"])}
    figure, (by_score, by_skill) = new_figure(1, 2, (9, 1.3 + 0.35 * len(saved)), sharey=True)
    for (role, colour), marker in reversed(list(zip(ROLE_COLOURS.items(), "Dos.", strict=True))):
        drawn = rows[(rows["role"] == role) & rows["run"].isin(position)]
        y = drawn["run"].map(position)
        spread = drawn["sd"] if role == "saved" else None
        by_score.errorbar(drawn["score"], y, xerr=spread, fmt=marker, color=colour)
        by_skill.plot(drawn["skill"], y, marker, color=colour, label=role)
    names = (
        saved["dataset"] + " " + saved["experiment"].where(saved["experiment"] != "", saved["run"])
    )
    by_score.set_yticks(range(len(saved)), names)
    metrics = " or ".join(map(metric_label, rows["metric"].unique()))
    by_score.set(xlabel=f"Held-out {metrics} (bar: SD over folds)", ylim=(len(saved) - 0.5, -0.5))
    by_skill.set(xlabel="Skill (0 is the baseline, 1 is perfect)")
    by_score.locator_params(axis="x", nbins=6)
    figure.legend(loc="outside upper center", ncols=4, reverse=True)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
