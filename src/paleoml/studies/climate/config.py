"""The inputs and settings of the climate study."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from paleoml.core.config import BaseInputs, BasePredictOptions, BaseSettings, Grid, Section
from paleoml.errors import suggestion
from paleoml.io.occurrences.options import ReadingOptions
from paleoml.studies.climate.inputs.regions import parse_area

EXAMPLE = "--sites sites.csv --occurrences modern.csv --traits traits.csv --target npp"
SUMMARIES = ("mean", "spread", "extremes", "combinations")

Published = Literal[
    "mean-habitat", "taxon-assemblage", "ecometric", "two-trait", "steady-traits", "fortelius-2016"
]
Method = Literal[
    "auto",
    Published,
    "weighted-averaging",
    "wa-pls",
    "modern-analogue",
    "kernel-ridge",
    "taxon-ridge",
    "taxon-forest",
    "trait-linear",
    "trait-kernel",
    "trait-pairs",
    "trait-forest",
]


def _checked_area(text: str) -> str:
    parse_area(text)
    return text


def _checked_summaries(text: str) -> str:
    parts = [part.strip().lower() for part in text.split("+")]
    for part in parts:
        if part not in SUMMARIES:
            raise ValueError(f"there is no summary {part!r}. {suggestion(part, SUMMARIES)}")
    return "+".join(parts)


Area = Annotated[str, AfterValidator(_checked_area)]
Summaries = Annotated[str, AfterValidator(_checked_summaries)]
Power = Annotated[float, Field(gt=0, le=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class Target(Section):
    """The quantity to estimate, and where its values come from."""

    target: str = Field(
        description="What to estimate: a column of the sites, a layer of the raster, or npp."
    )
    raster: Path | None = Field(
        default=None, description="Climate raster, or a folder of them, to sample at the sites."
    )
    units: str | None = Field(
        default=None, description="Units of the target, such as mm, C or C*10. A raster needs them."
    )
    temperature: str | None = Field(
        default=None, description="Column or layer of mean annual temperature, to compute npp from."
    )
    precipitation: str | None = Field(
        default=None,
        description="Column or layer of annual precipitation, to compute npp from.",
    )
    temperature_units: str | None = Field(
        default=None, description="Units of the temperature: C, C*10 or K. A raster needs them."
    )


class Inputs(ReadingOptions, Target, BaseInputs):
    """Modern sites with their climate and fauna, and what is known of the taxa."""

    sites: Path = Field(
        description="Table of modern sites: site, the target, and lon and lat if known."
    )
    occurrences: Path = Field(description="The taxa at the modern sites, long or wide.")
    traits: Path | None = Field(
        default=None, description="Table of taxon, then a column per trait."
    )
    relatives: Path | None = Field(
        default=None, description="Table of taxon and its living relative."
    )
    fossils: Path | None = Field(
        default=None,
        description="The taxa at fossil localities, with ages, for trends through time.",
    )
    fossil_traits: Path | None = Field(
        default=None, description="Traits of fossil taxa, where they are not in the traits table."
    )
    region: list[Area] = Field(
        default=[],
        description="Use only sites like 'lat >= -25 and lat <= 25'. Repeat it to add areas.",
    )
    rank: Literal["auto", "genus", "species", "as-named"] = Field(
        default="auto", description="The rank at which modern taxa are counted."
    )
    use_traits: list[str] = Field(
        default=[], description="A column to use as a trait; by default, all."
    )
    ignore: list[str] = Field(
        default=[], description="A column that is neither a trait nor a taxon."
    )
    sheet: str | None = Field(default=None, description="The sheet of the sites, in a workbook.")

    @model_validator(mode="after")
    def _check_companions(self) -> "Inputs":
        if (self.temperature is None) != (self.precipitation is None):
            raise ValueError("npp is computed from both temperature and precipitation: give both.")
        if self.temperature and self.target.lower() != "npp":
            raise ValueError("temperature and precipitation serve to compute the target npp.")
        if self.fossil_traits and not self.traits:
            raise ValueError("fossil_traits needs traits, those of the living taxa.")
        return self


class Split(Section):
    """A named test: each side is a list of areas, and a site in any of them belongs to it."""

    train: list[Area] = Field(min_length=1)
    test: list[Area] = Field(min_length=1)


class Fortelius(Section):
    """The two traits in the equation of Fortelius et al. (2016), and what it should give."""

    hypsodonty: str
    lophs: str
    gives: Literal["npp", "precipitation"]


class ComponentGrid(Grid):
    """Partial least squares; the paper uses four components."""

    components: list[PositiveInt] = Field(default=[4])


class AveragingGrid(Grid):
    """Weighted averaging."""

    tolerance: list[bool] = Field(default=[False, True])
    deshrink: list[Literal["inverse", "classical"]] = Field(default=["inverse", "classical"])
    power: list[Power] = Field(default=[1, 0.5])


class AveragingPLSGrid(Grid):
    """Weighted averaging partial least squares. A power of 0.5 takes square roots of shares."""

    components: list[PositiveInt] = Field(default=[1, 2, 3, 4])
    power: list[Power] = Field(default=[1, 0.5])


class KernelRidgeGrid(Grid):
    """Kernel ridge regression on powers of the shares."""

    power: list[Power] = Field(default=[0.5, 0.25])
    width: list[PositiveFloat] = Field(default=[3])
    penalty: list[PositiveFloat] = Field(default=[0.01, 0.1, 0.5])
    analogue_weight: list[Share] = Field(default=[0.3])


class RidgeGrid(Grid):
    """Ridge regression on the shares of the taxa."""

    penalty: list[PositiveFloat] = Field(default=[0.0001, 0.001, 0.01])


class PairGrid(RidgeGrid):
    """A learned function of the traits, averaged over the pairs of taxa in a community."""

    width: list[PositiveFloat] = Field(default=[0.6])


class AnalogueGrid(Grid):
    """The modern analogue technique."""

    analogues: list[PositiveInt] = Field(default=[3, 5, 10, 30])


class ForestGrid(Grid):
    """Extra trees on complete and on thinned lists."""

    trees: list[Annotated[int, Field(ge=1, le=2000)]] = Field(default=[80])
    complete_weight: list[Share] = Field(default=[0.25, 0.5, 0.75, 1])


class TraitForestGrid(ForestGrid):
    """The same, on summaries of a community's traits."""

    summaries: list[Summaries] = Field(default=["mean+spread+extremes", "mean+combinations"])


