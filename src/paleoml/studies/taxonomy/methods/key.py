"""A dichotomous identification key, from a classification tree."""

import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from paleoml.studies.taxonomy.inputs.traits import Trait
from paleoml.studies.taxonomy.methods.encoding import OneHot

_MOST_LEADS = 200
_USUALLY_KNOWN = 0.7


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
        return pd.DataFrame(
            rows, columns=["couplet", "lead", "condition", "go_to", "taxon", "references"]
        )

    def _conditions(self, node: int, traits: list[Trait]) -> list[str]:
        feature, threshold = self.tree.tree_.feature[node], self.tree.tree_.threshold[node]
        trait, state = traits[self.encoding.trait[feature]], self.encoding.state[feature]
        if state < 0:
            limit = f"{threshold:.6g} {trait.unit}".strip()
            texts = [f"{trait.name} at most {limit}", f"{trait.name} more than {limit}"]
        else:
            others = trait.states[:state] + trait.states[state + 1 :]
            rest = " or ".join(others) if len(others) <= 3 else f"not {trait.states[state]}"
            texts = [f"{trait.name}: {rest}", f"{trait.name}: {trait.states[state]}"]
        unknown = self.encoding.unscaled(np.full((1, len(traits)), np.nan))[0, feature]
        texts[int(np.float32(unknown) > threshold)] += " *"
        return texts


def printable(couplets: pd.DataFrame, rank: str, accuracy: float) -> str:
    """The key as plain text."""
    preface = (
        f"It named {accuracy:.0%} of held-out specimens rightly. If a trait cannot be seen, follow "
        "the lead marked *, and treat the result with care. After each name is the number of "
        "reference specimens that end there and belong to it."
    )
    lines = [f"Key to {rank}", "", textwrap.fill(preface, 88)]
    for lead in couplets.itertuples():
        end = f"{lead.taxon} ({lead.references})" if lead.taxon else f"go to {lead.go_to}"
        start = f"{lead.couplet:>3}{lead.lead}. {lead.condition} "
        lines += [""] * (lead.lead == "a") + [f"{start}{'.' * max(87 - len(start + end), 3)} {end}"]
    return "\n".join(lines) + "\n"
