"""Whole trainings on real data, beside the first release on the same libraries."""

import json
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from harness import BEFORE, ROOT, Bench, Timing, main

import paleoml
from paleoml.project.layout import Project

#: A real set of each study, and a setting that adds one value to its grid.
DATA_SETS = {
    "climate": ("turkana", "grid.modern_analogue.analogues=[3, 5, 10, 30]"),
    "distribution": ("miocene-europe", "grid.item_item.regularization=[10, 20, 40, 160]"),
    "prospecting": ("gorongosa", "grid.kmeans.k=[8, 6, 10, 12, 9]"),
    "shape": ("finch-skulls", "grid.shape_mkl.width=[1, 2, 4]"),
    "taxonomy": ("theropod-teeth", "grid.knn.neighbours=[1, 3, 5, 9]"),
}


def run(bench: Bench, studies: Iterable[str] = DATA_SETS) -> None:
    """Each training starts in an empty folder, so it has no cache and no MLflow store."""
    before = bench.checkout(BEFORE, "before")
    ratios = []
    for study in studies:
        name, wider = DATA_SETS[study]
        paleoml.example(name, bench.folder / name)
        plain, ours = (train(bench, root, study, name) for root in (before, ROOT))
        bench.record(f"train {name}", ours, plain, f"plain: {BEFORE}")
        again = train(bench, ROOT, study, name, "--set", wider)
        bench.record(f"train {name} with one more value", again, ours, "plain: the first run")
        ratios.append(plain.seconds / ours.seconds)
    print(f"Geometric mean: {geometric_mean(ratios):.2f} times as fast as {BEFORE}")


def train(bench: Bench, root: Path, study: str, name: str, *options: str) -> Timing:
    """Train with the code and the data set's settings that are under `root`."""
    config = bench.folder / name / "config.yaml"
    config.write_text(json.dumps(Project(root).dataset(study, name).entry))
    folder = bench.folder / f"{name}-{root.name}"
    folder.mkdir(exist_ok=True)
    words = ["train", study, "--config", config, "--out", "model", *options]
    return bench.paleoml_of(root, *words, cwd=folder)


if __name__ == "__main__":
    main(partial(run, studies=sys.argv[1:] or DATA_SETS))
