"""Run the benchmarks that are named, or all, and write ``reports/benchmarks.csv``."""

import sys
from importlib import import_module
from pathlib import Path

import pandas as pd
from harness import main

HERE = Path(__file__).resolve().parent

if __name__ == "__main__":
    names = sys.argv[1:] or [path.stem[6:] for path in sorted(HERE.glob("bench_*.py"))]
    rows = [row for name in names for row in main(import_module(f"bench_{name}").run).rows]
    out = HERE.parent / "reports/benchmarks.csv"
    out.parent.mkdir(exist_ok=True)
    pd.DataFrame(rows).to_csv(out, index=False)
    print(f"Wrote {out}")
