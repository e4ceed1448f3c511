"""Compare two runs fold by fold, and say what differs between them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from paleoml.bundle.manifest import Manifest, MethodScore
from paleoml.bundle.reading import MANIFEST, Bundle
from paleoml.core.places import home
from paleoml.errors import PaleomlError, listed, suggestion
from paleoml.modelling.paired import Difference, paired_difference
from paleoml.project import git, versions
from paleoml.project.history import bundle_md5, held_bundles
from paleoml.project.layout import LOCK
from paleoml.report.wording import flattened, metric_label, score_text

FOLDS = "folds.csv"

# A corrected label may move its specimen. Pairing stays valid, and only loses power, as more move.
_LEAST_SHARED = 0.8
# One fold in five, the usual size, for bundles that do not list their folds.
_USUAL_TEST_TO_TRAIN = 0.25


@dataclass
class Scored:
    """One side of a comparison. `folds` is the bundle's table of them, where it has one."""

    name: str
    model: str
    manifest: Manifest
    score: MethodScore | None
    folds: pd.DataFrame | None
    commit: str = ""

    @classmethod
    def of(cls, bundle: Bundle, name: str) -> "Scored":
        """A bundle's saved method."""
        folds = bundle.folds if (bundle.folder / FOLDS).is_file() else None
        score = bundle.manifest.score_of("saved")
        return cls(name, bundle.short_hash, bundle.manifest, score, folds)


@dataclass
class Paired:
    """The second run's score less the first's, if their folds allow it, and the same in words."""

    difference: Difference | None
    sentences: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join(self.sentences)


def compare_pair(
    first: str | Path, second: str | Path, study: str | None = None, dataset: str | None = None
) -> Paired:
    """Compare two runs, each a bundle's folder or a logged run, with ``:METHOD`` if wished."""
    sides = [_find(str(first), study, dataset), _find(str(second), study, dataset)]
    paired = verdict(*sides)
    scores = [
        f"{side.name}: held-out {metric_label(side.manifest.metric)} {score_text(side.score)}"
        f"{' on simulated data' if side.manifest.simulated else ''} "
        f"({side.score.method if side.score else side.manifest.method}, model {side.model})"
        for side in sides
    ]
    return Paired(paired.difference, [*scores, *paired.sentences, *_what_differs(*sides)])


def verdict(first: Scored, second: Scored) -> Paired:
    """The paired difference with its corrected interval, or why there can be none."""
    if obstacle := _obstacle(first, second):
        return Paired(None, [f"The scores cannot be paired: {obstacle}"])
    assert first.score and second.score
    found = paired_difference(first.score.folds, second.score.folds, _test_to_train(second))
    sentences = [
        f"Difference: {found.mean:+.3f} (95% interval {found.low:+.3f} to {found.high:+.3f}, "
        f"from {found.n_folds} shared folds, corrected for their overlap)."
    ]
    if found.is_real:
        way = "higher" if found.mean > 0 else "lower"
        sentences.append(f"The difference is real: the second scores {way} than the first.")
    elif first.score.folds == second.score.folds:
        sentences.append("There is no difference: the scores are the same on every fold.")
    else:
        sentences.append("The difference may be chance: the interval includes zero.")
    if first.manifest.data != second.manifest.data:
        sentences.append("Each was scored on its own data, so the test changed with the model.")
    return Paired(found, sentences)


def setting_changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    """Each value that differs.

    >>> list(setting_changes({"grid": {"k": [8]}, "seed": 0}, {"grid": {"k": [6]}, "seed": 0}))
    ['grid.k: [8] -> [6]']
    """
    old, new = flattened(before), flattened(after)
    for key in dict.fromkeys([*old, *new]):
        if old.get(key) != new.get(key):
            yield f"{key}: {old.get(key, 'not set')} -> {new.get(key, 'not set')}"


