"""Traits, and the matrix of their values.

The matrix has a row per specimen and a column per trait. It holds a measurement, or the
position of a state in the trait's list, or NaN where there is no single value.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.io.tables.reader import Table
from paleoml.io.values.spelling import one_spelling, spelling_key
from paleoml.studies.taxonomy.inputs import cells

# NEXUS and TNT allow 32 states; in a table, more than this many words are mostly free text.
MOST_STATES = 20
OTHER = "(other)"


@storable("taxonomy.trait")
@dataclass
class Trait:
    """A measurement, a character, or whether a measurement applies to a specimen at all.

    Attributes
    ----------
    ordered
        Whether a character's states form a series. None leaves it to be tested.
    state_names
        What a character matrix calls each of `states`, if it names them.
    """

    column: str
    kind: Literal["quantitative", "qualitative", "applicability"]
    states: list[str] = field(default_factory=list)
    unit: str = ""
    ordered: bool | None = False
    state_names: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The name to show."""
        return f"{self.column} applies" if self.kind == "applicability" else self.column

    @property
    def heading(self) -> str:
        """The name with its unit."""
        return self.name if self.unit in self.name else f"{self.name} ({self.unit})"

    def describe(self, values: np.ndarray) -> str:
        """The range of some measurements, or a list of some states."""
        known = np.unique(values[~np.isnan(values)])
        if self.states or not len(known):
            return ", ".join(map(self.state_name, known))
        ends = [
            np.format_float_positional(end, 4, fractional=False, trim="-") for end in known[[0, -1]]
        ]
        return " to ".join(dict.fromkeys(ends))

    def state_name(self, position: float) -> str:
        """The words to show for a state."""
        return (self.state_names or self.states)[int(position)]


@storable("taxonomy.trait_matrix")
@dataclass
class TraitMatrix:
    """The traits of some specimens.

    Attributes
    ----------
    X
        The matrix.
    compounds
        Why a cell of `X` has no single state, where that is not simply unknown: ``0&1`` is
        polymorphic, ``0/1`` uncertain, and ``-`` inapplicable. It has an array of texts for
        each trait that has any, by the trait's position.
    """

    traits: list[Trait]
    X: np.ndarray
    compounds: dict[int, np.ndarray] = field(default_factory=dict)

    @property
    def n_states(self) -> np.ndarray:
        """Each trait's number of states, ordered or not, which is 0 for a measurement."""
        return np.array([len(trait.states) for trait in self.traits], dtype=int)

    def rows(self, rows: np.ndarray | slice) -> "TraitMatrix":
        """Some of the specimens."""
        compounds = {at: texts[rows] for at, texts in self.compounds.items()}
        return replace(self, X=self.X[rows], compounds=compounds)

    def columns(self, kept: Sequence[int]) -> "TraitMatrix":
        """Some of the traits."""
        compounds = {to: self.compounds[at] for to, at in enumerate(kept) if at in self.compounds}
        return TraitMatrix([self.traits[at] for at in kept], self.X[:, kept], compounds)

    def cells(self, at: int) -> np.ndarray:
        """A character's cells as text, with ``""`` for those that are not known."""
        states = np.array([*self.traits[at].states, ""], dtype=object)
        single = states[np.nan_to_num(self.X[:, at], nan=-1).astype(int)]
        return single + self.compounds[at] if at in self.compounds else single


def states_in(cell: str) -> list[str]:
    """The states that a cell names: several for ``0&1`` or ``0/1``, and otherwise itself."""
    return re.split("[&/]", cell) if re.fullmatch(r"\w([&/]\w)+", cell) else [cell]


def is_mostly_numbers(measured: cells.Measurements) -> bool:
    """Whether more of the written values are numbers than are not."""
    return bool((~np.isnan(measured.values)).sum() > (measured.meanings == "unreadable").sum())


def measurement_traits(column: str, measured: cells.Measurements) -> list[Trait]:
    """The measurement and, where some specimens have nothing to measure, that character."""
    traits = [Trait(column, "quantitative", unit=measured.unit)]
    if (measured.meanings == "inapplicable").sum() >= 2:
        traits.append(Trait(column, "applicability", ["no", "yes"]))
    return traits


def character_trait(table: Table, column: str) -> Trait:
    """The character in a column. Past `MOST_STATES`, its rarest states are pooled."""
    has_plus = "+" in table.encoded(column).categories
    written = one_spelling(cells.read_states(table, column, dash_is_state=has_plus)).value_counts()
    counts: dict[str, int] = {}
    for cell in sorted(written.index, key=spelling_key):
        for state in states_in(cell):
            counts[state] = counts.get(state, 0) + written[cell]
    common = sorted(counts, key=lambda state: -counts[state])[:MOST_STATES]
    pooled = [OTHER] if len(counts) > MOST_STATES else []
    if all(state.isdecimal() for state in common):
        return Trait(column, "qualitative", sorted(common, key=int) + pooled)
    return Trait(column, "qualitative", sorted(common, key=spelling_key) + pooled)


def measurement_values(trait: Trait, measured: cells.Measurements) -> np.ndarray:
    """The matrix column of a quantitative or applicability trait."""
    if trait.kind == "quantitative":
        return measured.values
    applies = np.where(np.isnan(measured.values), np.nan, 1.0)
    return np.where(measured.meanings == "inapplicable", 0.0, applies)


@dataclass
class Characters:
    """A column read as a character: as in `TraitMatrix`, with the cells of states that it lacks."""

    values: np.ndarray
    compounds: np.ndarray | None
    is_new: np.ndarray


def character_values(trait: Trait, table: Table, column: str, *, is_matrix: bool) -> Characters:
    """Read a character's column. In a character matrix, ``-`` is inapplicable."""
    has_dash = "-" in trait.states
    written = table.encoded(column)
    rows, keeps_dash = written.codes, has_dash or is_matrix
    texts = np.array(
        [cells.state_of(t, keeps_dash) or "" for t in written.categories], dtype=object
    )
    codes = {spelling_key(name): code for code, name in enumerate(trait.state_names)}
    codes |= {spelling_key(state): code for code, state in enumerate(trait.states)}
    values = np.full(len(texts), np.nan)
    compounds = np.full(len(texts), "", dtype=object)
    for at, text in enumerate(texts):
        if spelling_key(text) in codes:
            values[at] = codes[spelling_key(text)]
        elif text in ("-", "inapplicable"):
            compounds[at] = "-"
        elif len(states_in(text)) > 1:
            compounds[at] = text
        elif text:
            values[at] = codes.get(OTHER, np.nan)
    is_new = np.isnan(values) & (compounds == "") & (texts != "")
    has_compounds = (compounds != "")[rows].any()
    return Characters(values[rows], compounds[rows] if has_compounds else None, is_new[rows])
