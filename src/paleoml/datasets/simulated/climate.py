"""Simulated mammal faunas on a productivity gradient, and fossils of a basin that dries out.

Planted: a taxon's preferred productivity follows from its crown height and lophs, with a whim of
its own; its mass and diet say nothing. The basin's productivity falls from 1,900 to 700 g/m²/yr
over 8 million years, and the west is 200 wetter than the east. The oldest faunas are extinct.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_OLDEST_MA = 8
_NICHE_WIDTH = 330


def write(
    folder: Path,
    seed: int = 0,
    scale: float = 1,
    n_sites: int = 300,
    n_taxa: int = 70,
    n_localities: int = 48,
) -> None:
    """Write the inputs, and each locality's true productivity in ``truth.csv``.

    `scale` multiplies the numbers of sites and of localities.
    """
    rng = np.random.default_rng(seed)
    sites = _sites(rng, round(n_sites * scale))
    taxa, optima = _taxa(rng, 2 * n_taxa)
    living, names = np.arange(n_taxa), taxa["taxon"].to_numpy()
    # With many taxa, each is rarer, so that lists stay about as long as real ones.
    commonness = 0.8 * min(1, 150 / n_taxa)
    rows, columns = _occupy(rng, sites["npp"].to_numpy(), optima[living], commonness)
    modern = pd.DataFrame({"site": sites["site"].to_numpy()[rows], "taxon": names[columns]})

    localities = _localities(rng, round(n_localities * scale))
    rows, columns = _occupy(rng, localities["npp"].to_numpy(), optima, commonness)
    # Each living taxon replaced an extinct one at some time in the last 6 million years.
    origins = rng.uniform(0, 6, n_taxa)
    has_arisen = localities["age"].to_numpy()[rows] < origins[columns % n_taxa]
    found = rng.random(len(rows)) < rng.uniform(0.35, 0.95, len(localities))[rows]
    kept = found & (has_arisen == (columns < n_taxa))
    fossils = localities.iloc[rows[kept]].drop(columns="npp").assign(taxon=names[columns[kept]])

    kin = np.abs(optima[n_taxa:, None] - optima[living] + rng.normal(0, 200, (n_taxa, 1)))
    relatives = pd.DataFrame({"taxon": names[n_taxa:], "relative": names[kin.argmin(axis=1)]})
    tables = {"sites": sites, "occurrences": modern, "traits": taxa, "fossils": fossils}
    tables |= {"relatives": relatives, "truth": localities[["site", "npp"]]}
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")


def _sites(rng: np.random.Generator, count: int) -> pd.DataFrame:
    lon, lat = rng.uniform(10, 40, count), rng.uniform(-15, 15, count)
    waves = np.sin(lon / 2.6) + np.cos(lat / 2.9 + lon / 9) + rng.normal(0, 0.25, count)
    rain = (850 * np.exp(0.6 * waves)).round()
    warmth = (26 - 0.25 * np.abs(lat) + rng.normal(0, 1, count)).round(1)
    # Lieth's (1975) model, written out so that the planted truth owes nothing to the study's code.
    by_warmth = 3000 / (1 + np.exp(1.315 - 0.119 * warmth))
    by_rain = 3000 * (1 - np.exp(-0.000664 * rain))
    return pd.DataFrame(
        {
            "site": [f"S{number}" for number in range(1, count + 1)],
            "lon": lon.round(3),
            "lat": lat.round(3),
            "temperature": warmth,
            "precipitation": rain,
            "npp": np.minimum(by_warmth, by_rain).round(),
        }
    )


def _taxa(rng: np.random.Generator, count: int) -> tuple[pd.DataFrame, NDArray]:
    crown, lophs = rng.integers(1, 4, count), rng.integers(0, 3, count)
    syllables = np.array([first + second for first in "bdgklmnprt" for second in "aeiou"])
    codes = rng.choice(len(syllables) ** 3, count, replace=False)
    stems = syllables[np.column_stack(np.unravel_index(codes, (len(syllables),) * 3))]
    taxa = pd.DataFrame(
        {
            "taxon": [f"Simu{''.join(stem)}" for stem in stems],
            "crown_height": crown,
            "lophs": lophs,
            "mass_kg": np.exp(rng.normal(4, 1.3, count)).round(1),
            "diet": rng.choice(["leaves", "fruit"], count),
        }
    )
    return taxa, 3100 - 700 * crown - 300 * lophs + rng.normal(0, 150, count)


def _localities(rng: np.random.Generator, count: int) -> pd.DataFrame:
    member = np.arange(count) * 8 // max(count, 1)
    age, west = _OLDEST_MA - 0.5 - member, np.arange(count) % 2
    npp = 600 + 1200 * age / _OLDEST_MA + 200 * west + rng.normal(0, 60, count)
    return pd.DataFrame(
        {
            "site": [f"L{number}" for number in range(1, count + 1)],
            "age": age,
            "member": [f"Member {number + 1}" for number in member],
            "area": np.where(west, "west", "east"),
            "npp": npp.round(),
        }
    )


def _occupy(
    rng: np.random.Generator, npp: NDArray, optima: NDArray, commonness: float
) -> tuple[NDArray, ...]:
    """Give the site and the taxon of each occurrence, by site."""
    chances = (commonness * np.exp(-0.5 * ((npp - best) / _NICHE_WIDTH) ** 2) for best in optima)
    return np.column_stack([rng.random(len(npp)) < chance for chance in chances]).nonzero()
