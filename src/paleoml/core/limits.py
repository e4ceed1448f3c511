"""Sizes beyond which input is refused, each well above real use."""

from paleoml.errors import PaleomlError

TABLE_BYTES = 2_000_000_000
TABLE_COLUMNS = 50_000
VECTOR_BYTES = 200_000_000
MESH_BYTES = 2_000_000_000
MESH_VERTICES = 20_000_000
IMAGE_PIXELS = 1_000_000_000
TRAITS = 2_000
CLASSES = 1_000
ANSWER_ROWS = 20_000_000
GRID_CELLS = 10_000


def enforce(subject: str, size: int, limit: int, unit: str, remedy: str) -> None:
    """Refuse `subject` when its size is past the limit."""
    if size > limit:
        raise PaleomlError(f"{subject} has {size:,} {unit}; the limit is {limit:,}. {remedy}")
