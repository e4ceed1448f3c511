"""Dichotomous identification keys."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from paleoml.studies.taxonomy.inputs.traits import Trait, TraitMatrix, states_in
from paleoml.studies.taxonomy.methods.classifiers import unchecked
from paleoml.studies.taxonomy.methods.encoding import OneHot

_MOST_LEADS = 200
_USUALLY_KNOWN = 0.7
_COUPLETS_PER_TAXON = 10
_MOST_THRESHOLDS = 8
_COLUMNS = ["couplet", "lead", "condition", "go_to", "taxon", "references"]


@dataclass
class Key:
    """A tree on traits in their own units, with at most two endings for each class."""

    encoding: OneHot
    tree: DecisionTreeClassifier

    @classmethod
    def fit(cls, X: np.ndarray, n_states: np.ndarray, y: np.ndarray, seed: int) -> "Key":
        """Grow the tree on the traits that most specimens show."""
        known = np.mean(~np.isnan(X), axis=0)
        encoding = OneHot.fit(X, n_states, np.flatnonzero(known >= _USUALLY_KNOWN * known.max()))
        n_endings = min(2 * len(np.unique(y)), _MOST_LEADS)
        # Entropy splits evenly, so a reader passes through fewer couplets.
        tree = DecisionTreeClassifier(
            criterion="entropy", max_leaf_nodes=n_endings, random_state=seed
        )
        with unchecked():
            return cls(encoding, tree.fit(encoding.unscaled(X), y))

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Where the key leads each row."""
        return self.tree.predict(self.encoding.unscaled(X))

    def couplets(self, traits: list[Trait], classes: list[str]) -> pd.DataFrame:
        """Two leads for each couplet: ``couplet, lead, condition, go_to, taxon, references``."""
        nodes = self.tree.tree_
        best = self.tree.classes_[nodes.value[:, 0].argmax(axis=1)]
        # A branch whose endings all give one name needs no further couplets.
        settled = nodes.children_left < 0
        for node in np.flatnonzero(~settled)[::-1]:
            left, right = nodes.children_left[node], nodes.children_right[node]
            settled[node] = settled[left] and settled[right] and best[left] == best[right]
        numbers: dict[int, int] = {}
        pending = [0] if nodes.node_count > 1 else []
        while pending:
            node = pending.pop()
            numbers[node] = len(numbers) + 1
            below = (nodes.children_right[node], nodes.children_left[node])
            pending += [child for child in below if not settled[child]]
        rows = []
        for node, number in numbers.items():
            children = (nodes.children_left[node], nodes.children_right[node])
            for lead, condition, child in zip(
                "ab", self._conditions(node, traits), children, strict=True
            ):
                total = nodes.n_node_samples[child]
                share = f"{nodes.value[child].max() * total:.0f} of {total}"
                end = (
                    ("", classes[best[child]], share)
                    if settled[child]
                    else (numbers[child], "", "")
                )
                rows.append((number, lead, condition, *end))
        return pd.DataFrame(rows, columns=_COLUMNS)

    def _conditions(self, node: int, traits: list[Trait]) -> list[str]:
        feature, threshold = self.tree.tree_.feature[node], self.tree.tree_.threshold[node]
        trait, state = traits[self.encoding.trait[feature]], self.encoding.state[feature]
        texts = _either_side(trait, threshold) if state < 0 else _either_state(trait, state)
        unknown = self.encoding.unscaled(np.full((1, len(traits)), np.nan))[0, feature]
        texts[int(np.float32(unknown) > threshold)] += " *"
        return texts


def exhaustive_key(matrix: TraitMatrix, names: list[str]) -> pd.DataFrame:
    """A key to taxa that have one row each, in the columns of `Key.couplets`.

    A taxon whose state is unknown or variable follows both leads, so the key never misleads, and
    an ending may name several taxa. Each couplet is the one that leaves the fewest taxa in its
    two branches, by the sum of their squares (after Pankhurst 1970).
    """
    texts, sides = [], []
    for at in range(len(matrix.traits)):
        for conditions, follows in _questions(matrix, at):
            texts.append(conditions)
            sides.append(follows)
    leads = np.array(sides, dtype=bool).reshape(-1, 2, len(names))

    def best_question(taxa: np.ndarray) -> int | None:
        sizes = np.count_nonzero(leads[:, :, taxa], axis=2)
        useful = np.flatnonzero(sizes.max(axis=1) < len(taxa))
        return int(useful[(sizes[useful] ** 2).sum(axis=1).argmin()]) if len(useful) else None

    everyone = np.arange(len(names))
    first = best_question(everyone)
    couplets = [] if first is None else [(everyone, first)]
    # Leads that leave the same taxa share a couplet.
    numbers: dict[bytes, int] = {}
    rows = []
    for number, (taxa, question) in enumerate(couplets, start=1):
        for lead, condition, follows in zip("ab", texts[question], leads[question], strict=True):
            left = taxa[follows[taxa]]
            has_room = len(couplets) < _COUPLETS_PER_TAXON * len(names)
            if has_room and left.tobytes() not in numbers:
                following = best_question(left)
                if following is not None:
                    couplets.append((left, following))
                    numbers[left.tobytes()] = len(couplets)
            go_to = numbers.get(left.tobytes(), "")
            ending = "" if go_to else " or ".join(names[taxon] for taxon in left)
            rows.append((number, lead, condition, go_to, ending, ""))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _questions(matrix: TraitMatrix, at: int) -> Iterator[tuple[list[str], list[np.ndarray]]]:
    """Each couplet that a trait offers: its two conditions, and the taxa that may meet each."""
    trait, values = matrix.traits[at], matrix.X[:, at]
    if not trait.states:
        known = np.unique(values[~np.isnan(values)])
        for gap in np.argsort(-np.diff(known), kind="stable")[:_MOST_THRESHOLDS]:
            limit = float(f"{known[gap : gap + 2].mean():.6g}")
            yield _either_side(trait, limit), [~(values > limit), ~(values <= limit)]
        return
    cells = matrix.cells(at)
    possible = [set(states_in(cell)) & set(trait.states) or set(trait.states) for cell in cells]
    for position, state in enumerate(trait.states):
        has_other = np.array([bool(states - {state}) for states in possible])
        has_it = np.array([state in states for states in possible])
        yield _either_state(trait, position), [has_other, has_it]


def _either_side(trait: Trait, threshold: float) -> list[str]:
    limit = f"{threshold:.6g} {trait.unit}".strip()
    return [f"{trait.name} at most {limit}", f"{trait.name} more than {limit}"]


def _either_state(trait: Trait, state: int) -> list[str]:
    others = [trait.state_name(at) for at in range(len(trait.states)) if at != state]
    rest = " or ".join(others) if len(others) <= 3 else f"not {trait.state_name(state)}"
    return [f"{trait.name}: {rest}", f"{trait.name}: {trait.state_name(state)}"]


def printable(couplets: pd.DataFrame, title: str, preface: str) -> str:
    """The key as plain text, with a part for each context if it has that column."""
    lines = [title, "", textwrap.fill(preface, 88)]
    for lead in couplets.itertuples():
        if lead.lead == "a":
            lines.append("")
            if lead.couplet == 1 and "context" in couplets:
                lines += [f"For {lead.context}:", ""]
        end = lead.taxon or f"go to {lead.go_to}"
        if lead.references:
            end += f" ({lead.references})"
        start = f"{lead.couplet:>3}{lead.lead}. {lead.condition} "
        lines.append(f"{start}{'.' * max(87 - len(start + end), 3)} {end}")
    return "\n".join(lines) + "\n"
