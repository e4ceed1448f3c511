"""The shape study on simulated bones and landmarks, with its distances beside plain POT.

``python benchmarks/bench_shape.py 1500`` times only a training on that many meshes, and then the
first release on the same files. Add ``--alone`` to leave the first release out.
"""

import argparse
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from harness import BEFORE, ROOT, Bench, Timing, main

import paleoml
from paleoml.core import parallel
from paleoml.datasets.simulated import shape as simulated
from paleoml.io.shapes.meshes import Mesh, read_mesh, write_mesh
from paleoml.studies.shape import features
from paleoml.studies.shape.comparing import through_pivots
from paleoml.studies.shape.config import Features, Inputs
from paleoml.studies.shape.inputs.data import load
from paleoml.studies.shape.methods.transport import QuantisedDiagram

VERTICES = 40_000


def run(bench: Bench) -> None:
    folder = whole_training(bench, 150, alone=True)
    _new_scans(bench, folder)
    _landmarks(bench, folder)
    data = load(Inputs(meshes=folder / "meshes", labels=folder / "labels.csv", label="species"))
    comparison = features.compute(data, Features(), folder / ".paleoml/cache/shape")
    _distances(bench, [each.diagrams["loop"].astype(float) for each in comparison.specimens])


def whole_training(bench: Bench, specimens: int, alone: bool) -> Path:
    """From the files to the report, with the default settings and no cache."""
    folder = bench.folder / "shape"
    simulated.write(folder, specimens=specimens, vertices=VERTICES)
    words = ["train", "shape", "--meshes", folder / "meshes", "--labels", folder / "labels.csv"]
    words += ["--label", "species", "--group", "individual", "--out", "bundle"]
    name = f"shape: {specimens:,} meshes of {VERTICES:,} vertices, files to report"
    ours = bench.paleoml_of(ROOT, *words, cwd=folder)
    bench.record(name, ours, note=_accuracy(folder))
    if not alone:
        before = bench.checkout(BEFORE, "before")
        (bench.folder / "plain").mkdir()
        plain = bench.paleoml_of(before, *words, cwd=bench.folder / "plain")
        bench.record(f"{name}, beside {BEFORE}", ours, plain, _accuracy(bench.folder / "plain"))
    return folder


def _accuracy(folder: Path) -> str:
    return f"{folder.name} accuracy {paleoml.load(folder / 'bundle').metrics['score']:.3f}"


def _new_scans(bench: Bench, folder: Path) -> None:
    """Halves of bones beside whole ones, at the usual number and ten times it."""
    for count in (5, 50):
        whole, halves = folder / f"whole{count}", folder / f"halves{count}"
        simulated.write(whole, seed=1, specimens=count, vertices=VERTICES)
        halves.mkdir()
        for path in (whole / "meshes").iterdir():
            mesh = read_mesh(path)
            heights = mesh.vertices[mesh.faces[:, 0], 0]
            kept = mesh.faces[heights < np.median(heights)]
            write_mesh(halves / path.name, Mesh(mesh.vertices, kept))
        for what, source in (("whole scans", whole / "meshes"), ("fragments", halves)):
            _answers(bench, f"{count} {what}", folder / "bundle", source, whole / "labels.csv")


def _landmarks(bench: Bench, folder: Path) -> None:
    """Five species with 40 landmarks in three dimensions, at the usual number and ten times it."""
    random = np.random.default_rng(0)
    forms = random.normal(0, 10, 120) + random.normal(0, 0.3, (5, 120))
    columns = [f"{axis}{number}" for number in range(1, 41) for axis in "XYZ"]
    for count in (150, 1500):
        species = np.arange(count) % len(forms)
        for name in ("points", "unseen"):
            points = forms[species] + random.normal(0, 0.5, (count, 120))
            if name == "unseen":
                points[np.repeat(random.random((count, 40)) < 0.02, 3, axis=1)] = np.nan
            table = pd.DataFrame(points, columns=columns).assign(species=species)
            table.to_csv(folder / f"{name}.csv", index=False)
        options = ["--landmarks", "points.csv", "--label", "species", "--no-track"]
        timing = bench.paleoml("train", "shape", *options, "--out", f"points{count}", cwd=folder)
        bench.record(f"shape: landmarks of {count:,} specimens, file to report", timing)
        what = f"{count:,} sets of landmarks, half of them with gaps"
        _answers(bench, what, folder / f"points{count}", folder / "unseen.csv", None)


def _answers(bench: Bench, what: str, model: Path, source: Path, truth: Path | None) -> None:
    out = ["--out", bench.folder / "answers.csv"]
    bench.record(f"shape: predict {what}", bench.paleoml("predict", model, source, *out))
    called = bench.call(partial(paleoml.Bundle(model).predict, source), repeats=2)
    bench.record(f"shape: predict {what}, from Python", called)
    out = ["--out", bench.folder / "evaluation", *(["--truth", truth] if truth else [])]
    bench.record(f"shape: evaluate {what}", bench.paleoml("evaluate", model, source, *out))


def _exact(pair: tuple[np.ndarray, np.ndarray]) -> float:
    import ot

    return ot.emd2([], [], ot.dist(*pair), numItermax=10**9) ** 0.5


def _sliced(pair: tuple[np.ndarray, np.ndarray]) -> float:
    import ot

    return 2**0.5 * ot.sliced_wasserstein_distance(*pair, seed=0)


def _distances(bench: Bench, diagrams: list[np.ndarray]) -> None:
    """One kernel's distances. The plain scripts are timed on a sample of pairs, on all cores."""
    start = time.perf_counter()
    reduced = parallel.run(QuantisedDiagram.from_diagram, diagrams)
    ours = through_pivots(reduced, np.ones(len(reduced)))[0]
    timing = Timing(time.perf_counter() - start)
    pairs = list(combinations(range(len(diagrams)), 2))
    for name, solve, per_core in (("sliced Wasserstein", _sliced, 30), ("ot.emd2", _exact, 3)):
        sample = np.random.default_rng(0).permutation(pairs)[: per_core * parallel.job_count()]
        start = time.perf_counter()
        theirs = parallel.run(solve, [(diagrams[i], diagrams[j]) for i, j in sample])
        plain = Timing((time.perf_counter() - start) * len(pairs) / len(sample))
        gaps = np.abs(np.divide([ours[i, j] for i, j in sample], theirs) - 1)
        note = (
            f"plain time scaled up from {len(sample)} pairs, on which the two differ by a median "
            f"of {np.median(gaps):.2%} and at most {gaps.max():.2%}"
        )
        bench.record(f"shape: {len(pairs):,} diagram distances, beside {name}", timing, plain, note)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specimens", type=int, nargs="?")
    parser.add_argument("--alone", action="store_true")
    asked = parser.parse_args()
    main(partial(whole_training, **vars(asked)) if asked.specimens else run)
