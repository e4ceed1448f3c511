"""The shape study beside plain POT and plain torch, on simulated bones.

The rows for larger collections are projected from measured costs. To measure one in full, give
the number of meshes: ``python benchmarks/bench_shape.py 1500``.
"""

import sys
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Bench, Timing, main
from scipy.spatial.distance import cdist

import paleoml
from paleoml.core import parallel
from paleoml.datasets.simulated import shape as simulated
from paleoml.io.shapes.meshes import Mesh, read_mesh, write_mesh
from paleoml.modelling.folds import holdouts
from paleoml.studies.shape import features
from paleoml.studies.shape.config import TOPOLOGICAL, Features, Inputs, Settings
from paleoml.studies.shape.inputs import suite
from paleoml.studies.shape.inputs.data import load
from paleoml.studies.shape.methods.kernels import block
from paleoml.studies.shape.methods.signatures import compare
from paleoml.studies.shape.methods.transport import QuantisedDiagram, wasserstein
from paleoml.studies.shape.methods.variational import VariationalMKL, fit_together
from paleoml.studies.shape.problems import ScanProblem
from paleoml.studies.shape.search import compare_methods

VERTICES = 40_000


def run(bench: Bench, specimens: int = 150) -> None:
    folder = bench.folder / "shape"
    simulated.write(folder, specimens=specimens, vertices=VERTICES)
    options = ["--meshes", "meshes", "--labels", "labels.csv", "--label", "species"]
    whole = bench.paleoml("train", "shape", *options, "--out", "bundle", "--no-track", cwd=folder)
    bench.record(f"shape: {specimens} meshes of {VERTICES:,} vertices, files to report", whole)
    predicted = bench.paleoml("predict", "bundle", "new", "--out", "answers.csv", cwd=folder)
    bench.record("shape: identify 5 meshes", predicted)
    _fragments(bench, folder)
    _landmarks(bench, folder)

    data = load(Inputs(meshes=folder / "meshes", labels=folder / "labels.csv", label="species"))
    comparison = features.compute(data, Features(), folder / ".paleoml/cache/shape")
    truth = np.unique(data.labelled["label"], return_inverse=True)[1]
    problem = ScanProblem(truth, data.units, data.ids, Settings(), comparison.distances)
    parallel.run(_warm_up, range(2 * parallel.job_count()))
    _distances(bench, [each.diagrams["loop"].astype(float) for each in comparison.specimens])
    _splits(bench, problem)
    _growth(bench, data, comparison, problem)


def _warm_up(_: int) -> None:
    """Import POT and torch in the workers, so that neither side of a ratio pays for it."""
    _exact((np.eye(2), np.eye(2)))
    VariationalMKL().fit(1 - np.eye(4)[None], [0, 0, 1, 1])


def _exact(pair: tuple[np.ndarray, np.ndarray]) -> float:
    import ot

    return ot.emd2([], [], ot.dist(*pair), numItermax=10**9) ** 0.5


def _sliced(pair: tuple[np.ndarray, np.ndarray]) -> float:
    import ot

    return 2**0.5 * ot.sliced_wasserstein_distance(*pair, seed=0)


def _rows(rows: range, reduced: list[QuantisedDiagram]) -> dict[tuple[int, int], float]:
    return {(i, j): wasserstein(reduced[i], reduced[j])[0] for j in rows for i in range(j)}


def _distances(bench: Bench, diagrams: list[np.ndarray]) -> None:
    """One kernel's distances. The plain scripts are timed on a sample of pairs, on all cores."""
    ours: dict[tuple[int, int], float] = {}

    def all_pairs() -> None:
        reduced = parallel.run(QuantisedDiagram.from_diagram, diagrams)
        shares = [range(start, len(diagrams), 8) for start in range(8)]
        for found in parallel.run(partial(_rows, reduced=reduced), shares):
            ours.update(found)

    timing = bench.call(all_pairs)
    pairs = list(combinations(range(len(diagrams)), 2))
    for name, solve, per_core in (("sliced Wasserstein", _sliced, 30), ("ot.emd2", _exact, 1)):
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


def _fit_share(trains: list[np.ndarray], distances: np.ndarray, truth: np.ndarray) -> None:
    fit_together([VariationalMKL()], distances, truth, trains)


