"""The shape study beside plain POT and plain torch, on simulated bones.

The rows for larger collections are projected from measured costs. To measure one in full, give
the number of meshes: ``python benchmarks/bench_shape.py 1500``.
"""

import sys
import time
from functools import partial
from itertools import combinations

import numpy as np
from harness import Bench, Timing, main
from scipy.spatial.distance import cdist

from paleoml.core import parallel
from paleoml.datasets.simulated import shape as simulated
from paleoml.modelling.folds import holdouts
from paleoml.studies.shape import features
from paleoml.studies.shape.candidates import grid_cells
from paleoml.studies.shape.config import TOPOLOGICAL, Features, Inputs, Settings
from paleoml.studies.shape.evaluation import Problem, evaluate
from paleoml.studies.shape.inputs import suite
from paleoml.studies.shape.inputs.data import load
from paleoml.studies.shape.methods.kernels import block
from paleoml.studies.shape.methods.signatures import compare
from paleoml.studies.shape.methods.transport import Ladder, wasserstein
from paleoml.studies.shape.methods.variational import VariationalMKL, fit_together

VERTICES = 40_000


def run(bench: Bench, specimens: int = 150) -> None:
    folder = bench.folder / "shape"
    simulated.write(folder, specimens=specimens, vertices=VERTICES)
    options = ["--meshes", "meshes", "--labels", "labels.csv", "--label", "species"]
    whole = bench.paleoml("train", "shape", *options, "--out", "bundle", "--no-track", cwd=folder)
    bench.record(f"shape: {specimens} meshes of {VERTICES:,} vertices, files to report", whole)
    predicted = bench.paleoml("predict", "bundle", "new", "--out", "answers.csv", cwd=folder)
    bench.record("shape: identify 5 meshes", predicted)

    data = load(Inputs(meshes=folder / "meshes", labels=folder / "labels.csv", label="species"))
    comparison = features.compute(data, Features(), folder / ".paleoml/cache/shape")
    truth = np.unique(data.labelled["label"], return_inverse=True)[1]
    problem = Problem(comparison.distances, truth, np.arange(specimens))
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


def _rows(rows: range, ladders: list[Ladder]) -> dict[tuple[int, int], float]:
    return {(i, j): wasserstein(ladders[i], ladders[j])[0] for j in rows for i in range(j)}


def _distances(bench: Bench, diagrams: list[np.ndarray]) -> None:
    """One kernel's distances. The plain scripts are timed on a sample of pairs, on all cores."""
    ours: dict[tuple[int, int], float] = {}

    def all_pairs() -> None:
        ladders = parallel.run(Ladder.from_diagram, diagrams)
        shares = [range(start, len(diagrams), 8) for start in range(8)]
        for found in parallel.run(partial(_rows, ladders=ladders), shares):
            ours.update(found)

    timing = bench.call(all_pairs)
    pairs = list(combinations(range(len(diagrams)), 2))
    for name, solve, per_core in (("ot.emd2", _exact, 1), ("sliced Wasserstein", _sliced, 30)):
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


def _splits(bench: Bench, problem: Problem) -> None:
    distances, truth = problem.distances[: len(TOPOLOGICAL)], problem.truth
    trains = [train for train, _ in holdouts(truth)]
    shares = [trains[at :: parallel.job_count()] for at in range(min(parallel.job_count(), 50))]
    fit = partial(_fit_share, distances=distances, truth=truth)
    together = bench.call(lambda: parallel.run(fit, shares), repeats=2)
    _warm_up(0)
    in_turn = bench.call(
        lambda: [VariationalMKL().fit(block(distances, t, t), truth[t]) for t in trains]
    )
    bench.record("shape: 50 splits of tda-mkl, beside one after another", together, in_turn)


def _growth(bench: Bench, data, comparison: features.Comparison, problem: Problem) -> None:
    """Project the time from that of one mesh, one pair, and two splits of each size."""
    paths, signatures = data.paths[:3], [each.signature for each in comparison.specimens]
    with parallel.workers(1), parallel.single_threaded():
        checked = bench.call(lambda: [suite.summarise(path) for path in paths], repeats=2)
        described = bench.call(lambda: [features.describe(path, Features()) for path in paths])
        compared = bench.call(lambda: [compare(one, signatures[4:124]) for one in signatures[:4]])
        per_mesh, per_pair = (checked.seconds + described.seconds) / 3, compared.seconds / 480
        for count in (150, 500, 1500):
            settings = Settings(splits=2)
            work = partial(evaluate, _resized(problem, count), grid_cells(settings), settings)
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


def _resized(problem: Problem, count: int) -> Problem:
    """A problem of another size, to be timed: its distances are random."""
    points = np.random.default_rng(0).normal(size=(len(problem.distances), count, 5))
    distances = np.array([cdist(each, each) for each in points], dtype=np.float32)
    return Problem(distances, np.resize(problem.truth, count), np.arange(count))


if __name__ == "__main__":
    main(partial(run, specimens=int(sys.argv[1])) if sys.argv[1:] else run)
