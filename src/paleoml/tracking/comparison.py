"""Rank tracked runs across data sets, methods and commits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import pandas as pd

from paleoml.report.wording import metric_label

_ORDER = ["study", "dataset", "run", "model", "method", "role", "metric", "score", "sd", "skill"]


@dataclass
class TrackedRun:
    """One training, as the store remembers it. `data` and `folds` are fingerprints."""

    run_id: str
    bundle: str
    md5: str
    study: str
    dataset: str
    simulated: bool
    saved: str
    metric: str
    data: str
    folds: str
    commit: str
    author: str
    experiment: str
    parameters: dict[str, str]
    scores: pd.DataFrame
    own_folds: dict[str, list[float]]

    @property
    def id(self) -> str:
        """The start of the run's id, which differs from store to store."""
        return self.run_id[:8]

    @property
    def model(self) -> str:
        """The start of the bundle's hash, which is the same everywhere and is in its answers."""
        return self.bundle[:12]


def ranking(runs: Sequence[TrackedRun]) -> pd.DataFrame:
    """A row per run and method, by study and then from the highest skill down.

    ``rank_by_skill`` is within the study. ``rank_by_score`` is among the rows that share their
    data, target, folds and metric, since no other scores can be compared directly.
    """
    differing = _differing_parameters(runs)
    table = pd.concat(
        run.scores.astype({"score": float, "sd": float, "skill": float}).assign(
            study=run.study,
            dataset=run.dataset,
            run=run.id,
            model=run.model,
            metric=run.metric,
            saved_method=run.saved,
            simulated=run.simulated,
            commit=run.commit,
            author=run.author,
            experiment=run.experiment,
            data=run.data,
            folds=run.folds,
            inputs=_inputs(run),
            differing_parameters=differing[run.id],
        )
        for run in runs
    ).reset_index(drop=True)
    alike = table.groupby(["study", "data", "inputs", "folds", "metric"])["score"]
    ranks = {"rank_by_skill": table.groupby("study")["skill"], "rank_by_score": alike}
    for name, scores in ranks.items():
        table[name] = scores.rank(method="min", ascending=False).astype("Int64")
    table = table.sort_values(["study", "rank_by_skill", "rank_by_score"], ignore_index=True)
    first = [*_ORDER, *ranks]
    return table[[*first, *table.columns.drop([*first, "inputs"])]]


def headlines(runs: Sequence[TrackedRun]) -> pd.DataFrame:
    """A row per run: its saved model, beside its best published method and its baseline."""
    table = ranking(runs)
    best = table.pivot_table("score", "run", "role", "max").reindex(columns=["published"])
    saved = table[table["role"] == "saved"].drop(columns="method").join(best, on="run")
    unmarked = saved["simulated"] & ~saved["dataset"].str.startswith("simulated")
    saved.loc[unmarked, "dataset"] += " (simulated)"
    saved["metric"] = saved["metric"].map(metric_label)
    columns = ["study", "dataset", "run", "model", "saved_method", "metric", "score", "sd"]
    return saved[
        [*columns, "published", "skill", "commit", "author", "experiment", "differing_parameters"]
    ]


def cautions(runs: Sequence[TrackedRun]) -> Iterator[str]:
    """Where runs of one study cannot be compared by score, and why."""
    for study, members in _by_study(runs):
        by_data: dict[tuple[str, str], list[TrackedRun]] = {}
        for run in members:
            by_data.setdefault((run.data, _inputs(run)), []).append(run)
        if len(by_data) > 1:
            groups = "; ".join(map(_named, by_data.values()))
            yield f"{study}: these runs used different data, so compare skill, not score: {groups}."
        for alike in by_data.values():
            if len({run.folds for run in alike}) > 1:
                yield (
                    f"{study}: {_named(alike)} used the same data but different folds, so small "
                    "differences between them may be chance."
                )


def as_text(runs: Sequence[TrackedRun]) -> str:
    """The comparison for a terminal."""
    table = headlines(runs)
    differing = table.pop("differing_parameters")
    text = table.to_string(index=False, float_format="{:.3f}".format, na_rep="")
    lines = [f"{run} has {what}" for run, what in zip(table["run"], differing, strict=True) if what]
    lines += [
        f"{run.id} has your estimator {row.method}, which scores {row.score:.3f} on its folds."
        for run in runs
        for row in run.scores[run.scores["role"] == "own"].itertuples()
    ]
    return "\n".join([text, *lines, *(f"Note: {caution}" for caution in cautions(runs))])


def _differing_parameters(runs: Sequence[TrackedRun]) -> dict[str, str]:
    """Each run's values of the settings that vary among its study's runs on the same files.

    A run with no such neighbour has none.
    """
    differing = {}
    for run in runs:
        peers = [
            other.parameters
            for other in runs
            if other.study == run.study and (other.dataset == run.dataset or other.data == run.data)
        ]
        differing[run.id] = "; ".join(
            f"{key}={value}"
            for key, value in sorted(run.parameters.items())
            if any(peer.get(key) != value for peer in peers) and not key.startswith("chosen.")
        )
    return differing


def _inputs(run: TrackedRun) -> str:
    """How the files were read: another target or label makes other data of the same files."""
    return repr(sorted(item for item in run.parameters.items() if item[0].startswith("inputs.")))


def _by_study(runs: Sequence[TrackedRun]) -> Iterator[tuple[str, list[TrackedRun]]]:
    for study, members in groupby(sorted(runs, key=lambda run: run.study), lambda run: run.study):
        yield study, list(members)


def _named(runs: Sequence[TrackedRun]) -> str:
    return ", ".join(f"{run.id} ({run.dataset})" for run in runs)
