"""Reading a table of numbers, beside pandas, which is told nothing and checks nothing."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Bench, main

from paleoml.io.tables.reader import read_table


def run(bench: Bench) -> None:
    """Measurements to two decimals, as calipers give, and to full precision, as programs do."""
    values = np.random.default_rng(0).normal(20, 5, (100_000, 30))
    path = bench.folder / "table.csv"
    for name, numbers in {"numbers": values.round(2), "numbers of 17 digits": values}.items():
        pd.DataFrame(numbers).add_prefix("x").to_csv(path)
        plain = bench.call(partial(pd.read_csv, path), 10)
        ours = bench.call(partial(read_numbers, path), 10)
        bench.record(f"read 100,000 x 30 {name}", ours, plain, "plain: read_csv")


def read_numbers(path: Path) -> None:
    """Find the table, and read every column as checked numbers."""
    table = read_table(path)
    for column in table.columns:
        table.numbers(column)


if __name__ == "__main__":
    main(run)
