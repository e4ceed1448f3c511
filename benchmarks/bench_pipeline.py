"""The repository's whole pipeline, from nothing, beside that of the first release."""

import json
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

from harness import BEFORE, Bench, main

import paleoml
from paleoml.project.layout import Project
from paleoml.project.versioning import open_repo


def run(bench: Bench) -> None:
    """The published sets need the network or a mirror."""
    before, clone = bench.checkout(BEFORE, "before"), bench.checkout("HEAD", "now")
    old_sets = [each.name for each in Project(before).datasets()]
    plain = bench.paleoml_of(before, "run", cwd=before)
    ours = bench.paleoml_of(clone, "run", *old_sets, cwd=clone)
    bench.record(f"pipeline, the {len(old_sets)} sets of {BEFORE}", ours, plain, f"plain: {BEFORE}")
    bench.record("pipeline, the other sets", bench.paleoml_of(clone, "run", cwd=clone))
    bench.command(["dvc", "repro"], clone)
    bench.record(
        "dvc repro with nothing to do", bench.command(["dvc", "repro"], clone), note="budget 5 s"
    )
    bench.record("paleoml compare", bench.paleoml("compare", cwd=clone))
    bench.record("paleoml report", bench.paleoml("report", cwd=clone))
    bench.record("paleoml sync with nothing new", bench.paleoml("sync", cwd=clone))

    for n_commits in (6, 60):
        lab = bench.folder / f"lab-{n_commits}"
        bench.paleoml("init", lab)
        commit_history(lab, clone / "models/taxonomy/theropod-teeth", n_commits)
        bench.record(f"sync --all, {n_commits} commits", bench.paleoml("sync", "--all", cwd=lab))
        with chdir(lab):
            (lab / "mlflow.db").unlink()
            timing = bench.call(lambda: paleoml.sync(all=True))
        bench.record(f"sync --all, {n_commits} commits, from Python", timing)


def commit_history(lab: Path, bundle: Path, n_commits: int) -> None:
    """Commit many bundles. They differ only in a note, since logging never looks at scores."""
    model = shutil.copytree(bundle, lab / "models/taxonomy/teeth")
    stage = {"cmd": "train", "outs": ["models/taxonomy/teeth"]}
    (lab / "dvc.yaml").write_text(json.dumps({"stages": {"train": stage}}))
    manifest = json.loads((model / "manifest.json").read_bytes())
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org"]
    with open_repo(lab) as repo:
        for number in range(n_commits):
            (model / "manifest.json").write_text(json.dumps(manifest | {"notes": [str(number)]}))
            repo.commit("train", force=True)
            subprocess.run([*git, "add", "--all"], check=True)
            subprocess.run([*git, "commit", "--quiet", "-m", "Train"], check=True)


if __name__ == "__main__":
    main(run)
