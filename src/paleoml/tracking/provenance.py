"""Who made a run, and which commit holds it."""

import os

from mlflow.entities import Run

from paleoml.core.places import home
from paleoml.project import git
from paleoml.project.history import Held
from paleoml.tracking import tags
from paleoml.tracking.store import Store


def tags_at_training(held: Held | None) -> dict[str, str]:
    """A new run's author and commit. It names no commit whose files are not what it used."""
    if held:
        return _tags_of(held)
    baseline = os.environ.get("DVC_EXP_BASELINE_REV")
    commit = baseline or git.resolve(home(), "HEAD")
    found = {tags.USER: git.user(home())}
    if commit:
        is_dirty = bool(baseline) or git.is_dirty(home())
        found |= {tags.STARTED_FROM: commit, tags.DIRTY: str(is_dirty).lower()}
        found |= {} if is_dirty else {tags.COMMIT: commit}
    return found


def point_at_commits(store: Store, trainings: list[Run], held: dict[str, Held]) -> None:
    """Point each run at the first commit that holds its bundle, and credit that commit's author."""
    for run in trainings:
        known = run.data.tags
        holder = held.get(known.get(tags.DVC_MD5, ""))
        # Colleagues may know of an ordinary commit that this clone has yet to pull.
        if holder is None or (holder.experiment and tags.COMMIT in known):
            continue
        for name, value in _tags_of(holder).items():
            if known.get(name) != value:
                store.client.set_tag(run.info.run_id, name, value)
                known[name] = value


def _tags_of(held: Held) -> dict[str, str]:
    return {tags.COMMIT: held.commit.id, tags.USER: held.commit.author, tags.DIRTY: "false"}
