"""Columns that say which part of an organism, or which stage of its life, a row describes."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from paleoml.bundle.storage import storable
from paleoml.io.tables.reader import Table
from paleoml.io.values.spelling import spelling_key
from paleoml.studies.taxonomy.inputs import cells
from paleoml.studies.taxonomy.inputs.ranks import header_words

#: The codes of a context that is not given, and of one that no reference specimen has.
MISSING, UNSEEN = -1, -2

# A mammal has 22 permanent and 16 milk tooth positions on one side.
_MOST_VALUES = 40
_PLAIN_HEADINGS = {"position", "locus", "element", "organ", "maturity", "ontogeny", "stage", "side"}
_HEADINGS = _PLAIN_HEADINGS | {"pos", "tooth", "jaw", "arcade", "bone", "part", "instar"}
_FILLERS = {"type", "class", "skeletal", "anatomical", "body", "plant", "growth", "life", "age"}
_FILLERS |= {"ontogenetic", "developmental", "dental", "in", "of", "row", "upper", "lower", "or"}
_TOOTH = r"[lru]?d?(?:[icpm]|pm)[_ ]?[1-4]?"
_PARTS = re.compile(
    rf"{_TOOTH}|upper|lower|sup|inf|mesial|lateral|anterior|posterior|distal|proximal|symphyseal"
    r"|(?:pre)?maxill\w+|mandib\w+|dentary|(?:pre)?molar|incisor|canine|deciduous|permanent|tooth"
    r"|humerus|radius|ulna|femur|tibia|fibula|astragalus|calcane\w+|meta(?:carp|tars|pod)\w+"
    r"|phalanx|scapula|pelvis|vertebra|skull|cranium|leaf|leaflet|seed|fruit|cone|shoot|stem"
    r"|(?:sub)?adult|juvenile|immature|mature|hatchling|larva|[1-9]"
)
_SIDES = re.compile(r"(?i)left|right|sin\w*|dex\w*|[lr]")


@storable("taxonomy.context_column")
@dataclass
class ContextColumn:
    """A column of context, and the values that the reference specimens have in it."""

    column: str
    values: list[str]

    @classmethod
    def read(cls, table: Table, column: str) -> "ContextColumn":
        """Collect a column's values, each in its commonest spelling."""
        written = _texts(table, column).value_counts(sort=False).sort_index()
        keep_case = _case_matters(list(written.index))
        usual: dict[str, str] = {}
        for text in written.sort_values(ascending=False, kind="stable").index:
            usual.setdefault(_key(text, keep_case), text)
        return cls(column, sorted(usual.values()))

    def codes(self, table: Table, column: str) -> np.ndarray:
        """Each row's position in `values`, or `MISSING` or `UNSEEN`."""
        keep_case = _case_matters(self.values)
        known = {_key(value, keep_case): code for code, value in enumerate(self.values)}
        texts = _texts(table, column)
        found = {text: known.get(_key(text, keep_case), UNSEEN) for text in texts.dropna().unique()}
        return texts.map(found).fillna(MISSING).to_numpy(dtype=int)


def _texts(table: Table, column: str) -> pd.Series:
    states = cells.read_states(table, column, dash_is_state=False)
    return states.mask(states == "inapplicable")


def _case_matters(values: list[str]) -> bool:
    """By convention, M1 is an upper molar and m1 a lower one."""
    teeth = [value for value in values if re.fullmatch(_TOOTH, value.lower())]
    in_lower_case = sum(value.islower() for value in teeth)
    return 0 < in_lower_case < len(teeth)


def _key(text: str, keep_case: bool) -> str:
    is_tooth = re.fullmatch(_TOOTH, text.lower())
    return (text if keep_case and is_tooth else spelling_key(text)).replace(" ", "")


def may_be_context(table: Table, column: str) -> bool:
    """Whether a column's heading, or else its values, name parts or stages."""
    words = set(header_words(column))
    if not words <= _HEADINGS | _FILLERS:
        if len(table.encoded(column).categories) > _MOST_VALUES:
            return False
        values = _texts(table, column).dropna().unique()
        are_teeth = all(re.fullmatch(r"d?[icpm][1-4]|c", value.lower()) for value in values)
        return are_teeth and len({value.lower()[0] for value in values}) > 1
    texts = _texts(table, column).dropna()
    if not words or texts.str.fullmatch(r"\d*[.,]\d+").mean() > 0.5:
        return False
    # "Stage" may be a geological one, and "Tooth" a character such as serrated or smooth.
    return bool((words & _HEADINGS and words != {"stage"}) or _name_parts(texts))


def may_be_character(table: Table, column: str) -> bool:
    """Whether a column that is no context could be a character, as ``Tooth: serrated`` is."""
    says_part = set(header_words(column)) & _PLAIN_HEADINGS
    return not says_part and not _name_parts(_texts(table, column).dropna())


def reason_against(table: Table, column: str, taxa: np.ndarray, X: np.ndarray) -> str:
    """Why a column that `may_be_context` is not used as one by default, or ``""``."""
    texts = _texts(table, column)
    n_values = texts.nunique()
    if n_values < 2:
        return "never varies"
    if n_values > _MOST_VALUES:
        return f"has {n_values} values, too many to compare like with like"
    if _name_parts(texts.dropna()):
        return ""
    if texts.dropna().str.fullmatch(_SIDES).mean() > 0.5:
        return "only tells left from right"
    n_taxa = pd.Series(taxa, texts.index).groupby(texts).transform("nunique").dropna()
    if (n_taxa >= min(2, len(np.unique(taxa)))).mean() < 0.8:
        return "has many values that only one taxon shows"
    if not _changes_traits(pd.factorize(texts)[0], taxa, X):
        return "makes no difference to the traits"
    return ""


def _name_parts(texts: pd.Series) -> bool:
    counts = texts.value_counts()
    are_parts = [
        not text.isdecimal() and all(map(_PARTS.fullmatch, re.findall(r"[^\W_]+", text.lower())))
        for text in counts.index
    ]
    return bool(len(counts) and counts[are_parts].sum() >= 0.9 * counts.sum())


def _changes_traits(contexts: np.ndarray, taxa: np.ndarray, X: np.ndarray) -> bool:
    """Whether some trait differs between contexts within taxa: an F test, at 1% for all traits."""
    rows = contexts >= 0
    frame = pd.DataFrame(X[rows]).rank()
    by_taxon, by_both = frame.groupby(taxa[rows]), frame.groupby([taxa[rows], contexts[rows]])
    total = ((frame - by_taxon.transform("mean")) ** 2).sum()
    left = ((frame - by_both.transform("mean")) ** 2).sum()
    n_cells = (by_both.count() > 0).sum()
    between, within = n_cells - (by_taxon.count() > 0).sum(), frame.count() - n_cells
    ratio = ((total - left) / between) / (left / within)
    chance = special.fdtrc(between, within, ratio.clip(lower=0))
    return bool((chance < 0.01 / max(X.shape[1], 1)).any())
