"""The shape study's inputs and settings."""

from pathlib import Path
from typing import Literal, get_args

from pydantic import Field, PositiveFloat, model_validator

from paleoml.core.config import BaseInputs, BasePredictOptions, Grid, NamingSettings, Section

EXAMPLE = "--meshes scans --labels labels.csv --label species"

Kernel = Literal[
    "loops",
    "loops_normalised",
    "voids",
    "voids_normalised",
    "size",
    "proportions",
    "spans",
    "spectrum",
    "surface",
    "relief",
    "outline",
]
#: The order of the first axis of every array of distances. Saved models rely on it.
KERNELS: tuple[Kernel, ...] = get_args(Kernel)
TOPOLOGICAL = KERNELS[:4]
#: By kind of input: the published method, then the baselines and the other methods.
MESH_METHODS = ("tda-mkl", "size", "best-kernel", "average", "shape-mkl")
LANDMARK_METHODS = ("procrustes-lda", "procrustes-blend")
SIZED_KERNELS = ("size", "loops", "voids")


class Inputs(BaseInputs):
    """Scans or landmarks, and what each specimen is."""

    meshes: Path | None = Field(
        default=None, description="Folder of PLY, OBJ, STL, OFF or XYZ files."
    )
    landmarks: Path | None = Field(
        default=None,
        description="TPS, NTS, Morphologika or Slicer file, a folder of them, or a table.",
    )
    labels: Path | None = Field(
        default=None, description="Table with a 'file' or 'id' column and the label."
    )
    label: str = Field(description="The column to predict.")
    group: str | None = Field(
        default=None, description="Column of individuals or breeds, which splits keep together."
    )
    sheet: str | None = Field(default=None, description="The sheet, if the table is a workbook.")
    mixed_sizes: bool = Field(
        default=False, description="Accept sizes that differ as much as a change of unit would."
    )
    curve: list[str] = Field(
        default=[], description="Landmarks along a curve, such as 1,5-12,2. The inner ones slide."
    )
    surface: str | None = Field(
        default=None, description="Landmarks that slide on a surface, such as 20-198."
    )

    @model_validator(mode="after")
    def _has_one_kind(self) -> "Inputs":
        if (self.meshes is None) == (self.landmarks is None):
            raise ValueError("give either --meshes or --landmarks.")
        if self.meshes and (self.curve or self.surface):
            raise ValueError("--curve and --surface are for --landmarks.")
        return self


class Features(Section):
    """What is computed from meshes. Landmarks need none of it."""

    points: int = Field(
        default=1500, ge=100, le=20_000, description="Evenly spaced points on each surface."
    )
    exact_distances: bool = Field(
        default=False, description="Compare whole diagrams, which takes many seconds a pair."
    )
    fragments: int = Field(
        default=300, ge=0, le=20_000, description="Simulated breaks that calibrate the status."
    )


class TdaMklGrid(Grid):
    """The values to try for ``tda-mkl``."""

    penalty: list[PositiveFloat] = Field(
        default=[0.001, 0.01, 0.1], description="Ridge penalty on the coefficients."
    )


class ShapeMklGrid(Grid):
    """The values to try for ``shape-mkl``, and for the baselines, which share its classifier."""

    width: list[PositiveFloat] = Field(
        default=[1, 4], description="Kernel width, in standard deviations of the distances."
    )
    noise: list[PositiveFloat] = Field(
        default=[0.02], description="Variance of the labels' noise, relative to the kernel's."
    )


class ProcrustesBlendGrid(Grid):
    """The values to try for ``procrustes-blend``. The first stands unless clearly beaten."""

    shrinkage: list[PositiveFloat] = Field(
        default=[0.1, 1], description="Of the covariance, in imagined specimens."
    )
    width: list[PositiveFloat] = Field(
        default=[1], description="Kernel width, in median squared Mahalanobis distances."
    )


class Grids(Section):
    """A grid per method."""

    tda_mkl: TdaMklGrid = TdaMklGrid()
    shape_mkl: ShapeMklGrid = ShapeMklGrid()
    procrustes_blend: ProcrustesBlendGrid = ProcrustesBlendGrid()


class Settings(NamingSettings):
    """How to train and score."""

    method: Literal[
        "auto",
        "tda-mkl",
        "shape-mkl",
        "average",
        "best-kernel",
        "size",
        "procrustes-lda",
        "procrustes-blend",
    ] = Field(default="auto", description="The method to save.")
    grid: Grids = Grids()
    splits: int | None = Field(
        default=None,
        ge=2,
        le=1000,
        description="Random splits to score on: 50, or fewer for a large set.",
    )
    test_share: float = Field(default=0.2, ge=0.05, le=0.33, description="Share held out in each.")
    kernels: list[Kernel] = Field(
        default=list(KERNELS),
        min_length=1,
        description="The kernels that shape-mkl, average and best-kernel may use.",
    )
    use_size: bool = Field(default=True, description="False compares shape alone.")
    marked: list[str] = Field(
        default=[],
        description="Files to export with loops and voids coloured; by default, one per class.",
    )

    @property
    def allowed_kernels(self) -> list[Kernel]:
        """`kernels`, less those that see size if it is not to be used."""
        return [name for name in self.kernels if self.use_size or name not in SIZED_KERNELS]


class PredictOptions(BasePredictOptions):
    """How to read new specimens, and what to write beside the answers."""

    group: str | None = Field(
        default=None, description="Column of individuals, each of which gets one answer."
    )
    labels: Path | None = Field(
        default=None, description="Table with a 'file' or 'id' column and the --group column."
    )
    sheet: str | None = Field(default=None, description="The sheet, if the table is a workbook.")
    why: str | None = Field(
        default=None,
        description="Folder for a figure of each answer, and a coloured copy of each scan.",
    )
