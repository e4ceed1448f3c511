"""The study's phenograms, groups and ordination."""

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
from paleoml.studies.taxonomy.inputs.traits import Trait, count_states
from paleoml.studies.taxonomy.methods import phenetics
from paleoml.studies.taxonomy.methods.phenetics import Phenogram
from paleoml.studies.taxonomy.sample import Sample, thin

_MOST_LEAVES = 500


@dataclass
class Leaves:
    """What is clustered: names, the accepted taxon of each (if known), and their traits."""

    names: list[str]
    accepted: np.ndarray | None
    X: np.ndarray


def add_groups(
    result: Result,
    sample: Sample,
    labels: pd.DataFrame,
    ids: np.ndarray,
    traits: list[Trait],
    settings: Settings,
) -> None:
    """Add Ward's and the UPGMA phenogram, their groups, and an ordination of the specimens."""
    # One absent organ can empty a dozen columns, and must not count as a dozen characters.
    own = [at for at, trait in enumerate(traits) if trait.kind != "applicability"]
    own = own or list(range(len(traits)))
    traits = [traits[at] for at in own]
    sample = replace(sample, X=sample.X[:, own], n_states=sample.n_states[own])
    options, n_states = settings.clustering, sample.n_states
    named = np.flatnonzero(sample.y[:, -1] >= 0)
    shown = named[thin(sample.y[named, -1], _MOST_LEAVES, settings.seed)]
    taxa = _taxa(sample.rows(named), labels.iloc[named])
    if options.units == "specimens" or len(taxa.names) < 3:
        finest = labels.iloc[shown, -1].to_numpy()
        leaves = Leaves(
            [f"{i} {t}" for i, t in zip(ids[shown], finest, strict=True)], finest, sample.X[shown]
        )
        n_all = len(named)
    else:
        leaves, n_all = taxa, len(np.unique(sample.y[named, -1]))
    if len(leaves.names) < n_all:
        result.notes.append(f"The phenograms show {len(leaves.names)} of {n_all:,} leaves.")
    groups = pd.DataFrame({"name": leaves.names, "accepted": leaves.accepted})
    n_groups = options.n_groups or groups["accepted"].nunique() or None
    result.drawing |= {"leaves": leaves, "phenograms": {}}
    for name, method, distance in (
        ("ward", "ward", phenetics.standardised_euclidean(leaves.X)),
        ("upgma", "average", phenetics.gower(leaves.X, n_states)),
    ):
        tree = Phenogram.grow(distance, method, len(traits), options.bootstraps, settings.seed)
        cut = (
            options.cut_distance
            if name == "ward" and options.cut_distance
            else tree.height_for(n_groups)
        )
        groups[f"{name}_group"] = tree.groups(cut)
        n_groups = groups["ward_group"].max()
        result.drawing["phenograms"][name] = tree, cut
        result.files[f"trees/{name}.nwk"] = partial(write_text, tree.newick(leaves.names))
        if leaves.accepted is not None:
            agreement = adjusted_rand_score(leaves.accepted, groups[f"{name}_group"])
            result.metrics[f"{name}_agreement"] = agreement
    result.tables["taxon_summaries"] = _readable(taxa.X, traits, "name", taxa.names)
    result.tables["groups"] = groups
    result.tables["group_profiles"] = _profiles(groups, leaves, traits)
    result.shown["group_profiles"] = "Ward's groups: their members, and what sets each apart."
    distances = phenetics.gower(sample.X[shown], n_states)(np.ones(len(traits)))
    places = principal_coordinates(squareform(distances))
    result.drawing["ordination"] = places, labels.iloc[shown, 0].to_numpy()
    result.tables["ordination"] = pd.concat(
        [pd.Series(ids[shown], name="id"), labels.iloc[shown].reset_index(drop=True), places],
        axis=1,
    )


def write_text(text: str, path: Path) -> None:
    """Write a file of the bundle."""
    path.write_text(text, encoding="utf-8", newline="\n")


def _taxa(sample: Sample, labels: pd.DataFrame) -> Leaves:
    """The summaries of the finest taxa, with the rank above or the genus in their names."""
    _, first, sizes = np.unique(sample.y[:, -1], return_index=True, return_counts=True)
    largest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_LEAVES])
    names = labels.iloc[first[largest], -1].tolist()
    if labels.shape[1] > 1:
        accepted = labels.iloc[first[largest], -2].to_numpy()
    else:
        accepted = np.array([parse_name(name).genus for name in names], dtype=object)
    X = phenetics.summarise(sample.X, sample.n_states, sample.y[:, -1])[largest]
    return Leaves(
        names, accepted if all(accepted) and 1 < len(set(accepted)) < len(names) else None, X
    )


def _readable(X: np.ndarray, traits: list[Trait], heading: str, names: object) -> pd.DataFrame:
    columns = [
        pd.Series(values, name=trait.name).map(dict(enumerate(trait.states)))
        if trait.states
        else pd.Series(values, name=trait.name)
        for trait, values in zip(traits, X.T, strict=True)
    ]
    return pd.concat([pd.Series(names, name=heading), *columns], axis=1)


def _profiles(groups: pd.DataFrame, leaves: Leaves, traits: list[Trait]) -> pd.DataFrame:
    """A row per Ward group: its size, its accepted taxa, and its most distinctive traits."""
    numbers = groups["ward_group"].to_numpy()
    typical = phenetics.summarise(leaves.X, count_states(traits), numbers)
    rows = []
    for (number, members), values in zip(groups.groupby("ward_group"), typical, strict=True):
        contrasts = [
            _contrast(trait, column, numbers == number, value)
            for trait, column, value in zip(traits, leaves.X.T, values, strict=True)
            if not np.isnan(value)
        ]
        taxa = members["accepted"].value_counts()
        rows.append(
            {
                "group": number,
                "members": len(members),
                "accepted": "; ".join(f"{name} ({count})" for name, count in taxa.items()),
                "profile": "; ".join(text for _, text in sorted(contrasts, reverse=True)[:6]),
            }
        )
    return pd.DataFrame(rows)


def _contrast(trait: Trait, column: np.ndarray, inside: np.ndarray, value: float) -> tuple:
    """How far a group stands from the whole in one trait, and the trait's value there in words."""
    known = ~np.isnan(column)
    members = column[known & inside]
    if trait.states:
        column, words = column == value, f"{trait.states[int(value)]}"
    else:
        words = " to ".join(
            dict.fromkeys(
                np.format_float_positional(end, 3, fractional=False, trim="-")
                for end in (members.min(), members.max())
            )
        )
    shift = abs(column[known & inside].mean() - column[known].mean()) / (column[known].std() or 1)
    return shift * np.sqrt(len(members)), f"{trait.name}: {words}"
