"""Measure the distribution study against planted truths.

``python benchmarks/accuracy_distribution.py [OCCURRENCES]`` prints how often the bounds on
simulated ranges hold, and how often shuffled tables give an ``ok``. Given a worldwide table with
ages, such as an export of NOW, it also plants wrong records in it and counts those that are caught.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from paleoml.datasets.simulated import distribution as simulator
from paleoml.studies.distribution.config import Inputs, Settings
from paleoml.studies.distribution.inputs import data
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.ranges import plausible_ranges
from paleoml.studies.distribution.train import train

N_PLANTS = 20
QUICK_GRID = {"wmf": {"alpha": [5, 20], "factors": [5, 10], "regularization": 10}}


def trained(table, **settings):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        table.to_csv(path, index=False)
        return train(data.load(Inputs(occurrences=path)), Settings(**settings))


def bounds_that_hold():
    for waning in (False, True):
        for n_sites in (150, 400, 1500):
            held = []
            for seed in range(20):
                found, age, true = simulator.ranges(seed, n_sites, waning=waning)
                sites = Assemblages.of(found, ages=np.column_stack([age, age]))
                held.append((plausible_ranges(sites) - true) * [1, -1] >= 0)
            shares = np.vstack(held).mean(axis=0).round(3)
            print(f"Simulated ranges, {n_sites} sites, waning {waning}: bounds hold {shares}")


def shuffled_tables():
    with tempfile.TemporaryDirectory() as folder:
        simulator.write(Path(folder), n_sites=80)
        table = pd.read_csv(Path(folder, "occurrences.csv")).drop(columns="family")
    n_beaten = 0
    for seed in range(20):
        shuffled = table.assign(taxon=np.random.default_rng(seed).permutation(table["taxon"]))
        n_beaten += trained(shuffled, grid=QUICK_GRID, seed=seed).guessing.beaten
    print(f"Shuffled taxa: {n_beaten} of 20 seeds could give an ok")


def with_plants(found, seed):
    """Add records in the other hemisphere at the right age, and in their own at a wrong one."""
    rng, sites = np.random.default_rng(seed), data.assemblages_of(found)
    presence, ranges, age = sites.presence.toarray() > 0, sites.age_ranges(), sites.ages.mean(1)
    is_american = sites.lonlat[:, 0] < -30
    usable = np.isfinite(sites.lonlat[:, 0]) & (sites.richness >= 3)
    plants = []
    for taxon in rng.permutation(np.flatnonzero(sites.occupancy >= 5)):
        at_home = np.isin(is_american, is_american[presence[:, taxon]])
        oldest, youngest = ranges[taxon]
        kind, wrong = "place", ~at_home & (youngest < age) & (age < oldest)
        if len(plants) >= N_PLANTS:
            is_out = (sites.ages[:, 1] > oldest + 5) | (sites.ages[:, 0] < youngest - 5)
            kind, wrong = "age", at_home & is_out
        if (wrong & usable).any() and len(plants) < 2 * N_PLANTS:
            plants.append((rng.choice(np.flatnonzero(wrong & usable)), taxon, kind))
    records = pd.DataFrame([(*cell, "") for cell in zip(*sites.cells, strict=True)] + plants)
    table = found.sites.iloc[records[0]][["lon", "lat", "max_age", "min_age"]].reset_index()
    return table.assign(taxon=np.array(found.taxa)[records[1]], kind=records[2])


def planted_records(path):
    found = data.load(Inputs(occurrences=path)).occurrences
    for seed in range(5):
        table = with_plants(found, seed)
        result = trained(table.drop(columns="kind"), method="context", folds=3)
        ranked = result.tables["suspicious_records"].merge(table, "left", ["site", "taxon"])
        caught = ranked.groupby("kind")["suspicious"].sum()
        print(
            f"Seed {seed}: caught {caught['place']} of {N_PLANTS} wrong places and {caught['age']} "
            f"wrong ages; {(ranked['kind'][:50] != '').sum()} plants in the top 50; "
            f"{caught['']} of {len(ranked)} other records flagged"
        )


if __name__ == "__main__":
    bounds_that_hold()
    shuffled_tables()
    for name in sys.argv[1:]:
        planted_records(Path(name))
