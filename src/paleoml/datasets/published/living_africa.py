"""Large plant-eating mammals that live in Africa today, by grid cell."""

from pathlib import Path

import pandas as pd

from paleoml.datasets.source import Source

SOURCE = Source(
    name="living-africa",
    credit="I. Žliobaitė, github.com/zliobaite/fossilrec.",
    terms="MIT",
    caveat="The cells have neither ages nor positions, and the paper gives no figures for them.",
)


def prepare(downloaded: dict[str, Path], folder: Path) -> None:
    """Write the wide table, with numbered cells and with spaces in the species' names."""
    table = pd.read_csv(downloaded["5_validation_present/data_occ_AF.csv"], sep="\t")
    table.columns = table.columns.str.replace(".", " ")
    table.index += 1
    table.to_csv(folder / "occurrences.csv", index_label="site")
