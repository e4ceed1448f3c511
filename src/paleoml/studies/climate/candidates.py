"""The methods that are tried, and the cells of their grids."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from sklearn.base import clone

from paleoml.core.config import Grid
from paleoml.studies.climate.config import Published, Settings
from paleoml.studies.climate.inputs.data import Modern
from paleoml.studies.climate.inputs.taxon_tables import trait_positions
from paleoml.studies.climate.methods.forests import TaxonForest, TraitForest
from paleoml.studies.climate.methods.regressor import CommunityRegressor
from paleoml.studies.climate.methods.taxon_models import (
    ModernAnalogue,
    TaxonAssemblage,
    WeightedAveraging,
)
from paleoml.studies.climate.methods.trait_models import (
    Ecometric,
    Fortelius2016,
    TraitKernel,
    TraitLinear,
    TraitRegressor,
)

PUBLISHED = get_args(Published)


@dataclass(frozen=True)
class Candidate:
    """Grid cells that one fit serves: they differ only in `values` of the path parameter."""

    method: str
    estimator: CommunityRegressor
    parameters: dict[str, Any]
    values: list[Any]
    abundance: bool = False

    @property
    def link(self) -> str:
        """How the method knows taxa: by ``traits`` or by ``names``."""
        return "traits" if isinstance(self.estimator, TraitRegressor) else "names"

    def describe(self, value: Any) -> dict[str, Any]:
        """Give the parameters of one cell."""
        path = {self.estimator.path_parameter: value} if self.estimator.path_parameter else {}
        return self.parameters | path | ({"abundance": True} if self.abundance else {})


def list_candidates(modern: Modern, settings: Settings, steady: Sequence[int]) -> list[Candidate]:
    """List every method that the data allow. `steady` are the traits that the fossils favour."""
    grid, seed = settings.grid, settings.seed
    found = [
        Candidate("mean-habitat", WeightedAveraging("none"), {}, ["none"]),
        *_over("taxon-assemblage", TaxonAssemblage(), grid.taxon_assemblage),
        *_over("weighted-averaging", WeightedAveraging(), grid.weighted_averaging),
        *_over("modern-analogue", ModernAnalogue(), grid.modern_analogue),
        *_over("taxon-forest", TaxonForest(random_state=seed), grid.taxon_forest),
    ]
    if modern.catalogue.trait_tables:
        traits = modern.catalogue.traits
        models = paper_trait_models(modern, settings, steady)
        found += _over("ecometric", models.pop("ecometric"), grid.ecometric)
        found += [
            Candidate(method, model, {}, [getattr(model, "components", None)])
            for method, model in models.items()
        ]
        found += [
            *_over("trait-linear", TraitLinear(traits), grid.trait_linear),
            *_over("trait-kernel", TraitKernel(traits, random_state=seed), grid.trait_kernel),
            *_over("trait-forest", TraitForest(traits, random_state=seed), grid.trait_forest),
        ]
    if modern.abundance is not None:
        found += [replace(one, abundance=True) for one in found if one.method not in PUBLISHED]
    return found


def paper_trait_models(
    modern: Modern, settings: Settings, steady: Sequence[int]
) -> dict[str, CommunityRegressor]:
    """Set up the paper's models on trait means, as far as the settings name their traits."""
    traits, names = modern.catalogue.traits, modern.catalogue.trait_names
    if not names:
        return {}
    chosen = trait_positions(settings.ecometric_traits, names, "ecometric_traits")
    models: dict[str, CommunityRegressor] = {
        "ecometric": Ecometric(traits, chosen or list(range(len(names))))
    }
    pair = trait_positions(settings.two_traits, names, "two_traits")
    for method, columns in {"two-trait": pair, "steady-traits": list(steady)}.items():
        if columns:
            models[method] = Ecometric(traits, columns, components=len(columns))
    if given := settings.fortelius:
        columns = trait_positions([given.hypsodonty, given.lophs], names, "fortelius")
        models["fortelius-2016"] = Fortelius2016(traits, columns, given.gives)
    return models


def _over(method: str, estimator: CommunityRegressor, grid: Grid) -> Iterator[Candidate]:
    path = str(estimator.path_parameter)
    values = list(dict.fromkeys(getattr(grid, path)))
    for cell in grid.model_copy(update={path: [max(values)]}).cells():
        others = {name: value for name, value in cell.items() if name != path}
        yield Candidate(method, clone(estimator).set_params(**cell), others, values)
