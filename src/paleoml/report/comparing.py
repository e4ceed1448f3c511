"""The comparison of tracked runs, as a table and as a page with a section for each data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from paleoml.core.folders import replacing_file
from paleoml.io.tables.exports import write_csv
from paleoml.report.pages import COMPARISON, INDEX, render
from paleoml.report.scores import ROLE_COLOURS
from paleoml.report.style import new_figure, styled, svg_of
from paleoml.report.wording import ROLES, metric_label
from paleoml.tracking import comparison
from paleoml.tracking.comparison import TrackedRun

_MOST_RUNS_DRAWN = 40
_MARKERS = {"candidate": ".", "baseline": "s", "published": "o", "own": "^", "saved": "D"}
# R² has no floor. The other measures are shares.
_UNBOUNDED = ("r2",)


@dataclass
class Group:
    """The runs on one data set, from the highest score down.

    Attributes
    ----------
    runs, methods
        A row for each run, and for each method of each run.
    settings
        A row for each setting that varies, and a column for each run.
    """

    study: str
    name: str
    simulated: bool
    metric: str
    page: str
    runs: pd.DataFrame
    methods: pd.DataFrame
    settings: pd.DataFrame
    cautions: list[str]
    plot: bytes


def write_comparison(runs: Sequence[TrackedRun], folder: Path) -> tuple[Path, Path]:
    """Write ``comparison.csv`` and ``comparison.html``."""
    table = comparison.ranking(runs)
    with styled():
        groups = [_group(members, table, folder) for members in _by_data_set(runs)]
    groups.sort(key=lambda group: (group.simulated, group.study, group.name))
    page = render("comparison.html", groups=groups, has_index=(folder / INDEX).is_file())
    csv, html = folder / "comparison.csv", folder / COMPARISON
    with replacing_file(csv) as draft:
        write_csv(table, draft)
    with replacing_file(html) as draft:
        draft.write_text(page, encoding="utf-8")
    return csv, html


def _by_data_set(runs: Sequence[TrackedRun]) -> Iterator[list[TrackedRun]]:
    """Runs of a study belong together if they share a name or their files."""
    left = list(runs)
    while left:
        members = [left.pop(0)]
        for run in members:
            alike = [
                other.study == run.study
                and (other.dataset == run.dataset or other.data == run.data)
                for other in left
            ]
            members += [other for other, joins in zip(left, alike, strict=True) if joins]
            left = [other for other, joins in zip(left, alike, strict=True) if not joins]
        yield members


def _group(members: list[TrackedRun], ranking: pd.DataFrame, folder: Path) -> Group:
    first, names = members[0], sorted({run.dataset for run in members})
    methods = ranking[ranking["run"].isin([run.id for run in members])]
    best = methods.pivot_table("score", "run", "role", "max")
    runs = methods[methods["role"] == "saved"].sort_values("score", ascending=False, kind="stable")
    runs = runs.join(best.reindex(columns=["published", "baseline"]), on="run")
    columns = ["run", "model", "dataset", "saved_method", "score", "sd", "published", "baseline"]
    columns += ["skill", "commit", "author", "experiment"]
    runs = runs.reindex(columns=columns).replace("", np.nan).dropna(axis=1, how="all")
    order = list(dict.fromkeys([*methods.loc[runs.index, "run"], *(run.id for run in members)]))
    settings = pd.DataFrame({run.id: run.parameters for run in members})[order].fillna("")
    page = f"{first.study}-{first.dataset}.html"
    return Group(
        study=first.study,
        name=", ".join(names),
        simulated=any(run.simulated for run in members),
        metric=first.metric,
        page=page if Path(page).name == page and (folder / page).is_file() else "",
        runs=runs.drop(columns="dataset", errors="ignore") if len(names) == 1 else runs,
        methods=methods[["run", "method", "role", "score", "sd", "skill"]],
        settings=settings[settings.nunique(axis=1) > 1].sort_index(),
        cautions=list(comparison.cautions(members)),
        plot=_plot(methods, order[:_MOST_RUNS_DRAWN], first.metric),
    )


def error_bars(scores: pd.Series, sds: pd.Series, metric: str) -> np.ndarray:
    """The lengths of bars of one standard deviation, cut to what the measure can be.

    >>> error_bars(pd.Series([0.75]), pd.Series([0.5]), "accuracy").tolist()
    [[0.5], [0.25]]
    """
    floor = -np.inf if metric in _UNBOUNDED else 0
    ends = (scores - sds).clip(lower=floor), (scores + sds).clip(upper=1)
    return np.array([scores - ends[0], ends[1] - scores], dtype=float).clip(min=0)


def _plot(methods: pd.DataFrame, runs: list[str], metric: str) -> bytes:
    figure, axes = new_figure(size_in=(7.5, 1.05 + 0.3 * len(runs)))
    for role, marker in _MARKERS.items():
        rows = methods[(methods["role"] == role) & methods["run"].isin(runs)]
        if len(rows):
            bars = error_bars(rows["score"], rows["sd"], metric) if role == "saved" else None
            look = {"fmt": marker, "color": ROLE_COLOURS[role], "label": ROLES[role]}
            axes.errorbar(rows["score"], rows["run"].map(runs.index), xerr=bars, **look)
    axes.set_yticks(range(len(runs)), runs)
    axes.set(ylim=(len(runs) - 0.5, -0.5), ylabel="Run", xlabel=f"Held-out {metric_label(metric)}")
    figure.legend(loc="outside upper center", ncols=5, reverse=True, columnspacing=1)
    return svg_of(figure)