def _fit_in_turn(trains: list[np.ndarray], distances: np.ndarray, truth: np.ndarray) -> None:
    for train in trains:
        VariationalMKL().fit(block(distances, train, train), truth[train])


def _fragments(bench: Bench, folder: Path) -> None:
    """Half of each new bone beside the whole of it, against all the references."""
    (folder / "broken").mkdir()
    for path in (folder / "new").iterdir():
        mesh = read_mesh(path)
        heights = mesh.vertices[mesh.faces[:, 0], 0]
        half = Mesh(mesh.vertices, mesh.faces[heights < np.median(heights)])
        write_mesh(folder / "broken" / path.name, half)
    bundle = paleoml.Bundle(folder / "bundle")
    whole, broken = (
        bench.call(partial(bundle.predict, folder / name), repeats=3) for name in ("new", "broken")
    )
    bench.record("shape: identify 5 fragments, beside 5 whole bones", broken, whole)


def _landmarks(bench: Bench, folder: Path) -> None:
    """Five species with 40 landmarks in three dimensions, at the usual number and ten times it."""
    random = np.random.default_rng(0)
    forms = random.normal(0, 10, 120) + random.normal(0, 0.3, (5, 120))
    columns = [f"{axis}{number}" for number in range(1, 41) for axis in "XYZ"]
    for count in (150, 1500):
        species = np.arange(count) % len(forms)
        table = pd.DataFrame(forms[species] + random.normal(0, 0.5, (count, 120)), columns=columns)
        table.assign(species=species).to_csv(folder / "points.csv", index=False)
        options = ["--landmarks", "points.csv", "--label", "species", "--no-track"]
        timing = bench.paleoml("train", "shape", *options, "--out", f"points{count}", cwd=folder)
        bench.record(f"shape: landmarks of {count:,} specimens, file to report", timing)


def _splits(bench: Bench, problem: ScanProblem) -> None:
    distances, truth = problem.distances[: len(TOPOLOGICAL)], problem.truth
    trains = [train for train, _ in holdouts(truth)]
    shares = [trains[at :: parallel.job_count()] for at in range(min(parallel.job_count(), 50))]
    fit = partial(_fit_share, distances=distances, truth=truth)
    together = bench.call(lambda: parallel.run(fit, shares), repeats=2)
    fit = partial(_fit_in_turn, distances=distances, truth=truth)
    in_turn = bench.call(lambda: parallel.run(fit, shares))
    bench.record(
        "shape: 50 splits of tda-mkl, beside one after another on all cores", together, in_turn
    )


def _growth(bench: Bench, data, comparison: features.Comparison, problem: ScanProblem) -> None:
    """Project the time from that of one mesh, one pair, and two splits of each size."""
    paths, signatures = data.paths[:3], [each.signature for each in comparison.specimens]
    with parallel.workers(1), parallel.single_threaded():
        checked = bench.call(lambda: [suite.summarise(path) for path in paths], repeats=2)
        described = bench.call(lambda: [features.describe(path, Features()) for path in paths])
        compared = bench.call(lambda: [compare(one, signatures[4:124]) for one in signatures[:4]])
        per_mesh, per_pair = (checked.seconds + described.seconds) / 3, compared.seconds / 480
        for count in (150, 500, 1500):
            work = partial(compare_methods, _resized(problem, count))
            stages = {
                "meshes": count * per_mesh,
                "distances": count * (count - 1) / 2 * per_pair,
                "50 splits": 25 * bench.call(work).seconds,
            }
            shared = {name: seconds / parallel.job_count() for name, seconds in stages.items()}
            note = ", ".join(f"{name} {seconds:.0f} s" for name, seconds in shared.items())
            bench.record(
                f"shape: {count:,} meshes, projected", Timing(sum(shared.values())), note=note
            )


def _resized(problem: ScanProblem, count: int) -> ScanProblem:
    """A problem of another size, to be timed: its distances are random."""
    points = np.random.default_rng(0).normal(size=(len(problem.distances), count, 5))
    distances = np.array([cdist(each, each) for each in points], dtype=np.float32)
    truth, rows = np.resize(problem.truth, count), np.arange(count)
    return ScanProblem(truth, rows, rows, Settings(splits=2), distances)


if __name__ == "__main__":
    main(partial(run, specimens=int(sys.argv[1])) if sys.argv[1:] else run)