class TraitLinearGrid(Grid):
    """Partial least squares on standardised summaries."""

    summaries: list[Summaries] = Field(
        default=["mean", "mean+spread", "mean+extremes", "combinations"]
    )
    components: list[PositiveInt] = Field(default=[1, 2, 4])


class KernelGrid(Grid):
    """A learned function of the traits, averaged over the community."""

    width: list[PositiveFloat] = Field(default=[0.3, 0.6, 1.2])
    penalty: list[PositiveFloat] = Field(default=[0.001, 0.01, 0.1])


class Grids(Section):
    """The values to try for each method."""

    taxon_assemblage: ComponentGrid = ComponentGrid()
    ecometric: ComponentGrid = ComponentGrid()
    weighted_averaging: AveragingGrid = AveragingGrid()
    wa_pls: AveragingPLSGrid = AveragingPLSGrid()
    modern_analogue: AnalogueGrid = AnalogueGrid()
    kernel_ridge: KernelRidgeGrid = KernelRidgeGrid()
    taxon_ridge: RidgeGrid = RidgeGrid()
    taxon_forest: ForestGrid = ForestGrid()
    trait_linear: TraitLinearGrid = TraitLinearGrid()
    trait_kernel: KernelGrid = KernelGrid()
    trait_pairs: PairGrid = PairGrid()
    trait_forest: TraitForestGrid = TraitForestGrid()


class Settings(BaseSettings):
    """How to train."""

    method: Method = Field(default="auto", description="The method to save.")
    folds: int = Field(default=5, ge=3, le=20, description="Held-out regions, or random folds.")
    buffer_km: float | None = Field(
        default=None,
        ge=0,
        description="Margin around test sites. By default it suits the region's size.",
    )
    splits: dict[str, Split] = Field(
        default={}, description="Named tests, in place of the outer folds."
    )
    max_sites: int = Field(
        default=5000, ge=100, description="Tune and score on a sample of this many; fit on all."
    )
    few_taxa: PositiveInt = Field(
        default=10, description="Length of the short lists that are scored."
    )
    min_taxa: PositiveInt = Field(default=5, description="Flag localities with fewer usable taxa.")
    ecometric_traits: list[str] = Field(
        default=[], description="The ecometric model's; all by default."
    )
    two_traits: list[str] = Field(default=[], description="The traits of the two-trait model.")
    fortelius: Fortelius | None = None
    grid: Grids = Grids()


class PredictOptions(ReadingOptions, BasePredictOptions):
    """How to read fossil localities."""

    traits: Path | None = Field(
        default=None, description="Traits of taxa that training did not have."
    )
    relatives: Path | None = Field(
        default=None, description="Table of taxon and its living relative."
    )
    complete: bool = Field(
        default=False,
        description="The lists miss no taxon, as at modern sites. Fossil lists rarely do.",
    )
    columns: dict[str, str] = Field(
        default={}, description="Your own name for any standard column."
    )
    sheet: str | None = Field(
        default=None, description="The sheet of the occurrences, in a workbook."
    )
