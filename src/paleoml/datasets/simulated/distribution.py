"""Simulated fossil lists, with known gaps and known misidentifications."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

_SYLLABLES = np.array(re.findall("...", "bracendilforgushyplammesnovpitryntorvexzalskachuorbeur"))
_OLDEST_MA, _YOUNGEST_MA = 18.0, 6.0
_TAXA_ALIVE_PER_SITE = 14
_N_FAMILIES = 8
_BLOCK_CELLS = 2_000_000


def write(
    folder: Path,
    seed: int = 0,
    scale: float = 1,
    n_sites: int | None = None,
    n_taxa: int | None = None,
) -> None:
    """Write ``occurrences.csv``, ``new_sites.csv`` and the planted ``truth.csv``.

    Each genus has an age range, a home region and a habitat. A site yields a share of the genera
    that lived there. ``truth.csv`` gives each of those its ``fate`` (``found``, ``missed`` or
    ``indeterminate``), and lists the ``misidentified`` records of genera from another age.
    """
    rng = np.random.default_rng(seed)
    n_sites, n_taxa = n_sites or round(120 * scale), n_taxa or round(70 * scale**0.5)
    n_new = max(n_sites // 20, 1)
    sites, taxa = _sites(rng, n_sites + n_new), _taxa(rng, n_taxa)
    truth = pd.concat(_fates(rng, sites, taxa), ignore_index=True)
    is_new = truth["site"] >= n_sites
    table = pd.concat(
        [
            sites.iloc[truth["site"]].reset_index(drop=True),
            taxa.iloc[truth["taxon"]].reset_index(drop=True)[["taxon", "family"]],
            truth["fate"],
        ],
        axis=1,
    )
    folder.mkdir(parents=True, exist_ok=True)
    table[["site", "taxon", "fate"]].to_csv(folder / "truth.csv", index=False)
    table["taxon"] = table["taxon"].mask(
        table["fate"] == "indeterminate", table["family"] + " indet."
    )
    columns = ["site", "taxon", "family", "max_age", "min_age", "lon", "lat"]
    for name, part in (("occurrences.csv", ~is_new), ("new_sites.csv", is_new)):
        table.loc[part & (table["fate"] != "missed"), columns].to_csv(folder / name, index=False)


def ranges(
    seed: int, n_sites: int, n_taxa: int = 150, *, waning: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Simulate finds of taxa with known ranges, where the number and richness of sites vary.

    Gives the sites-by-taxa finds, the sites' ages, and each found taxon's true oldest and youngest
    age. If `waning`, a taxon is commonest in the middle of its range and dwindles to its ends.
    """
    rng = np.random.default_rng(seed)
    shares = rng.lognormal(0, 1.2, 20)
    age = 2 * (rng.choice(20, n_sites, p=shares / shares.sum()) + rng.random(n_sites))
    effort = rng.lognormal(0, 0.7, n_sites) * (1 + 0.8 * np.sin(age / 3))
    middle, half = rng.uniform(6, 34, n_taxa), rng.uniform(1, 6, n_taxa)
    course = np.clip(1 - ((age[:, None] - middle) / half) ** 2, 0, 1)
    rate = effort[:, None] * rng.lognormal(-1.6, 0.8, n_taxa)
    rate *= 1.5 * course if waning else course > 0
    found = rng.random(rate.shape) < 1 - np.exp(-rate)
    seen = found.any(axis=0)
    return found[:, seen], age, np.column_stack([middle + half, middle - half])[seen]


def _sites(rng: np.random.Generator, count: int) -> pd.DataFrame:
    age = rng.uniform(_YOUNGEST_MA, _OLDEST_MA, count)
    return pd.DataFrame(
        {
            "site": [f"S{number + 1:04d}" for number in range(count)],
            "age": age,
            "max_age": (age + rng.uniform(0.1, 0.5, count)).round(2),
            "min_age": (age - rng.uniform(0.1, 0.5, count)).round(2),
            "lon": rng.uniform(-8, 40, count).round(3),
            "lat": rng.uniform(36, 52, count).round(3),
            "wetness": rng.normal(size=count),
            "yield": rng.uniform(0.45, 0.9, count),
        }
    )


def _taxa(rng: np.random.Generator, count: int) -> pd.DataFrame:
    digits = np.unravel_index(
        rng.choice(len(_SYLLABLES) ** 4, count + _N_FAMILIES, replace=False), [len(_SYLLABLES)] * 4
    )
    stems = ["".join(parts).capitalize() for parts in _SYLLABLES[np.array(digits).T]]
    return pd.DataFrame(
        {
            "taxon": [f"{stem}us" for stem in stems[_N_FAMILIES:]],
            "family": [f"{stems[at]}idae" for at in rng.integers(_N_FAMILIES, size=count)],
            "age": rng.uniform(_YOUNGEST_MA - 1, _OLDEST_MA + 1, count),
            "half_life": rng.uniform(1.5, 3.5, count),
            "lon": rng.uniform(-8, 40, count),
            "lat": rng.uniform(36, 52, count),
            "wetness": rng.normal(size=count),
            "commonness": rng.normal(scale=0.5, size=count),
        }
    )


def _fates(
    rng: np.random.Generator, sites: pd.DataFrame, taxa: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    """Give each site the living genera that suit it best, and decide what became of each."""
    step, n_alive = _BLOCK_CELLS // len(taxa) + 1, min(_TAXA_ALIVE_PER_SITE, len(taxa) // 3)
    for start in range(0, len(sites), step):
        some = sites.iloc[start : start + step]
        gap = {
            name: np.abs(some[name].to_numpy()[:, None] - taxa[name].to_numpy())
            for name in ("age", "lon", "lat", "wetness")
        }
        extinct_for = gap["age"] - taxa["half_life"].to_numpy()
        fit = taxa["commonness"].to_numpy() - np.hypot(gap["lon"], gap["lat"]) / 10 - gap["wetness"]
        fit = np.where(extinct_for < 0, fit + rng.normal(scale=0.4, size=fit.shape), -np.inf)
        columns = np.argpartition(-fit, n_alive, axis=1)[:, :n_alive].ravel()
        rows = np.repeat(np.arange(len(some)), n_alive)
        found = rng.random(len(rows)) < some["yield"].to_numpy()[rows]
        fate = np.where(
            found, np.where(rng.random(len(rows)) < 0.03, "indeterminate", "found"), "missed"
        )
        yield pd.DataFrame({"site": start + rows, "taxon": columns, "fate": fate})[
            np.isfinite(fit[rows, columns])
        ]
        wrong = np.flatnonzero(rng.random(len(some)) < 0.06)
        strays = ((extinct_for[wrong] > 2) * rng.random((len(wrong), len(taxa)))).argmax(axis=1)
        yield pd.DataFrame({"site": start + wrong, "taxon": strays, "fate": "misidentified"})[
            extinct_for[wrong, strays] > 2
        ]
