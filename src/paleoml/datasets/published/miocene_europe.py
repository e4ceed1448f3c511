"""Large plant-eating mammals of Europe, from 17 to 8 million years ago."""

from pathlib import Path

import pandas as pd

from paleoml.datasets.source import Reference, Source

_MEASURES = {
    "mean_score": "mean score",
    "mae_all": "MAE all",
    "mae_taxa": "MAE animals",
    "mae_sites": "MAE sites",
    "auc_all": "AUC all",
}
_TABLE_2 = {
    (5, 10, 15): (0.138, 0.124, 7.865, 2.353, 0.996),
    (30, 20, 20): (0.182, 0.162, 19.85, 5.87, 1.0),
}
_TABLE_1 = {
    "Gomphotherium": 0.88,
    "Anchitherium": 1.02,
    "Prosantorhinus": 0.40,
    "Tethytragus": 0.65,
    "Micromeryx": 0.75,
    "Heteroprox": 0.66,
}

SOURCE = Source(
    name="miocene-europe",
    credit="Žliobaitė (2021), Recommender systems meet species distribution modelling; "
    "github.com/zliobaite/fossilrec. The occurrences are the NOW Community's.",
    terms="MIT; the occurrences are CC BY 4.0",
    references=[
        Reference(
            label=f"{label}, at alpha {alpha}, k {factors}, lambda {penalty}",
            metric=f"wmf_{alpha}_{factors}_{penalty}_{measure}",
            published=value,
        )
        for (alpha, factors, penalty), row in _TABLE_2.items()
        for (measure, label), value in zip(_MEASURES.items(), row, strict=True)
    ]
    + [
        Reference(
            label=f"Score of {genus} at Somosaguas Norte",
            metric=f"example_score_{genus.lower()}",
            published=value,
        )
        for genus, value in _TABLE_1.items()
    ],
)


def prepare(downloaded: dict[str, Path], folder: Path) -> None:
    """Write one long table of the genera and the indeterminate records, with their sites."""
    matrix = pd.read_csv(downloaded["3_data/data_occ.csv"], sep="\t")
    genera, sites, vague = (
        pd.read_csv(downloaded[f"4_outputs/{name}.csv"], sep="\t", na_values="\\N").rename(
            columns=str.lower
        )
        for name in ("gen_summary", "loc_summary", "data_gindet")
    )
    ranks = ["order", "family", "subfamily", "genus"]
    found = matrix.rename(columns={"LIDNUM": "lidnum"}).melt(
        "lidnum", genera["genus"].tolist(), "genus", "certainty"
    )
    found = found[found["certainty"] > 0].merge(genera[ranks], on="genus")
    records = pd.concat([found, vague[["lidnum", *ranks]]])[["lidnum", *ranks, "certainty"]]
    places = sites[["lidnum", "name", "country", "long", "lat", "max_age", "min_age"]]
    table = places.merge(records, on="lidnum").rename(columns={"lidnum": "site", "long": "lon"})
    table.to_csv(folder / "occurrences.csv", index=False)
