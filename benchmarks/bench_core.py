"""Start-up, reading a table and logging a grid."""

import contextlib
import json
import sys

import numpy as np
from harness import Bench, Timing, main
from mlflow.entities import Metric, Param

from paleoml.tracking.records import Record
from paleoml.tracking.runs import log_cells
from paleoml.tracking.store import open_store

N_CELLS = 200


def run(bench: Bench) -> None:
    """Measure each."""
    start_up(bench)
    with contextlib.chdir(bench.folder):
        logging_a_grid(bench)


def start_up(bench: Bench) -> None:
    """Help and a mistake, beside importing pandas."""

    def best(*words: str) -> Timing:
        return bench.best_command(words, 5)

    pandas = best(sys.executable, "-c", "import pandas")
    bench.record("paleoml --help", best("paleoml", "--help"), pandas, "plain: import pandas")
    mistake = best("sh", "-c", "! paleoml train climate --sietes a.csv")
    bench.record("a mistyped option", mistake, pandas, "plain: import pandas")


def logging_a_grid(bench: Bench) -> None:
    """Cells like the distribution study's: 3 parameters, 11 measures, a score and 5 folds."""
    rng = np.random.default_rng(0)
    records = [
        Record(
            name=f"cell {cell}",
            tags={},
            parameters={name: json.dumps(cell) for name in ("alpha", "factors", "penalty")},
            metrics={f"measure_{n}": [rng.random()] for n in range(12)}
            | {"fold_score": list(rng.random(5))},
        )
        for cell in range(N_CELLS)
    ]
    with open_store() as store:
        experiment = store.experiment_id("distribution")
        client = store.client
        parent = client.create_run(experiment).info.run_id

        def in_batches() -> None:
            for record in records:
                tags = {"mlflow.parentRunId": parent}
                run_id = client.create_run(experiment, tags=tags, run_name=record.name).info.run_id
                parameters = [Param(name, text) for name, text in record.parameters.items()]
                metrics = [
                    Metric(name, value, 0, step)
                    for name, values in record.metrics.items()
                    for step, value in enumerate(values)
                ]
                client.log_batch(run_id, metrics, parameters)
                client.set_terminated(run_id)

        ours = bench.call(lambda: log_cells(store, experiment, parent, records))
        plain = bench.call(in_batches)
    bench.record(f"log a {N_CELLS}-cell grid", ours, plain, "plain: log_batch")


if __name__ == "__main__":
    main(run)
