"""The study's summaries, phenograms, groups and ordination, which compare like with like."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score

from paleoml.core.results import Result
from paleoml.io.values.names import parse_name
from paleoml.modelling.ordination import principal_coordinates
from paleoml.studies.taxonomy.config import Settings
from paleoml.studies.taxonomy.inputs.data import Specimens
from paleoml.studies.taxonomy.inputs.traits import Trait, TraitMatrix
from paleoml.studies.taxonomy.methods import phenetics
from paleoml.studies.taxonomy.methods.phenetics import Phenogram
from paleoml.studies.taxonomy.methods.sample import thin
from paleoml.studies.taxonomy.methods.training import Training

_MOST_LEAVES = 500


@dataclass
class Leaves:
    """What is clustered.

    Attributes
    ----------
    accepted
        The accepted taxon of each, if that is known.
    origins
        The trait of each column of `matrix`. A character has a column for each context.
    rows
        The specimen that each one is, or None if they are the summaries of taxa.
    """

    names: list[str]
    accepted: np.ndarray | None
    matrix: TraitMatrix
    origins: np.ndarray
    rows: np.ndarray | None = None


@dataclass
class Groups:
    """The phenetic half of the study.

    Attributes
    ----------
    adjusted
        Every specimen in an average context, with the order of coded states settled.
    trees
        By name, each phenogram and the distance at which it is cut.
    placed, distances, places, place_labels
        The specimens in the ordination, their condensed distances, coordinates and colours.
    tables, notes
        For the result.
    """

    adjusted: TraitMatrix
    leaves: Leaves
    trees: dict[str, tuple[Phenogram, float]]
    placed: np.ndarray
    distances: np.ndarray
    places: pd.DataFrame
    place_labels: np.ndarray
    tables: dict[str, pd.DataFrame]
    notes: list[str]

    @property
    def traits(self) -> list[Trait]:
        """The traits of `adjusted`."""
        return self.adjusted.traits

    @property
    def of_rows(self) -> np.ndarray:
        """Each specimen's group in Ward's tree, or 0 if it is no leaf."""
        numbers = np.zeros(len(self.adjusted.X), dtype=int)
        if self.leaves.rows is not None:
            numbers[self.leaves.rows] = self.tables["groups"]["ward_group"]
        return numbers


def group(data: Specimens, training: Training, settings: Settings) -> Groups:
    """Grow Ward's and the UPGMA phenogram, cut them into groups, and ordinate the specimens."""
    traits = [
        replace(trait, ordered=bool(n_states == 0)) if trait.ordered is None else trait
        for trait, n_states in zip(data.matrix.traits, training.sample.n_states, strict=True)
    ]
    adjusted = replace(data.matrix, traits=traits, X=training.sample.X)
    # One absent organ can empty a dozen columns, and must not count as a dozen characters.
    own = [at for at, trait in enumerate(traits) if trait.kind != "applicability"]
    own = own or list(range(len(traits)))
    matrix, finest = adjusted.columns(own), training.sample.y[:, -1]
    named = np.flatnonzero(finest >= 0)
    placed = named[thin(finest[named], _MOST_LEAVES, settings.seed)]
    n_taxa = len(np.unique(finest[named]))
    if data.is_descriptive or settings.clustering.units == "specimens" or n_taxa < 3:
        leaves, n_all = _specimens(data, matrix, placed), len(named)
    else:
        leaves, n_all = _taxa(data.rows(named), matrix.rows(named), finest[named]), n_taxa
    trees, groups = _grow(leaves, settings)

    (distances,) = phenetics.gower(matrix.rows(placed))(np.ones((1, len(own))))
    places = principal_coordinates(squareform(distances))
    if data.is_descriptive:
        place_labels = ("Group " + groups["ward_group"].astype(str)).to_numpy(dtype=object)
    else:
        place_labels = data.names.iloc[placed, 0].to_numpy(dtype=object)
    labels = data.names.iloc[placed].reset_index(drop=True)
    tables = {
        "groups": groups,
        "group_profiles": _profiles(groups, leaves),
        "ordination": pd.concat([pd.Series(data.ids[placed], name="id"), labels, places], axis=1),
    }
    if data.names.shape[1]:
        as_measured = data.matrix.columns(own).rows(named)
        tables["taxon_summaries"] = _summaries(data.rows(named), as_measured)
    notes = []
    if len(leaves.names) < n_all:
        notes.append(f"The phenograms show {len(leaves.names)} of {n_all:,} leaves.")
    return Groups(adjusted, leaves, trees, placed, distances, places, place_labels, tables, notes)


def add_groups(result: Result, groups: Groups) -> None:
    """Add the tables, trees and metrics of the groups, and what their figures need."""
    result.tables |= groups.tables
    result.notes += groups.notes
    result.drawing["groups"] = groups
    result.shown["group_profiles"] = "Ward's groups: their members, and what sets each apart."
    leaves = groups.leaves
    for name, (tree, cut) in groups.trees.items():
        result.files[f"trees/{name}.nwk"] = partial(write_text, tree.newick(leaves.names))
        if leaves.accepted is not None:
            agreement = adjusted_rand_score(leaves.accepted, tree.groups(cut))
            result.metrics[f"{name}_agreement"] = agreement


def write_text(text: str, path: Path) -> None:
    """Write a file of the bundle."""
    path.write_text(text, encoding="utf-8", newline="\n")


