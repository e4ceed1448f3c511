"""The distribution study's inputs and settings."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from paleoml.core.config import BaseInputs, BasePredictOptions, BaseSettings, Grid, Section
from paleoml.io.occurrences.options import ReadingOptions

EXAMPLE = "--occurrences now_export.csv"


class Inputs(BaseInputs, ReadingOptions):
    """The occurrence table, and the part of it to use."""

    occurrences: Path = Field(
        description="A NOW or Paleobiology Database export, Darwin Core, or a long or wide table."
    )
    sheet: str | None = Field(default=None, description="The sheet, if the table is a workbook.")
    rank: Literal["auto", "genus", "species", "family", "as-named"] = Field(
        default="auto", description="The rank of the taxa. Database exports default to genera."
    )
    ignore: list[str] = Field(default=[], description="A column of a wide table that is no taxon.")
    max_age_ma: float | None = Field(
        default=None, description="Leave out sites whose middle age is older than this."
    )
    min_age_ma: float | None = Field(
        default=None, description="Leave out sites whose middle age is younger than this."
    )
    west: float | None = Field(default=None, ge=-180, le=180, description="Westernmost longitude.")
    east: float | None = Field(default=None, ge=-180, le=180, description="Easternmost longitude.")
    south: float | None = Field(default=None, ge=-90, le=90, description="Southernmost latitude.")
    north: float | None = Field(default=None, ge=-90, le=90, description="Northernmost latitude.")
    country: list[str] = Field(default=[], description="Keep this country, as the file names it.")
    min_taxa_per_site: PositiveInt = Field(default=1, description="Leave out poorer sites.")
    min_sites_per_taxon: PositiveInt = Field(default=1, description="Leave out rarer taxa.")

    @model_validator(mode="after")
    def _check_bounds(self) -> "Inputs":
        for low, high in (("min_age_ma", "max_age_ma"), ("south", "north")):
            bounds = getattr(self, low), getattr(self, high)
            if None not in bounds and bounds[0] > bounds[1]:
                raise ValueError(f"{low} is above {high}. Swap them.")
        return self


class WmfGrid(Grid):
    """The cells of weighted matrix factorisation. The default is the paper's Table 2."""

    alpha: list[NonNegativeFloat] = Field(default=[5.0, 10.0, 20.0, 30.0])
    factors: list[PositiveInt] = Field(default=[5, 10, 15, 20])
    regularization: list[NonNegativeFloat] = Field(default=[5.0, 10.0, 15.0, 20.0])


class ItemGrid(Grid):
    """The cells of the item-to-item model."""

    regularization: list[PositiveFloat] = Field(default=[10.0, 40.0, 160.0])


class ContextGrid(Grid):
    """The cells of the model that knows ages and positions."""

    neighbours: list[PositiveInt] = Field(default=[100])


class Grids(Section):
    """The values to try for each method."""

    wmf: WmfGrid = WmfGrid()
    item_item: ItemGrid = ItemGrid()
    context: ContextGrid = ContextGrid()


class WmfCell(Section):
    """One setting of weighted matrix factorisation. The default is the paper's worked example."""

    alpha: NonNegativeFloat = 10.0
    factors: PositiveInt = 10
    regularization: PositiveFloat = 10.0


class Settings(BaseSettings):
    """How to train."""

    method: Literal["auto", "wmf", "context", "item-item", "commonest"] = Field(
        default="auto", description="The method to save."
    )
    grid: Grids = Grids()
    thin_grid: bool = Field(
        default=True, description="On a large table, try two wmf cells for the default grid."
    )
    iterations: PositiveInt = Field(default=10, le=1000, description="Sweeps of each wmf fit.")
    max_added_share: PositiveFloat = Field(
        default=0.2, description="Most additions to recommend, as a share of the occurrences."
    )
    ok_level: float = Field(
        default=0.95, ge=0.5, lt=1, description="The probability from which an answer is ok."
    )
    folds: int | None = Field(
        default=None, ge=3, le=10, description="Tenths to hide in turn. Larger tables need fewer."
    )
    abundance_model: WmfCell = Field(
        default=WmfCell(), description="The wmf behind abundances and companionship."
    )
    show_sites: list[str] = Field(default=[], description="Sites whose abundances to show.")
    show_taxa: list[str] = Field(default=[], description="Taxa whose map and time curve to draw.")
    show_cells: list[WmfCell] = Field(
        default=[], description="Cells of the wmf grid whose measures also go in metrics.json."
    )


class PredictOptions(BasePredictOptions, ReadingOptions):
    """How to read the new table, and how much to write."""

    site: list[str] = Field(default=[], description="Answer only for this site, by id or name.")
    taxon: list[str] = Field(default=[], description="Answer only for this taxon.")
    top: int | None = Field(
        default=None,
        ge=1,
        description="Write only each site's recorded taxa and this many of the others, the best.",
    )
    sheet: str | None = Field(default=None, description="The sheet, if the table is a workbook.")
    columns: dict[str, str] = Field(
        default={}, description="Your own name for any standard column, such as {site: Locality}."
    )
