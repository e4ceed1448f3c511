"""What the data sets from the R package analogue have in common."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from paleoml.datasets.source import Reference

CREDIT = "as distributed with G. L. Simpson's R package analogue (gavinsimpson/analogue)."


def references(weighted_averaging: float, three_analogues: float) -> list[Reference]:
    """Set the leave-one-out errors of analogue 0.18 against ours."""
    figures = [
        ("weighted averaging", "rmsep_loo_wa", weighted_averaging),
        ("three analogues", "rmsep_loo_mat_3", three_analogues),
    ]
    return [
        Reference(label=f"Leave-one-out RMSEP: {label}", metric=metric, published=value)
        for label, metric, value in figures
    ]


def write_transfer_set(*files: Path, target: str, folder: Path) -> None:
    """Convert the modern percentages, their target, and a core whose row names are depths."""
    modern, values, core = map(_only_object, files)
    tables = {
        "sites": pd.DataFrame({target: np.asarray(values)}, modern.index).rename_axis("site"),
        "occurrences": modern.rename_axis("site"),
        "core": core.set_axis(core.index.astype(float)).rename_axis("depth (cm)"),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", lineterminator="\n")


def _only_object(path: Path) -> Any:
    import rdata

    (found,) = rdata.read_rda(path, default_encoding="utf-8").values()
    return found
