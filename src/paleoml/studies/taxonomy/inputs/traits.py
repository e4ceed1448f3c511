"""Traits, and the matrix of their values.

The matrix has a row per specimen and a column per trait. It holds a measurement, or the
position of a state in the trait's list, or NaN for what is not known.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.io.tables.reader import Table
from paleoml.io.values.spelling import one_spelling, spelling_key
from paleoml.studies.taxonomy.inputs import cells

MOST_STATES = 20
OTHER = "(other)"


@storable("taxonomy.trait")
@dataclass
class Trait:
    """A measurement, a character, or whether a measurement applies to a specimen at all."""

    column: str
    kind: Literal["quantitative", "qualitative", "applicability"]
    states: list[str] = field(default_factory=list)
    unit: str = ""

    @property
    def name(self) -> str:
        """The name to show."""
        return f"{self.column} applies" if self.kind == "applicability" else self.column


def count_states(traits: Sequence[Trait]) -> np.ndarray:
    """The number of states of each trait, which is 0 for a measurement."""
    return np.array([len(trait.states) for trait in traits], dtype=int)


def infer_kind(measured: cells.Measurements) -> str:
    """Quantitative if most written values are numbers, unless those are only 0 and 1."""
    numbers = measured.values[~np.isnan(measured.values)]
    mostly_numbers = len(numbers) > (measured.meanings == "unreadable").sum()
    return (
        "quantitative" if mostly_numbers and not np.isin(numbers, (0, 1)).all() else "qualitative"
    )


def measurement_traits(column: str, measured: cells.Measurements) -> list[Trait]:
    """The measurement and, where some specimens have nothing to measure, that character."""
    traits = [Trait(column, "quantitative", unit="".join(measured.units))]
    if (measured.meanings == "inapplicable").sum() >= 2:
        traits.append(Trait(column, "applicability", ["no", "yes"]))
    return traits


def character_trait(table: Table, column: str) -> Trait:
    """The character in a column. Past `MOST_STATES`, its rarest states are pooled."""
    has_plus = "+" in table.cells[column].cat.categories
    written = one_spelling(cells.read_states(table, column, dash_is_state=has_plus))
    counts = written.value_counts().sort_index(key=lambda states: states.map(spelling_key))
    common = counts.sort_values(ascending=False, kind="stable").index[:MOST_STATES]
    pooled = [OTHER] if len(counts) > MOST_STATES else []
    return Trait(column, "qualitative", sorted(common, key=spelling_key) + pooled)


def measurement_values(trait: Trait, measured: cells.Measurements) -> np.ndarray:
    """The matrix column of a quantitative or applicability trait."""
    if trait.kind == "quantitative":
        return measured.values
    applies = np.where(np.isnan(measured.values), np.nan, 1.0)
    return np.where(measured.meanings == "inapplicable", 0.0, applies)


def character_values(trait: Trait, table: Table, column: str) -> tuple[np.ndarray, np.ndarray]:
    """The matrix column of a character, and which cells hold a state that it does not have."""
    written = cells.read_states(table, column, dash_is_state="-" in trait.states)
    codes = {spelling_key(state): code for code, state in enumerate(trait.states)}
    fallback = codes.get(OTHER, np.nan)
    found = {text: codes.get(spelling_key(text), fallback) for text in written.dropna().unique()}
    values = written.map(found).to_numpy(dtype=float)
    return values, np.isnan(values) & written.notna().to_numpy()
