"""Planktonic foraminifera of Atlantic core tops and of core V12-122 (Imbrie and Kipp 1971)."""

from collections.abc import Mapping
from pathlib import Path

from paleoml.datasets.published.analogue import CREDIT, references, write_transfer_set
from paleoml.datasets.source import Source

SOURCE = Source(
    name="imbrie-kipp",
    credit=f"J. Imbrie and N. G. Kipp (1971), {CREDIT}",
    terms="GPL-2",
    caveat="The core tops have no positions, so the folds are random.",
    references=references(weighted_averaging=2.218, three_analogues=1.713),
)


def prepare(downloaded: Mapping[str, Path], folder: Path) -> None:
    """Write the 61 core tops with their summer sea-surface temperature, and the core."""
    files = (downloaded[f"data/{name}.rda"] for name in ("ImbrieKipp", "SumSST", "V12.122"))
    write_transfer_set(*files, target="summer_sst", folder=folder)
