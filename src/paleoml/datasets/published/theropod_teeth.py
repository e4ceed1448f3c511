"""Measurements of theropod teeth, standing in for the paper's table of leaves."""

import shutil
from pathlib import Path

from paleoml.datasets.source import Source
from paleoml.io.tables.reader import read_table

SOURCE = Source(
    name="theropod-teeth",
    credit="Crown measurements compiled by Hendrickx et al., as shared by Marques et al. (2025).",
    terms="None stated",
    caveat=(
        "No public copy of the table of Zhang et al. was found, so their accuracies cannot be "
        "checked. These teeth stand in."
    ),
)

_WORKBOOK = "Crown measurement dataset Kem Kem theropods.xlsx"
_EXTRACT = "TaxaClassification/teeth_data_taxa_epoch1.csv"


def prepare(downloaded: dict[str, Path], folder: Path) -> None:
    """Write ``teeth.xlsx``, the workbook as its authors keep it, and two benchmark tables.

    ``36-classes.csv`` is the table of Marques et al. ``26-genera.csv`` has the workbook's
    measurements for the named taxa with ten or more teeth from three or more specimens.
    """
    shutil.copyfile(downloaded[_WORKBOOK], folder / "teeth.xlsx")
    shutil.copyfile(downloaded[_EXTRACT], folder / "36-classes.csv")
    teeth = read_table(folder / "teeth.xlsx", sheet="Data").cells.astype("str")
    specimens = teeth.groupby("Taxa (Genus)")["Specimen"]
    common = (specimens.transform("size") >= 10) & (specimens.transform("nunique") >= 3)
    named = ~teeth["Taxa (Genus)"].str.startswith("Unknown")
    measured = teeth.loc[:, "CBL":"(DDL/CH)*100"].drop(
        columns=["Transv. Undu.", "Interdent. sulci"]
    )
    table = teeth[["Taxa (Genus)", "Specimen"]].join(measured)[common & named]
    table.to_csv(folder / "26-genera.csv", index=False, lineterminator="\n")