def _grow(
    leaves: Leaves, settings: Settings
) -> tuple[dict[str, tuple[Phenogram, float]], pd.DataFrame]:
    options = settings.clustering
    groups = pd.DataFrame({"name": leaves.names, "accepted": leaves.accepted})
    grow = partial(
        Phenogram.grow, traits=leaves.origins, bootstraps=options.bootstraps, seed=settings.seed
    )
    ward = grow(phenetics.standardised_euclidean(leaves.matrix.X), "ward")
    n_groups = options.n_groups or groups["accepted"].nunique() or None
    ward_cut = options.cut_distance or ward.height_for(n_groups)
    groups["ward_group"] = ward.groups(ward_cut)
    upgma = grow(phenetics.gower(leaves.matrix), "average")
    upgma_cut = upgma.height_for(groups["ward_group"].max())
    groups["upgma_group"] = upgma.groups(upgma_cut)
    return {"ward": (ward, ward_cut), "upgma": (upgma, upgma_cut)}, groups


def _specimens(data: Specimens, matrix: TraitMatrix, rows: np.ndarray) -> Leaves:
    names, accepted = data.ids[rows].tolist(), None
    if data.names.shape[1] and data.is_descriptive:
        names = data.names.iloc[rows, -1].tolist()
        accepted = _accepted(data.names.iloc[rows])
    elif data.names.shape[1]:
        accepted = data.names.iloc[rows, -1].to_numpy()
        names = [f"{own} {taxon}" for own, taxon in zip(names, accepted, strict=True)]
    return Leaves(names, accepted, matrix.rows(rows), np.arange(len(matrix.traits)), rows)


def _taxa(data: Specimens, matrix: TraitMatrix, finest: np.ndarray) -> Leaves:
    """The finest taxa. Measurements are adjusted already, but states are compared by context."""
    _, first, sizes = np.unique(finest, return_index=True, return_counts=True)
    largest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_LEAVES])
    contexts = data.context_names()
    traits, columns, origins = [], [], []
    for at, trait in enumerate(matrix.traits):
        values = matrix.X[:, at]
        parts = [c for c in np.unique(contexts[~np.isnan(values)]) if c and trait.states]
        for part in parts or [""]:
            traits.append(replace(trait, column=f"{trait.column} ({part})") if part else trait)
            columns.append(np.where((contexts == part) | (not part), values, np.nan))
            origins.append(at)
    X = phenetics.summarise(TraitMatrix(traits, np.column_stack(columns)), finest)[largest]
    labels = data.names.iloc[first[largest]]
    names = labels.iloc[:, -1].tolist()
    return Leaves(names, _accepted(labels), TraitMatrix(traits, X), np.array(origins))


def _accepted(labels: pd.DataFrame) -> np.ndarray | None:
    """The rank above the finest, or else the genus in each name, unless most would stand alone."""
    if labels.shape[1] > 1:
        accepted = labels.iloc[:, -2].to_numpy()
        return accepted if 1 < len(set(accepted)) < len(labels) else None
    genera = np.array([parse_name(name).genus for name in labels.iloc[:, -1]], dtype=object)
    return genera if all(genera) and 1 < len(set(genera)) <= 2 * len(labels) / 3 else None


def _summaries(data: Specimens, matrix: TraitMatrix) -> pd.DataFrame:
    """Each taxon's mean measurements and commonest states, in each context."""
    keys = pd.DataFrame({"name": data.names.iloc[:, -1].to_numpy()})
    for context, codes in zip(data.within, data.contexts.T, strict=True):
        keys[context.column] = np.array([*context.values, ""], dtype=object)[codes]
    cell = keys.groupby(list(keys)).ngroup().to_numpy()
    _, first, sizes = np.unique(cell, return_index=True, return_counts=True)
    X = phenetics.summarise(matrix, cell)
    columns = []
    for at, trait in enumerate(matrix.traits):
        values = pd.Series(X[:, at], name=trait.name)
        if trait.states:
            values = values.map(dict(enumerate(trait.states))).astype(object)
        if at in matrix.compounds:
            values = values.mask(values.isna() & (sizes == 1), matrix.compounds[at][first])
        columns.append(values)
    return pd.concat([keys.iloc[first].reset_index(drop=True), *columns], axis=1)


def _profiles(groups: pd.DataFrame, leaves: Leaves) -> pd.DataFrame:
    """A row per Ward group: its size, its accepted taxa, and its most distinctive traits."""
    numbers, X, traits = groups["ward_group"].to_numpy(), leaves.matrix.X, leaves.matrix.traits
    n_states, typical = leaves.matrix.n_states, phenetics.summarise(leaves.matrix, numbers)
    rows = []
    for (number, members), values in zip(groups.groupby("ward_group"), typical, strict=True):
        inside = numbers == number
        marks = pd.DataFrame(np.where(np.isnan(X) | (n_states == 0), X, np.equal(X, values)))
        shift = (marks[inside].mean() - marks.mean()).abs() / marks.std(ddof=0).replace(0, 1)
        distinctive = (shift * np.sqrt(marks[inside].count())).dropna().nlargest(6).index
        taxa = members["accepted"].value_counts()
        rows.append(
            {
                "group": number,
                "members": len(members),
                "accepted": "; ".join(f"{name} ({count})" for name, count in taxa.items()),
                "profile": "; ".join(
                    f"{traits[at].name}: "
                    + traits[at].describe(values[[at]] if n_states[at] else X[inside, at])
                    for at in distinctive
                ),
            }
        )
    return pd.DataFrame(rows)
