"""Leaf epidermis characters of living Guadua bamboos, standing in for the paper's cuticles."""

import shutil
from pathlib import Path

from paleoml.datasets.source import Source

SOURCE = Source(
    name="bamboo-epidermis",
    credit="Epidermal characters scored by McMurchie et al., github.com/ekmcmurchie/guadua_leaf.",
    terms="CC BY 4.0",
    caveat=(
        "No public copy of the table of Zhang et al. was found, so their accuracies cannot be "
        "checked. These living bamboos stand in."
    ),
)


def prepare(downloaded: dict[str, Path], folder: Path) -> None:
    """Write ``leaves.xlsx``, the workbook as its authors keep it."""
    shutil.copyfile(downloaded["data/raw/guadua_leaf_raw_3.xlsx"], folder / "leaves.xlsx")
