"""Measurements of theropod teeth, standing in for the paper's table of leaves."""

import shutil
from pathlib import Path

from paleoml.datasets.source import Source

SOURCE = Source(
    name="theropod-teeth",
    credit="Crown measurements compiled by Hendrickx et al., as shared by Marques et al. (2025).",
    terms="None stated",
    caveat=(
        "No public copy of the table of Zhang et al. was found, so their accuracies cannot be "
        "checked. These teeth stand in."
    ),
)

WORKBOOK = "Crown measurement dataset Kem Kem theropods.xlsx"


def prepare(downloaded: dict[str, Path], folder: Path) -> None:
    """Write ``teeth.xlsx``, the workbook as its authors keep it."""
    shutil.copyfile(downloaded[WORKBOOK], folder / "teeth.xlsx")