def _find(word: str, study: str | None, dataset: str | None) -> Scored:
    name, _, method = (word, "", "") if Path(word).exists() else word.rpartition(":")
    name, method = (name, method) if name else (word, "")
    if Path(name, MANIFEST).is_file():
        bundle = Bundle(name)
        side = Scored.of(bundle, word)
        held = held_bundles(home()).get(bundle_md5(bundle))
        side.commit = held.commit.id if held else ""
        own = {}
        if method and method not in (score.method for score in side.manifest.scores):
            own = _logged(bundle.hash, study, dataset)[1]
    else:
        side, own = _logged(name, study, dataset)
        side.name = word
    if method:
        scores = {score.method: score for score in side.manifest.scores}
        scores |= {key: MethodScore(method=key, role="own", folds=own[key]) for key in own}
        if method not in scores:
            raise PaleomlError(f"{name} has no method {method}. {suggestion(method, scores)}")
        side.score = scores[method]
    return side


def _logged(
    word: str, study: str | None, dataset: str | None
) -> tuple[Scored, dict[str, list[float]]]:
    from paleoml.tracking.history import find_run, finished_runs, logged_bundle

    run = find_run(finished_runs(study, dataset), word, home())
    with logged_bundle(run) as bundle:
        side = Scored.of(bundle, word)
    side.commit = run.commit
    return side, run.own_folds


def _obstacle(first: Scored, second: Scored) -> str:
    one, other = first.manifest, second.manifest
    if (one.study, one.metric) != (other.study, other.metric):
        return "they measure different things. Compare their skill with 'paleoml compare'."
    if not (first.score and second.score and len(first.score.folds) > 1):
        return "one was measured on fewer than two folds."
    if len(first.score.folds) != len(second.score.folds) or not _share_folds(first, second):
        return "the runs held out different folds. Train both on the same rows with the same seed."
    return ""


def _share_folds(first: Scored, second: Scored) -> bool:
    if first.folds is None or second.folds is None:
        one, other = first.manifest, second.manifest
        return (one.folds, one.data) == (other.folds, other.data)
    tested = (each[each["role"] == "test"] for each in (first.folds, second.folds))
    held_out = [set(zip(each["id"], each["fold"], strict=True)) for each in tested]
    return len(held_out[0] & held_out[1]) >= _LEAST_SHARED * min(map(len, held_out)) > 0


def _test_to_train(side: Scored) -> float:
    if side.folds is None:
        assert side.score
        return max(_USUAL_TEST_TO_TRAIN, 1 / (len(side.score.folds) - 1))
    held = side.folds[side.folds["fold"] > 0]
    n_test = held[held["role"] == "test"].groupby("fold")["id"].nunique().mean()
    n_train = side.folds["id"].nunique() - held.groupby("fold")["id"].nunique().mean()
    return float(n_test / max(n_train, 1))


def _what_differs(first: Scored, second: Scored) -> Iterator[str]:
    one, other = first.manifest, second.manifest
    settings = list(setting_changes(one.configuration, other.configuration))
    yield "Settings that differ:" if settings else "Settings: the same."
    yield from (f"  {change}" for change in settings)
    commits = [git.resolve(home(), side.commit) if side.commit else "" for side in (first, second)]
    files = [name for name in one.data | other.data if one.data.get(name) != other.data.get(name)]
    hint = f" See 'paleoml diff {commits[0][:8]} {commits[1][:8]}'." if all(commits) else ""
    yield f"Data that differ: {listed(files)}.{hint}" if files else "Data: the same."
    code = list(setting_changes(one.versions, other.versions))
    if all(commits):
        code += git.ask(home(), "diff", "--name-only", *commits, "--", "*.py").splitlines()
        locks = git.contents(home(), commits, LOCK)
        if not code and len({versions.locked(lock, one.study) for lock in locks}) > 1:
            code.append("the installed paleoml or its libraries")
    yield f"Code that differs: {listed(code)}." if code else "Code: the same versions."
