"""Landmarks on the plastra of eight living species of emydid turtles."""

from pathlib import Path

import pandas as pd

from paleoml.datasets.source import Source

SOURCE = Source(
    name="turtle-shells",
    credit="Plastron landmarks of Smits et al., github.com/psmits/shape_identification.",
    terms="No terms stated",
    caveat="These are shells of living turtles, not fossils.",
)

_N_LANDMARKS = 13
# The authors' files are named by epithet alone.
_GENERA = {
    "blandingii": "Emydoidea",
    "coahuila": "Terrapene",
    "guttata": "Clemmys",
    "insculpta": "Glyptemys",
    "muhlenbergii": "Glyptemys",
    "orbicularis": "Emys",
    "ornata": "Terrapene",
    "picta": "Chrysemys",
}


def prepare(downloaded: dict[str, Path], folder: Path) -> None:
    """Write ``plastra.csv``, with a row per shell: its species, centroid size and landmarks."""
    columns = [f"{axis}{number}" for number in range(1, _N_LANDMARKS + 1) for axis in "XY"]
    tables = []
    for path, local in sorted(downloaded.items()):
        epithet = Path(path).name.split()[1]
        table = pd.read_csv(local, sep=r"\s+", names=[*columns, "centroid_size"])
        table.insert(0, "species", f"{_GENERA[epithet]} {epithet}")
        table.insert(0, "id", [f"{epithet}-{row + 1:03}" for row in table.index])
        tables.append(table)
    pd.concat(tables).to_csv(folder / "plastra.csv", index=False, lineterminator="\n")
