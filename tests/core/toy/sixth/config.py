from pathlib import Path

from paleoml.core.config import BaseInputs, BasePredictOptions, BaseSettings, Grid, Section

EXAMPLE = "--teeth teeth.csv"


class Inputs(BaseInputs):
    teeth: Path


class RidgeGrid(Grid):
    alpha: list[float] = [0.1, 1000.0]  # noqa: RUF012


class Grids(Section):
    ridge: RidgeGrid = RidgeGrid()


class Settings(BaseSettings):
    grid: Grids = Grids()


class PredictOptions(BasePredictOptions):
    pass
