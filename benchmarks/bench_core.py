"""Start-up, reading a table and logging a grid."""

import contextlib
import json
import sys

import numpy as np
import pandas as pd
from harness import Bench, Timing, main

from paleoml.io.tables.reader import read_table
from paleoml.tracking.records import Record
from paleoml.tracking.runs import log_cells
from paleoml.tracking.store import open_store

N_CELLS = 200


def run(bench: Bench) -> None:
    """Measure each."""
    start_up(bench)
    reading(bench)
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


def reading(bench: Bench) -> None:
    """A clean table of measurements, which pandas can read without being told anything."""
    rng = np.random.default_rng(0)
    path = bench.folder / "table.csv"
    pd.DataFrame(rng.normal(20, 5, (100_000, 30)).round(2)).add_prefix("x").to_csv(path)

    def ours() -> None:
        table = read_table(path)
        for column in table.columns:
            table.numbers(column)

    plain = bench.call(lambda: pd.read_csv(path), 3)
    bench.record("read 100,000 x 30 numbers", bench.call(ours, 3), plain, "plain: read_csv")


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

        def call_per_value() -> None:
            for record in records:
                tags = {"mlflow.parentRunId": parent}
                run_id = client.create_run(experiment, tags=tags, run_name=record.name).info.run_id
                for name, text in record.parameters.items():
                    client.log_param(run_id, name, text)
                for name, values in record.metrics.items():
                    for step, value in enumerate(values):
                        client.log_metric(run_id, name, value, step=step)
                client.set_terminated(run_id)

        ours = bench.call(lambda: log_cells(store, experiment, parent, records))
        plain = bench.call(call_per_value)
    bench.record(f"log a {N_CELLS}-cell grid", ours, plain, "plain: a call per value")


if __name__ == "__main__":
    main(run)
