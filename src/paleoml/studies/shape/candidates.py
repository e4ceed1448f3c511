"""The models that training compares: every grid cell of every method."""

from dataclasses import dataclass
from typing import Any

from paleoml.studies.shape.config import KERNELS, TOPOLOGICAL, Settings
from paleoml.studies.shape.methods.evidence import EvidenceMKL
from paleoml.studies.shape.methods.variational import VariationalMKL

PUBLISHED = "tda-mkl"
BASELINES = ("size", "best-kernel", "average")
METHODS = ("shape-mkl", PUBLISHED, *BASELINES)
#: What ``auto`` chooses from. One kernel alone is left out: it can win by luck on a few
#: specimens, and ``shape-mkl`` can put all its weight on one when the data support that.
AUTOMATIC = ("shape-mkl", PUBLISHED, "average")


@dataclass(frozen=True)
class Cell:
    """A method with one value for each of its parameters, and the unfitted model."""

    method: str
    parameters: dict[str, Any]
    model: EvidenceMKL | VariationalMKL


def grid_cells(settings: Settings) -> list[Cell]:
    """Every cell, in the order in which ties are settled."""
    allowed = sorted({KERNELS.index(name) for name in settings.kernels})
    shared = settings.grid.shape_mkl.cells()
    topological = list(range(len(TOPOLOGICAL)))
    return [
        *(Cell("shape-mkl", cell, EvidenceMKL(allowed, **cell)) for cell in shared),
        *(
            Cell(PUBLISHED, cell, VariationalMKL(topological, seed=settings.seed, **cell))
            for cell in settings.grid.tda_mkl.cells()
        ),
        *(
            Cell("average", cell, EvidenceMKL(allowed, learn_weights=False, **cell))
            for cell in shared
        ),
        *(Cell("size", cell, EvidenceMKL([KERNELS.index("size")], **cell)) for cell in shared),
        *(
            Cell("best-kernel", {"kernel": KERNELS[at], **cell}, EvidenceMKL([at], **cell))
            for at in allowed
            for cell in shared
        ),
    ]


def cells_of(method: str, cells: list[Cell], settings: Settings) -> list[int]:
    """The positions of the cells that a method, or ``auto``, chooses from."""
    methods = set(AUTOMATIC) if method == "auto" else {method}
    if method == "auto" and not set(TOPOLOGICAL) <= set(settings.kernels):
        methods.remove(PUBLISHED)
    return [at for at, cell in enumerate(cells) if cell.method in methods]
