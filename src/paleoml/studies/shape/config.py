"""The shape study's inputs and settings."""

from pathlib import Path
from typing import Literal, get_args

from pydantic import Field, PositiveFloat

from paleoml.core.config import BaseInputs, BasePredictOptions, BaseSettings, Grid, Section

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


class Inputs(BaseInputs):
    """A folder of scans, and a table that says what each one is."""

    meshes: Path = Field(description="Folder of PLY, OBJ, STL, OFF or XYZ files.")
    labels: Path = Field(description="Table with a 'file' column and the label.")
    label: str = Field(description="The column to predict.")
    group: str | None = Field(
        default=None, description="Column of individuals or breeds, which splits keep together."
    )
    sheet: str | None = Field(default=None, description="The sheet, if the table is a workbook.")
    mixed_sizes: bool = Field(
        default=False, description="Accept sizes that differ as much as a change of unit would."
    )


class Features(Section):
    """How the persistence diagrams and their distances are computed."""

    points: int = Field(
        default=2500, ge=100, le=20_000, description="Evenly spaced points on each surface."
    )
    exact_distances: bool = Field(
        default=False, description="Compare whole diagrams, which takes many seconds a pair."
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


class Grids(Section):
    """A grid per method."""

    tda_mkl: TdaMklGrid = TdaMklGrid()
    shape_mkl: ShapeMklGrid = ShapeMklGrid()


class Settings(BaseSettings):
    """How to train and score."""

    method: Literal["auto", "tda-mkl", "shape-mkl", "average", "best-kernel", "size"] = Field(
        default="auto", description="The method to save."
    )
    grid: Grids = Grids()
    splits: int = Field(default=50, ge=2, le=1000, description="Random splits to score on.")
    test_share: float = Field(default=0.2, ge=0.05, le=0.33, description="Share held out in each.")
    kernels: list[Kernel] = Field(
        default=list(KERNELS),
        min_length=1,
        description="The kernels that shape-mkl, average and best-kernel may use.",
    )
    coverage: float = Field(
        default=0.9, gt=0.5, lt=1, description="How often the candidates should hold the truth."
    )
    false_alarm_rate: float = Field(
        default=0.05, gt=0, lt=0.5, description="How often a known class may be called unknown."
    )
    marked: list[str] = Field(
        default=[],
        description="Files to export with loops and voids coloured; by default, one per class.",
    )


class PredictOptions(BasePredictOptions):
    """Identification needs only the bundle and the new scans."""
