"""The methods that are tried, the cells of their grids, and the estimator of each cell."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, get_args

from paleoml.errors import PaleomlError
from paleoml.modelling.cells import Cell, grid_cells
from paleoml.studies.climate import estimators
from paleoml.studies.climate.config import Published, Settings
from paleoml.studies.climate.inputs.modern import Modern
from paleoml.studies.climate.inputs.taxon_tables import trait_positions
from paleoml.studies.climate.methods.regressor import CommunityRegressor, TraitRegressor

PUBLISHED = get_args(Published)
CLASSICAL = ("weighted-averaging", "wa-pls", "modern-analogue")
FORESTS = ("taxon-forest", "trait-forest")
# Inner fits grow a quarter of the trees. Their errors are a little larger, so intervals still hold.
_FEWEST_INNER_TREES = 10

_ESTIMATORS: dict[str, type[CommunityRegressor]] = {
    "mean-habitat": estimators.WeightedAveraging,
    "taxon-assemblage": estimators.TaxonAssemblage,
    "weighted-averaging": estimators.WeightedAveraging,
    "wa-pls": estimators.WeightedAveragingPLS,
    "modern-analogue": estimators.ModernAnalogue,
    "kernel-ridge": estimators.AssemblageKernelRidge,
    "taxon-ridge": estimators.TaxonRidge,
    "taxon-forest": estimators.TaxonForest,
    "ecometric": estimators.Ecometric,
    "two-trait": estimators.Ecometric,
    "steady-traits": estimators.Ecometric,
    "fortelius-2016": estimators.Fortelius2016,
    "trait-linear": estimators.TraitLinear,
    "trait-kernel": estimators.TraitKernel,
    "trait-pairs": estimators.TraitPairs,
    "trait-forest": estimators.TraitForest,
}
_NEEDS = {
    "two-trait": "--traits, and the setting two_traits",
    "steady-traits": "--traits, and --fossils with at least six dated localities",
    "fortelius-2016": "--traits, and the setting fortelius",
}


class View(NamedTuple):
    """How a method sees a list: by ``names`` or ``traits``, with or without abundances."""

    link: str
    abundance: bool

    @classmethod
    def of(cls, cell: Cell) -> "View":
        """The view that a cell takes."""
        return cls(link_of(cell.method), cell.parameters.get("abundance", False))

    @property
    def distance_column(self) -> str:
        """The column of held-out cases with their distance to the nearest training site."""
        return f"distance_by_{self.link}{'_and_abundance' if self.abundance else ''}"


def link_of(method: str) -> str:
    """Say whether a method knows taxa by their ``traits`` or their ``names``."""
    return "traits" if issubclass(_ESTIMATORS[method], TraitRegressor) else "names"


@dataclass
class Candidates:
    """The methods that the data and the settings allow. `steady` are traits that fossils favour."""

    modern: Modern
    settings: Settings
    steady: Sequence[int] = ()
    fixed: dict[str, dict[str, Any]] = field(init=False)

    def __post_init__(self) -> None:
        self.fixed = {"mean-habitat": {"deshrink": "none"}} | self._paper_traits()
        method = self.settings.method
        lacks_traits = method != "auto" and link_of(method) not in self.modern.links
        if lacks_traits or (method in _NEEDS and method not in self.fixed):
            raise PaleomlError(f"The method {method} needs {_NEEDS.get(method, '--traits')}.")

    @property
    def views(self) -> list[View]:
        """Every way in which a list can be seen."""
        counted = [False] if self.modern.abundance is None else [False, True]
        return [View(link, abundance) for link in self.modern.links for abundance in counted]

    @property
    def headline_link(self) -> str:
        """The link of the named method; otherwise traits, where there are any."""
        method = self.settings.method
        return self.modern.links[-1] if method == "auto" else link_of(method)

    def is_in_headline(self, view: View) -> bool:
        """Whether the procedure that the headline scores may choose a cell with this view."""
        is_counted = self.modern.is_assemblage and self.settings.method not in PUBLISHED
        return view.link == self.headline_link and (view.abundance or not is_counted)

    def cells(self) -> list[Cell]:
        """List the cells to try. Naming a method leaves out all but its rivals in the papers."""
        named, is_counted = self.settings.method, self.modern.abundance is not None
        if self.modern.is_assemblage:
            methods = {*CLASSICAL, "kernel-ridge" if named == "auto" else named}
        elif named == "auto":
            methods = set(_ESTIMATORS) - {"wa-pls", "kernel-ridge"}
        else:
            # The other link still needs a method, for the localities that this one cannot serve.
            other = "trait-pairs" if link_of(named) == "names" else "taxon-ridge"
            methods = {*PUBLISHED, named, other}
        without_grid = [Cell(method) for method in self.fixed if method != "ecometric"]
        cells = []
        for cell in without_grid + grid_cells(self.settings.grid):
            if cell.method not in methods or link_of(cell.method) not in self.modern.links:
                continue
            if cell.method in FORESTS and cell.method != named:
                cell = Cell(cell.method, cell.parameters | {"complete_weight": 1})
            if is_counted and cell.method not in PUBLISHED:
                cells.append(Cell(cell.method, cell.parameters | {"abundance": True}))
            if not self.modern.is_assemblage or cell.method in PUBLISHED:
                cells.append(_for_presences(cell))
        if self.modern.is_assemblage:
            # For fossil lists that come without counts.
            cells.append(Cell("weighted-averaging", {"tolerance": False, "deshrink": "inverse"}))
        return list(dict.fromkeys(cells))

    def estimator(self, cell: Cell, inner: bool = False) -> CommunityRegressor:
        """Set up a cell's estimator. An `inner` one gives no score or estimate that is shown."""
        shared = {"traits": self.modern.catalogue.traits, "random_state": self.settings.seed}
        given: dict[str, Any] = shared | self.fixed.get(cell.method, {}) | cell.parameters
        if inner and "trees" in given:
            given["trees"] = max(given["trees"] // 4, min(given["trees"], _FEWEST_INNER_TREES))
        own = {name: given[name] for name in _parameters_of(cell.method) if name in given}
        return _ESTIMATORS[cell.method](**own)

    def serves_partial_lists(self, cell: Cell) -> bool:
        """Whether a cell may be used on lists that miss some of their taxa."""
        if self.modern.is_assemblage and View.of(cell).abundance:
            return False
        return cell.method == self.settings.method or self.estimator(cell).ignores_length

    def paper_models(self) -> dict[str, CommunityRegressor]:
        """Set up the paper's models on trait means, as far as the settings name their traits."""
        methods = [method for method in self.fixed if link_of(method) == "traits"]
        return {method: self.estimator(Cell(method)) for method in methods}

    def _paper_traits(self) -> dict[str, dict[str, Any]]:
        names, settings = self.modern.catalogue.trait_names, self.settings
        if not names:
            return {}
        chosen = trait_positions(settings.ecometric_traits, names, "ecometric_traits")
        fixed: dict[str, dict[str, Any]] = {
            "ecometric": {"columns": chosen or list(range(len(names)))}
        }
        pair = trait_positions(settings.two_traits, names, "two_traits")
        for method, columns in {"two-trait": pair, "steady-traits": list(self.steady)}.items():
            if columns:
                fixed[method] = {"columns": columns, "components": len(columns)}
        if given := settings.fortelius:
            columns = trait_positions([given.hypsodonty, given.lophs], names, "fortelius")
            fixed["fortelius-2016"] = {"columns": columns, "gives": given.gives}
        return fixed


@cache
def _parameters_of(method: str) -> list[str]:
    return list(_ESTIMATORS[method]().get_params())


def _for_presences(cell: Cell) -> Cell:
    """Drop the power, which would only rescale a list of ones."""
    if cell.method == "kernel-ridge":
        return Cell(cell.method, cell.parameters | {"power": 0.5})
    return Cell(cell.method, {k: v for k, v in cell.parameters.items() if k != "power"})
