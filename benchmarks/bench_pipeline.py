"""The repository's whole pipeline, from nothing, in a fresh clone."""

import shutil
from pathlib import Path

from harness import Bench, main

from paleoml.core.study import STUDIES

ROOT = Path(__file__).resolve().parents[1]


def run(bench: Bench) -> None:
    """The published sets need the network or a mirror."""
    clone = bench.folder / "clone"
    bench.command(["git", "clone", ROOT, clone])
    simulated = bench.paleoml("run", *(f"simulated-{study}" for study in STUDIES), cwd=clone)
    bench.record("pipeline, simulated sets", simulated, note="budget 180 s")
    shutil.rmtree(clone)

    bench.command(["git", "clone", ROOT, clone])
    bench.record("pipeline, all sets", bench.paleoml("run", cwd=clone), note="budget 900 s")
    bench.command(["dvc", "repro"], clone)
    bench.record(
        "dvc repro with nothing to do", bench.command(["dvc", "repro"], clone), note="budget 5 s"
    )
    bench.record("paleoml compare", bench.paleoml("compare", cwd=clone))
    bench.record("paleoml report", bench.paleoml("report", cwd=clone))
    bench.record("paleoml sync with nothing new", bench.paleoml("sync", cwd=clone))


if __name__ == "__main__":
    main(run)
