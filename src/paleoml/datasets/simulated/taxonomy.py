"""Simulated fossil leaves, in the form of the table of Zhang et al. (2024).

There are 13 macroscopic and 19 cuticular traits, half of them qualitative. The planted truth:
macroscopic traits differ between genera, and cuticular ones between species. The traits in
`NOISE` differ at random, and ``leaf width`` only repeats ``leaf length``. All names are invented.

With several rows a plant, each row is a leaf from one of the `POSITIONS` on the shoot. The
position scales each measurement, mostly alike in all species, and a plant's leaves share part of
their variation.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_MEASUREMENTS = {
    "leaf length": 90.0,
    "leaf lobe width": 2.5,
    "leaf lobe aspect": 40.0,
    "leaf cluster aspect": 2.0,
    "leaf angle": 40.0,
    "leaf lobes": 8.0,
    "leaf veins": 6.0,
    "leaf shoot length": 4.0,
    "cuticle upper cell area": 1200.0,
    "cuticle lower cell area": 900.0,
    "cuticle upper cell aspect": 3.0,
    "cuticle lower cell aspect": 2.5,
    "cuticle stoma area": 2500.0,
    "cuticle stoma aspect": 1.6,
    "cuticle thickness": 3.0,
}
_CELL_CHARACTERS = {
    "cell shape": ["rectangular", "polygonal", "spindle"],
    "wall": ["straight", "curved", "sinuous"],
    "ornament": ["None", "papillae", "ridges"],
    "arrangement": ["rows", "bands", "irregular"],
    "stoma shape": ["oval", "round", "oblong"],
    "hairs": ["absent", "present"],
}
_CHARACTERS = {
    "leaf shape": ["linear", "filiform", "cuneate"],
    "leaf apex": ["acute", "obtuse", "rounded"],
    "leaf venation": ["parallel", "forked", "faint"],
    "leaf scales": ["absent", "present"],
} | {
    f"cuticle {side} {name}": states
    for side in ("upper", "lower")
    for name, states in _CELL_CHARACTERS.items()
}
NOISE = ("leaf shoot length", "leaf scales", "cuticle thickness", "cuticle upper hairs")
POSITIONS = ("base", "middle", "apex")

_STEMS = ["alb", "brev", "crass", "dens", "fusc", "grac", "hirt", "lat", "magn", "nod", "parv"]
_ENDINGS = ["ifolia", "escens", "ulata", "oides", "inervis", "icaulis", "atum"]


def simulate(
    seed: int = 0,
    n_specimens: int = 80,
    n_genera: int = 4,
    n_species: int = 35,
    rows_per_plant: int = 1,
) -> pd.DataFrame:
    """A complete table. The taxa depend on the seed and on their numbers, not on `n_specimens`.

    With more than one row per plant, `n_specimens` counts plants, and the table gains the columns
    ``plant`` and ``position``.
    """
    taxa_rng, rng = np.random.default_rng([seed, 0]), np.random.default_rng([seed, n_specimens])
    genus_of = np.arange(n_species) * n_genera // n_species
    species = np.sort(np.arange(n_specimens) % n_species)
    table: dict[str, Any] = {
        "id": [f"SIM-{number:04}" for number in rng.permutation(n_specimens) + 1],
        "genus": np.array([_word(g, ["ophyllum", "opteris"]).title() for g in genus_of.tolist()])[
            species
        ],
        "species": np.array([_word(s, _ENDINGS) for s in range(n_species)])[species],
    }
    for name, size in _MEASUREMENTS.items():
        by_genus, by_species = (0.45, 0.08) if name.startswith("leaf") else (0.05, 0.3)
        logs = by_genus * taxa_rng.normal(size=n_genera)[genus_of]
        logs += by_species * taxa_rng.normal(size=n_species)
        values = size * np.exp(
            logs[species] * (name not in NOISE) + rng.normal(0, 0.15, n_specimens)
        )
        table[name] = values.round(0 if name in ("leaf lobes", "leaf veins") else 2)
    table["leaf width"] = (table["leaf length"] * rng.lognormal(-1, 0.03, n_specimens)).round(2)
    for name, states in _CHARACTERS.items():
        owner = genus_of if name.startswith("leaf") else np.arange(n_species)
        usual = taxa_rng.integers(len(states), size=n_species)[owner][species]
        varies = rng.random(n_specimens) < (1 if name in NOISE else 0.2)
        drawn = np.where(varies, rng.integers(len(states), size=n_specimens), usual)
        table[name] = np.array(states)[drawn]
    plants = pd.DataFrame(table)
    return (
        plants if rows_per_plant == 1 else _leaves(plants, species, rows_per_plant, taxa_rng, rng)
    )


def _leaves(
    plants: pd.DataFrame,
    species: np.ndarray,
    n_leaves: int,
    taxa_rng: np.random.Generator,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Give each plant several leaves, at positions drawn at random."""
    plant = np.arange(len(plants)).repeat(n_leaves)
    leaves = plants.iloc[plant].reset_index(drop=True)
    position = rng.integers(len(POSITIONS), size=len(leaves))
    for name in _MEASUREMENTS:
        shared = taxa_rng.normal(0, 0.4, len(POSITIONS))
        own = taxa_rng.normal(0, 0.1, (species.max() + 1, len(POSITIONS)))
        logs = shared[position] + own[species[plant], position] + rng.normal(0, 0.2, len(leaves))
        if name == "leaf length":
            leaves["leaf width"] = (leaves["leaf width"] * np.exp(logs)).round(2)
        leaves[name] = (leaves[name] * np.exp(logs)).round(2)
    leaves.insert(3, "plant", leaves["id"])
    leaves.insert(4, "position", np.array(POSITIONS)[position])
    return leaves.assign(id=leaves["id"] + "-" + (leaves.index % n_leaves + 1).astype("str"))


def write(
    folder: Path,
    seed: int = 0,
    scale: float = 1,
    n_genera: int = 4,
    n_species: int = 35,
    rows_per_plant: int = 1,
) -> None:
    """Write ``specimens.csv`` (80 plants times `scale`) and ``new-specimens.csv``, with gaps."""
    n_specimens, n_new = round(80 * scale), round(36 * scale)
    rng = np.random.default_rng([seed, 1])
    for name, size, gaps in (
        ("specimens", n_specimens, 0.04),
        ("new-specimens", n_new, 0.3),
    ):
        table = simulate(seed, size, n_genera, n_species, rows_per_plant)
        traits = table.loc[:, "leaf length":].astype("str")
        approximate = rng.random(len(table)) < 0.05
        traits.loc[approximate, "leaf length"] = "~" + traits["leaf length"][approximate]
        names = table.drop(columns=traits.columns)
        if name == "new-specimens":
            names = names.replace("^SIM", "NEW", regex=True)
        written = names.join(traits.mask(rng.random(traits.shape) < gaps, "?"))
        written.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")


def _word(number: int, endings: list[str]) -> str:
    """A different invented word for each number."""
    rest, stem = divmod(number, len(_STEMS))
    longer, ending = divmod(rest, len(endings))
    return _STEMS[stem] + (f"i{_word(longer, [''])}" if longer else "") + endings[ending]
