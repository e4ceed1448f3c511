"""Diatoms of European lakes and of a core from the Round Loch of Glenhead (Birks et al. 1990)."""

from collections.abc import Mapping
from pathlib import Path

from paleoml.datasets.published.analogue import CREDIT, references, write_transfer_set
from paleoml.datasets.source import Source

SOURCE = Source(
    name="swap-diatoms",
    credit=f"The Surface Waters Acidification Programme (H. J. B. Birks et al. 1990), {CREDIT}",
    terms="GPL-2",
    caveat="The lakes have no positions, so the folds are random.",
    references=references(weighted_averaging=0.3065, three_analogues=0.3387),
)


def prepare(downloaded: Mapping[str, Path], folder: Path) -> None:
    """Write the 167 lakes with their pH, and the core."""
    files = (downloaded[f"data/{name}.rda"] for name in ("swapdiat", "swappH", "rlgh"))
    write_transfer_set(*files, target="pH", folder=folder)
