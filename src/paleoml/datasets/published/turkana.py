"""Living African plant eaters and the fossils of the Turkana Basin, from Žliobaitė (2019)."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from paleoml.datasets.source import Reference, Source
from paleoml.io.values.names import parse_name

_ORDERS = ["Artiodactyla", "Perissodactyla", "Proboscidea", "Primates"]
_TRAITS = ["HYP", "LOP", "HOD", "AL", "OL", "SF", "OT", "CM"]
_FEWEST_SPECIMENS = 5
_MODELS = {
    "mean_habitat": "mean habitat",
    "mean_habitat_relatives": "mean habitat with relatives",
    "taxon_assemblage": "taxon assemblage",
    "taxon_assemblage_relatives": "taxon assemblage with relatives",
    "ecometric": "ecometric",
}
_TEST_R2 = {
    "east": (0.404, 0.266, 0.691, 0.483, 0.631),
    "south": (0.188, 0.063, 0.651, 0.447, 0.239),
    "diagonal": (0.274, 0.088, 0.219, 0.010, 0.121),
}

SOURCE = Source(
    name="turkana",
    credit=(
        "I. Žliobaitė, Concept drift over geological times, Data Mining and Knowledge Discovery "
        "(repository zliobaite/concept-drift-fossils). Ranges are the IUCN's, as compiled by "
        "Lawing et al. (2015), and climate is WorldClim 1."
    ),
    terms="MIT",
    references=[
        Reference(label=f"Test R², {split}: {label}", metric=f"r2_{split}_{key}", published=value)
        for split, values in _TEST_R2.items()
        for (key, label), value in zip(_MODELS.items(), values, strict=True)
    ],
)


def prepare(downloaded: Mapping[str, Path], folder: Path) -> None:
    """Write the modern sites, faunas and traits, and the paper's 113 fossil localities."""

    def read(path: str) -> pd.DataFrame:
        table = pd.read_csv(downloaded[path], sep="\t")
        return table.rename(columns=lambda name: name.removeprefix("FCT_").replace("HOR", "HOD"))

    names = {"SITE": "site", "lon_bio": "lon", "lat_bio": "lat", "NPP": "npp"}
    names |= {"Genus": "taxon", "Relative": "relative", "FAMILY": "family"}
    fossils = _fossils(
        read("data_fossils/data_fossil_occurence.csv"), read("data_fossils/data_fossil_teeth.csv")
    )
    living = read("data_present/data_nearest_relatives.csv").rename(columns=names)
    extinct = fossils[fossils["Genus"] != fossils["relative"]]
    tables = {
        "sites": read("data_present/data_present_climate.csv"),
        "occurrences": read("outputs_present/occurence_processed.csv").drop(columns="SITEcheck"),
        "traits": read("outputs_present/dental_traits.csv")[["Genus", "FAMILY", *_TRAITS]],
        "relatives": pd.concat([living, extinct])[["taxon", "relative"]].drop_duplicates(),
        "fossils": fossils[["site", "taxon", "abundance", "age", "member", "area"]],
        "fossil_traits": fossils[["taxon", *_TRAITS]].drop_duplicates(),
    }
    for name, table in tables.items():
        table.rename(columns=names).to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")


def _fossils(specimens: pd.DataFrame, teeth: pd.DataFrame) -> pd.DataFrame:
    """Select as the paper does: a genus counts once at a locality, as its first specimen.

    ``abundance`` keeps its number of specimens.
    """
    specimens = specimens[specimens["Order"].isin(_ORDERS)].dropna(subset="Genus")
    teeth = teeth[["TaxonString", "LivingGenus", *_TRAITS]].dropna(subset="LivingGenus")
    specimens = specimens.merge(teeth, on="TaxonString")
    specimens = specimens[
        specimens.groupby("ComLoc")["Genus"].transform("size") >= _FEWEST_SPECIMENS
    ]
    specimens["abundance"] = specimens.groupby(["ComLoc", "Genus"])["Genus"].transform("size")
    first = specimens.drop_duplicates(["ComLoc", "Genus"])
    written = first["Genus"] + " " + first["Species"].fillna("")
    names = written.map(lambda text: parse_name(text).name)
    # Where specimens of one name are scored in two ways, the second way gets a name of its own.
    scoring = first.groupby([names, *_TRAITS], dropna=False, sort=False).ngroup()
    variant = scoring.groupby(names).rank(method="dense").astype(int)
    return first.assign(
        relative=first["LivingGenus"],
        taxon=names.where(variant == 1, first["Genus"] + " sp. " + variant.astype("str")),
        # The authors' file has a dash in the wrong encoding.
        site=first["ComLoc"].str.replace("ﾖ", "–"),
        member=first["Member"].str.replace("ﾖ", "–"),
        age=first["MidMemberAge"],
        area=first["EastWest"].map({"E": "east", "W": "west"}),
    )
