"""What a classifier knows of specimens, before anything is promised."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

#: Keeps the logarithm of a probability of zero from vetoing an individual's other rows.
_LEAST_PROBABILITY = 1e-4


@dataclass
class Evidence:
    """A classifier's raw output. The lists have an entry per rank, from the broadest.

    Attributes
    ----------
    probabilities
        Each of shape (specimens, classes), before calibration. A class that the fit never saw
        has 0.
    novelty
        Each of shape (specimens, signs). Every sign rises as a specimen grows less like the
        references, such as the distance to the nearest ones or to its class's centre. The first
        is the main one, which alone can make a specimen ``unknown``.
    preserved
        The share of each specimen that is there, from 0 to 1.
    best
        Of shape (specimens, ranks): the class to name. A finer name lies within the broader one.
    """

    probabilities: list[np.ndarray]
    novelty: list[np.ndarray]
    preserved: np.ndarray
    best: np.ndarray

    @classmethod
    def at_one_rank(
        cls, probabilities: np.ndarray, novelty: np.ndarray, preserved: ArrayLike = 1.0
    ) -> "Evidence":
        """The evidence of a classifier that names the most probable class."""
        n = len(probabilities)
        shares = np.broadcast_to(np.asarray(preserved, dtype=float), n)
        best = probabilities.argmax(axis=1)[:, None]
        return cls([probabilities], [novelty.reshape(n, -1)], shares, best)

    @classmethod
    def join(cls, parts: Sequence["Evidence"]) -> "Evidence":
        """The specimens of several parts, one after another."""
        ranks = range(len(parts[0].probabilities))
        return cls(
            [np.concatenate([part.probabilities[rank] for part in parts]) for rank in ranks],
            [np.concatenate([part.novelty[rank] for part in parts]) for rank in ranks],
            np.concatenate([part.preserved for part in parts]),
            np.concatenate([part.best for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.preserved)

    def __getitem__(self, rows: np.ndarray) -> "Evidence":
        return Evidence(
            [each[rows] for each in self.probabilities],
            [each[rows] for each in self.novelty],
            self.preserved[rows],
            self.best[rows],
        )

    def pooled(
        self, groups: np.ndarray, correlation: float, lineages: np.ndarray | None = None
    ) -> "Evidence":
        """One row for each individual, from the rows of its teeth or bones.

        The :math:`n` rows of an individual are worth :math:`n / (1 + (n - 1) \\rho)` independent
        ones (Kish 1965), so their mean log probability is multiplied by that.

        Parameters
        ----------
        groups
            Each row's individual, numbered from 0.
        correlation
            :math:`\\rho`. With 1, further rows steady an answer but make it no surer.
        lineages
            With several ranks, the (lineages, ranks) combinations of classes that exist.

        Examples
        --------
        >>> rows = Evidence.at_one_rank(np.array([[0.75, 0.25]] * 2), np.zeros(2))
        >>> rows.pooled(np.array([0, 0]), correlation=0).probabilities[0].round(2).tolist()
        [[0.9, 0.1]]
        """
        # A row with nothing preserved says nothing, unless the individual has no other.
        says = self.preserved > 0
        says |= np.bincount(groups, says)[groups] == 0
        counts = np.bincount(groups, says)
        rows = np.flatnonzero(says)
        mean = sparse.csr_array(
            (1 / counts[groups[rows]], (groups[rows], rows)), shape=(len(counts), len(self))
        )
        worth = counts / (1 + (counts - 1) * correlation)
        logs = [
            worth[:, None] * (mean @ np.log(p + _LEAST_PROBABILITY)) for p in self.probabilities
        ]
        shares = [np.exp(each - each.max(axis=1, keepdims=True)) for each in logs]
        if lineages is None:
            best = np.column_stack([each.argmax(axis=1) for each in logs])
        else:
            by_rank = [each[:, lineages[:, rank]] for rank, each in enumerate(logs)]
            best = lineages[np.sum(by_rank, axis=0).argmax(axis=1)]
        return Evidence(
            [each / each.sum(axis=1, keepdims=True) for each in shares],
            [mean @ each for each in self.novelty],
            pd.Series(self.preserved).groupby(groups).max().to_numpy(),
            best,
        )


@dataclass
class Cases:
    """Held-out evidence beside the truth, from which statuses are learned.

    Attributes
    ----------
    truth
        Of shape (cases, ranks), with -1 where the specimen has no name.
    about
        A row per case, with these columns:

        ``row``, ``unit``
            The specimen and its individual.
        ``fold``
            The fit that answered it.
        ``withheld``
            The rank at which the specimen's whole class was left out of the fit, or -1 in an
            ordinary fold. Ordinary folds give only specimens whose class they saw.
        ``damage``
            0 for the specimen as it is, and otherwise the number of a simulated damage.
    """

    evidence: Evidence
    truth: np.ndarray
    about: pd.DataFrame

    @classmethod
    def of(
        cls,
        evidence: Evidence,
        truth: np.ndarray,
        rows: ArrayLike,
        units: ArrayLike,
        *,
        fold: ArrayLike = 0,
        withheld: ArrayLike = -1,
        damage: ArrayLike = 0,
    ) -> "Cases":
        """Gather cases. Each keyword is one value for all of them, or a value for each."""
        about = {"row": rows, "unit": units, "fold": fold, "withheld": withheld, "damage": damage}
        return cls(evidence, truth.reshape(len(evidence), -1), pd.DataFrame(about))

    @classmethod
    def join(cls, parts: Sequence["Cases"]) -> "Cases":
        """The cases of several fits, one after another."""
        return cls(
            Evidence.join([part.evidence for part in parts]),
            np.concatenate([part.truth for part in parts]),
            pd.concat([part.about for part in parts], ignore_index=True),
        )

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: np.ndarray) -> "Cases":
        about = self.about.iloc[rows].reset_index(drop=True)
        return Cases(self.evidence[rows], self.truth[rows], about)

    @property
    def withheld(self) -> np.ndarray:
        """The column ``withheld``."""
        return self.about["withheld"].to_numpy()

    @property
    def is_plain(self) -> np.ndarray:
        """Marks the undamaged specimens of ordinary folds."""
        return (self.withheld < 0) & (self.about["damage"].to_numpy() == 0)

    def weights(self) -> np.ndarray:
        """Make each specimen count once, however often it was repeated or damaged."""
        rows = pd.factorize(self.about["row"].to_numpy())[0]
        specimens = (self.withheld + 1) * len(rows) + rows
        return 1 / np.bincount(specimens)[specimens]

    def pooled(self, correlation: float, lineages: np.ndarray | None = None) -> "Cases":
        """The same cases with one for each individual, as ``predict --group`` answers them."""
        keys = self.about.assign(name=self.truth[:, -1])
        groups = keys.groupby(["unit", "name", "fold", "withheld", "damage"]).ngroup().to_numpy()
        first = np.unique(groups, return_index=True)[1]
        individuals = self[first]
        return replace(
            individuals,
            evidence=self.evidence.pooled(groups, correlation, lineages),
            about=individuals.about.assign(row=individuals.about["unit"]),
        )

    def correlation(self) -> float:
        """How alike the errors of one individual's rows are: their intraclass correlation.

        It is 1, the cautious value, where no individual has several rows.
        """
        plain = self[self.is_plain & (self.truth[:, -1] >= 0)]
        of_truth = plain.evidence.probabilities[-1][np.arange(len(plain)), plain.truth[:, -1]]
        losses = pd.Series(np.log(of_truth + _LEAST_PROBABILITY))
        by_individual = losses.groupby([plain.about["unit"], plain.about["fold"]])
        freedom = len(losses) - by_individual.ngroups
        if freedom == 0 or not losses.var() > 0:
            return 1.0
        within = ((losses - by_individual.transform("mean")) ** 2).sum() / freedom
        return float(np.clip(1 - within / losses.var(), 0, 1))
