"""The taxonomy study's inputs and settings."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from paleoml.core.config import BaseInputs, BasePredictOptions, Grid, NamingSettings, Section

EXAMPLE = "--specimens leaves.xlsx --label genus --label species --group slab"

PUBLISHED = ("lr", "knn", "nb", "cart", "svm")

Share = Annotated[float, Field(gt=0, le=1)]


class Inputs(BaseInputs):
    """A table with a row per specimen, and what its columns are."""

    specimens: Path = Field(
        description="A table with a row per specimen, or a NEXUS or TNT matrix."
    )
    label: list[str] = Field(default=[], description="Column of names; repeat for each rank.")
    id: str | None = Field(default=None, description="Column that names each specimen.")
    group: str | None = Field(
        default=None, description="Column shared by rows from one individual, jaw or slab."
    )
    within: list[str] = Field(
        default=[],
        description="Column of context, such as tooth position, element or growth stage; "
        "repeatable. Like is then compared with like.",
    )
    ignore: list[str] = Field(default=[], description="Column that is not a trait; repeatable.")
    keep: list[str] = Field(
        default=[], description="Column to use although it seems to give the answer away."
    )
    sheet: str | None = Field(default=None, description="The workbook's sheet.")
    types: dict[str, Literal["quantitative", "qualitative", "ordered"]] = Field(
        default={}, description="The type of any trait that is inferred wrongly."
    )
    trait_groups: dict[str, list[str]] = Field(
        default={}, description="Named sets of traits to try alone, such as {macro: [leaf*]}."
    )


class LogisticGrid(Grid):
    """Logistic regression: `c` is the inverse of the penalty."""

    c: list[PositiveFloat] = Field(default=[1.0, 10.0])


class NeighboursGrid(Grid):
    """Nearest neighbours."""

    neighbours: list[PositiveInt] = Field(default=[1, 3, 5])


class BayesGrid(Grid):
    """Gaussian naive Bayes: `smoothing` is the share of the largest variance added to each."""

    smoothing: list[PositiveFloat] = Field(default=[0.001, 0.1])


class TreeGrid(Grid):
    """A classification tree: a `max_depth` of null sets no limit."""

    max_depth: list[PositiveInt | None] = Field(default=[None])
    min_leaf: list[PositiveInt] = Field(default=[1, 2])


class SupportVectorGrid(Grid):
    """A radial support vector machine: `gamma` multiplies scikit-learn's ``scale``."""

    c: list[PositiveFloat] = Field(default=[1.0, 10.0])
    gamma: list[PositiveFloat] = Field(default=[1.0])


class DiscriminantGrid(Grid):
    """Linear discriminants: `shrinkage` adds to the ridge that the sample's size calls for."""

    shrinkage: list[NonNegativeFloat] = Field(default=[0.0, 0.3])


class ExtraTreesGrid(Grid):
    """Extremely randomised trees."""

    trees: list[Annotated[int, Field(ge=1, le=5000)]] = Field(default=[100])


class KernelGrid(Grid):
    """Kernel ridge: similarity is ``exp(-gamma * distance / median distance)``."""

    gamma: list[PositiveFloat] = Field(default=[1.0])
    ridge: list[PositiveFloat] = Field(default=[0.05])


class Grids(Section):
    """The values to try for each method. The ensemble joins the first cells of the last three."""

    lr: LogisticGrid = LogisticGrid()
    knn: NeighboursGrid = NeighboursGrid()
    nb: BayesGrid = BayesGrid()
    cart: TreeGrid = TreeGrid()
    svm: SupportVectorGrid = SupportVectorGrid()
    lda: DiscriminantGrid = DiscriminantGrid()
    extra_trees: ExtraTreesGrid = ExtraTreesGrid()
    kernel: KernelGrid = KernelGrid()


class Selection(Section):
    """The paper's choice of key traits. With both limits at 1, every trait is kept."""

    max_correlation: Share = 0.7
    cumulative_importance: Share = 0.7
    trees: int = Field(default=100, ge=1, le=5000)


class Clustering(Section):
    """The phenograms. By default they are cut into as many groups as there are genera."""

    units: Literal["taxa", "specimens"] = "taxa"
    cut_distance: PositiveFloat | None = Field(default=None, description="For Ward's tree.")
    n_groups: PositiveInt | None = None
    bootstraps: int = Field(default=100, ge=1, le=10_000)

    @model_validator(mode="after")
    def _one_cut(self) -> "Clustering":
        if self.cut_distance and self.n_groups:
            raise ValueError("give cut_distance or n_groups, not both.")
        return self


class Settings(NamingSettings):
    """How to train."""

    method: Literal[
        "auto", "lr", "knn", "nb", "cart", "svm", "lda", "extra-trees", "kernel", "ensemble"
    ] = Field(default="auto", description="The method to save.")
    grid: Grids = Grids()
    selection: Selection = Selection()
    clustering: Clustering = Clustering()
    folds: int = Field(default=5, ge=3, le=20)
    repeats: int = Field(default=2, ge=1, le=100)
    search_specimens: int = Field(
        default=3000, ge=100, le=20_000, description="Larger tables are scored on a sample."
    )


class PredictOptions(BasePredictOptions):
    """How to read the table of new specimens, and what to write."""

    id: str | None = Field(default=None, description="Column that names each specimen.")
    sheet: str | None = Field(default=None, description="The workbook's sheet.")
    group: str | None = Field(
        default=None, description="Column shared by an individual's rows, which get one answer."
    )
    probabilities: bool = Field(default=False, description="Add a column for every class.")
