"""Living plant eaters of North America: an outside test for a model trained on Africa."""

from collections.abc import Mapping
from pathlib import Path
from zipfile import ZipFile

import pandas as pd

from paleoml.datasets.source import Source

_TRAITS = ["HYP", "LOP", "HOD", "AL", "OL", "SF", "OT", "CM"]
_CLIMATE = "xps/biotraits_IUCN_all_nbspc3+_i.01o.6_org_rounded3_selected.siren"
# The fewest that any of the African cells has.
_FEWEST_GENERA = 3

SOURCE = Source(
    name="north-america",
    credit=(
        "I. Žliobaitė and colleagues (repository "
        "zliobaite/teeth-redescription). Ranges are the IUCN's, and climate is WorldClim's."
    ),
    terms="MIT",
    caveat="No genus is shared with Africa, and cold limits productivity over much of the area.",
)


def prepare(downloaded: Mapping[str, Path], folder: Path) -> None:
    """Write the cells with three or more genera, their productivity, and the species' traits."""
    found = pd.read_csv(downloaded["raw_data/occurence_IUCN_NA.csv"], index_col="SITE")
    genera = found.T.groupby(found.columns.str.split().str[0]).max().sum()
    with ZipFile(downloaded[_CLIMATE]) as archive, archive.open("data_RHS.csv") as file:
        # The second row says which columns the authors' program used.
        climate = pd.read_csv(file, skiprows=[1], index_col="id")
    climate = climate.rename(columns=lambda name: name.split(":")[0])
    cells = found.index[genera >= _FEWEST_GENERA].intersection(climate.index)
    sites = climate.loc[cells, ["long", "lat", "bio1", "bio12"]].rename(columns={"long": "lon"})
    # Equation 1 of Žliobaitė (2019), which gave the African cells their productivity.
    by_warmth = sites.eval("3000 / (1 + exp(1.315 - 0.119 * bio1))")
    sites["npp"] = by_warmth.clip(upper=sites.eval("3000 * (1 - exp(-0.000664 * bio12))")).round()
    teeth = pd.read_csv(downloaded["raw_data/data_dental_master.csv"], sep="\t", index_col="TAXON")
    teeth = teeth.rename(columns=lambda name: name.removeprefix("FCT_"))
    tables = {
        "sites": sites.rename_axis("site"),
        "occurrences": found.loc[cells].rename_axis("site"),
        "traits": teeth.loc[found.columns, _TRAITS].rename_axis("taxon"),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", lineterminator="\n")
