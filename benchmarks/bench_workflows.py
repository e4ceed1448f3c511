"""Every study from files to answers, by each way in, on its simulated set and on ten times that."""

import contextlib
import json
import shutil
import sys
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from pathlib import Path

from harness import Bench, main

import paleoml
from paleoml.core.study import STUDIES
from paleoml.project.layout import Project

ROOT = Path(__file__).resolve().parents[1]
NEW_INPUT = {
    "climate": "fossils.csv",
    "distribution": "new_sites.csv",
    "prospecting": "image.tif",
    "shape": "new",
    "taxonomy": "new-specimens.csv",
}


def run(bench: Bench, studies: Iterable[str] = STUDIES) -> None:
    """Measure each study at each size."""
    for study in studies:
        for scale in (1, 10):
            workflow(bench, study, scale)


def workflow(bench: Bench, study: str, scale: int) -> None:
    """Training includes validation, figures and MLflow. No way in reuses another's cache."""
    folder = bench.folder / f"{study}-{scale}"
    data = folder / "files"
    data.mkdir(parents=True)
    import_module(f"paleoml.datasets.simulated.{study}").write(data, seed=7, scale=scale)
    config = data / "config.yaml"
    config.write_text(json.dumps(Project(ROOT).dataset(study, f"simulated-{study}").entry))
    new, out = data / NEW_INPUT[study], "scores.tif" if study == "prospecting" else "answers.csv"
    layers = {"mask": data / "quality.tif", "elevation": data / "elevation.tif"}
    layers = layers if study == "prospecting" else {}
    options = [f"--{option}={path}" for option, path in layers.items()]
    by_command, by_api, project = (folder / name for name in ("command", "api", "project"))
    name = f"{study} x{scale}"

    by_command.mkdir()
    command = partial(bench.paleoml, cwd=by_command)
    bench.record(
        f"{name}: train, command", command("train", study, "--config", config, "--out", "m")
    )
    bench.record(f"{name}: predict, command", command("predict", "m", new, "--out", out, *options))

    by_api.mkdir()
    with contextlib.chdir(by_api):
        train = partial(paleoml.train, study, config=config, out="m")
        bench.record(f"{name}: train, Python", bench.call(train))
        predict = partial(paleoml.predict, "m", new, out, **layers)
        bench.record(f"{name}: predict, Python", bench.call(predict))

    bench.paleoml("init", project)
    bench.paleoml("add", study, "simulated", "--config", config, cwd=project)
    bench.record(f"{name}: train, pipeline", bench.command(["dvc", "repro"], project))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(partial(run, studies=sys.argv[1:] or STUDIES))
