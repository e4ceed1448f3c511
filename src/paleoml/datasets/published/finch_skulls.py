"""Skulls of Darwin's finches and their relatives, standing in for the paper's astragali."""

import shutil
from pathlib import Path

import pandas as pd

from paleoml.datasets.source import Source

SOURCE = Source(
    name="finch-skulls",
    credit=(
        "Skull meshes of Lau and Choi (2025), github.com/garyptchoi/skull-morphology. The genus "
        "labels are model-labelled, from the authors' file names."
    ),
    terms="Apache-2.0",
    caveat=(
        "No public copy of the 150 astragali of Vuillien et al. was found, so their accuracy of "
        "81.1% cannot be checked. These 68 skulls stand in."
    ),
)

# Only the four genera with more than ten skulls are pinned, less C.PallidusD and C.ParvulusD,
# which repeat C.PallidusC and C.ParvulusC. An initial can stand for more than one genus.
_GENERA = {
    "C.P": "Camarhynchus",
    "G.": "Geospiza",
    "L.noctis": "Loxigilla",
    "L.portoricensis": "Loxigilla",
    "L.violacea": "Loxigilla",
    "T.": "Tiaris",
}


def prepare(downloaded: dict[str, Path], folder: Path) -> None:
    """Write ``meshes/`` and ``labels.csv``, with each skull's genus and species."""
    (folder / "meshes").mkdir()
    rows = []
    for path, local in sorted(downloaded.items()):
        name = Path(path).name
        [genus] = [genus for start, genus in _GENERA.items() if name.startswith(start)]
        shutil.copyfile(local, folder / "meshes" / name)
        # Between the genus's initial and the specimen's letter stands the epithet.
        rows.append((name, genus, f"{genus} {name.split('.')[1][:-1].lower()}"))
    labels = pd.DataFrame(rows, columns=["file", "genus", "species"])
    labels.to_csv(folder / "labels.csv", index=False, lineterminator="\n")
