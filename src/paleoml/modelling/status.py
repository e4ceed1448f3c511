"""Decide which names are ``ok``, ``uncertain`` and ``unknown``.

``ok`` promises that a share of such names is right on new individuals, when a share of the
specimens is of classes that training never saw. Everything here is learned from held-out cases.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.core.config import NamingSettings
from paleoml.modelling.calibration import Calibration, conformal_quantile
from paleoml.modelling.evidence import Cases, Evidence
from paleoml.modelling.guessing import NO_BETTER, Guessing, names_against_guessing
from paleoml.modelling.risk import RiskCurve
from paleoml.modelling.threshold import lowest_safe_score

#: Enough cases to fit a calibration's two parameters.
_MOST_TO_CALIBRATE = 1_500

#: The promise is an average, which many sure answers must not use to carry a doubtful one.
_LEAST_CONFIDENCE = 0.8

TOO_FEW = "the references are too few to vouch for any name, and more of them would help"
NONE_SAFE = "held-out tests found no answers of this model that were right often enough"


@dataclass
class Judgement:
    """One rank's calibrated answers, a row per specimen.

    Attributes
    ----------
    unseen
        The chance that the specimen is of a class that training never saw.
    risk
        The chance that the name is wrong, for that reason or any other.
    novel
        Whether it is too unlike the references for any guess to be worth having.
    """

    probabilities: np.ndarray
    candidates: np.ndarray
    best: np.ndarray
    unseen: np.ndarray
    risk: np.ndarray
    novel: np.ndarray
    ok: np.ndarray

    @property
    def confidence(self) -> np.ndarray:
        """The probability of the named class, if the specimen is of a known one."""
        return self.probabilities[np.arange(len(self.best)), self.best]

    @property
    def score(self) -> np.ndarray:
        """The chance that the name is right, which is what `ok` is decided by."""
        cannot_pass = self.novel | (self.confidence < _LEAST_CONFIDENCE)
        return np.where(cannot_pass, -np.inf, 1 - self.risk)


@storable("status.rule")
@dataclass
class Rule:
    """How one rank's names are judged, for specimens that are about equally well preserved."""

    calibration: Calibration
    unseen: RiskCurve | None
    novelty_limit: float
    threshold: float = np.inf
    mistakes: RiskCurve | None = None

    @classmethod
    def fit(cls, cases: Cases, rank: int, settings: NamingSettings) -> "Rule":
        """Learn all but the threshold, which depends on the other ranks too."""
        named = cases.truth[:, rank] >= 0
        known = named & (cases.withheld < 0)
        raw, novelty = cases.evidence.probabilities[rank], cases.evidence.novelty[rank]
        calibration = Calibration(settings.coverage)
        if not known.any():
            return cls(calibration.fit(np.ones((1, raw.shape[1])), np.zeros(1, int)), None, np.inf)
        some = np.flatnonzero(known)[:: 1 + known.sum() // _MOST_TO_CALIBRATE]
        calibration.fit(raw[some], cases.truth[some, rank])
        # A genus must also admit species that it has not met.
        admitted = known | (named & (cases.withheld > rank) & _has_own_class(cases, rank))
        limit = conformal_quantile(novelty[admitted, 0], 1 - settings.false_alarm_rate)
        is_unseen = named & (cases.withheld >= 0) & ~admitted
        used = admitted | is_unseen
        best = cases.evidence.best[:, rank]
        confidence = calibration.calibrate(raw)[np.arange(len(best)), best]
        weights = cases.weights() * np.where(admitted & ~known, settings.unseen_share, 1)
        unseen = RiskCurve.fit(
            novelty[used], confidence[used], is_unseen[used], weights[used], settings.unseen_share
        )
        mistakes = _mistake_curve(cases, rank, confidence, settings.unseen_share)
        return cls(calibration, unseen, limit, mistakes=mistakes)

    def judge(self, evidence: Evidence, rank: int) -> Judgement:
        """Calibrate the evidence at this rank, with nothing `ok` yet."""
        probabilities = self.calibration.calibrate(evidence.probabilities[rank])
        rows, best, novelty = (
            np.arange(len(evidence)),
            evidence.best[:, rank],
            evidence.novelty[rank],
        )
        candidates = self.calibration.candidates(probabilities)
        candidates[rows, best] = True
        confidence = probabilities[rows, best]
        unseen = self.unseen(novelty, confidence) if self.unseen else np.zeros(len(rows))
        risk = (
            self.mistakes(novelty, confidence) if self.mistakes else 1 - confidence * (1 - unseen)
        )
        novel = (novelty[:, 0] > self.novelty_limit) | (unseen > 0.5) | (evidence.preserved == 0)
        return Judgement(probabilities, candidates, best, unseen, risk, novel, np.zeros_like(novel))

    def passes(self, judgement: Judgement, novelty: np.ndarray) -> np.ndarray:
        """Mark the names that are safe."""
        return judgement.score >= self.threshold


@storable("status.trust")
@dataclass
class Trust:
    """A model's rules for its statuses: for each band of preservation, a rule per rank.

    Attributes
    ----------
    edges
        The preserved shares at which a new band begins.
    guessing
        The test of the model against guessing, which it passes if any rank does.
    why_never
        Why no name can be ``ok``, if none can.
    """

    edges: np.ndarray
    rules: list[list[Rule]]
    guessing: Guessing
    why_never: str = ""

    @classmethod
    def fit(
        cls, cases: Cases, settings: NamingSettings, edges: Sequence[float] | np.ndarray = ()
    ) -> "Trust":
        """Learn from ordinary folds and withheld classes. The promise is kept within each band."""
        cases = cases[cases.evidence.preserved > 0]
        ranks = range(cases.truth.shape[1])
        tests = [_against_guessing(cases, rank) for rank in ranks]
        bands = np.digitize(cases.evidence.preserved, edges)
        rules = []
        for band in range(len(edges) + 1):
            own = cases[bands == band]
            rules.append([Rule.fit(own, rank, settings) for rank in ranks])
            _set_thresholds(rules[-1], own, [test.beaten for test in tests], settings)
        guessing = max(tests, key=lambda test: test.beaten)
        why_never = ""
        if not guessing.beaten:
            why_never = NO_BETTER
        elif all(np.isinf(rule.threshold) for band in rules for rule in band):
            # Twice the fewest that could show the level, were every answer right.
            is_small = cases.about["unit"].nunique() < 2 / (1 - settings.ok_level)
            why_never = TOO_FEW if is_small else NONE_SAFE
        return cls(np.asarray(edges, dtype=float), rules, guessing, why_never)

    def judge(self, evidence: Evidence) -> list[Judgement]:
        """Judge specimens at every rank. What is ``ok`` at one rank is so at the broader ones."""
        bands = np.digitize(evidence.preserved, self.edges)
        parts = []
        for band, rules in enumerate(self.rules):
            own = evidence[bands == band]
            judged, ok = _judge_ranks(rules, own), np.zeros(len(own), dtype=bool)
            for rank in reversed(range(len(rules))):
                ok = judged[rank].ok = ok | rules[rank].passes(judged[rank], own.novelty[rank])
            parts.append(judged)
        back = np.argsort(np.argsort(bands, kind="stable"))
        return [_joined(at_rank, back) for at_rank in zip(*parts, strict=True)]

    def split_bands(self, edges: Sequence[float]) -> None:
        """Part the bands at these further edges. Each part keeps a copy of its band's rules."""
        finer = np.union1d(self.edges, edges)
        parents = np.digitize(np.append(0, finer), self.edges)
        self.edges, self.rules = finer, [[replace(r) for r in self.rules[at]] for at in parents]

    def can_be_ok(self, preserved: np.ndarray, rank: int) -> np.ndarray:
        """Whether any specimen so well preserved can be ``ok`` at this rank."""
        possible = np.array([np.isfinite(rules[rank].threshold) for rules in self.rules])
        return possible[np.digitize(preserved, self.edges)]


def mixtures(cases: Cases, unseen_share: float) -> np.ndarray:
    """Weights that make `unseen_share` of the specimens withheld ones: a row per withheld rank.

    The ordinary specimens alone make the first row.
    """
    weights, is_ordinary = cases.weights(), cases.withheld < 0
    ordinary = weights * is_ordinary
    rows = [ordinary]
    for rank in np.unique(cases.withheld[~is_ordinary]):
        withheld = weights * (cases.withheld == rank)
        withheld *= ordinary.sum() / withheld.sum()
        rows.append((1 - unseen_share) * ordinary + unseen_share * withheld)
    return np.array(rows)


def _mistake_curve(
    cases: Cases, rank: int, confidence: np.ndarray, unseen_share: float
) -> RiskCurve | None:
    """Signs of novelty foretell mistakes among known classes too. None where they do not."""
    weights = mixtures(cases, unseen_share)
    weights = weights[1:].mean(axis=0) if len(weights) > 1 else weights[0]
    # Only names that could pass are worth fitting to.
    used = (cases.truth[:, rank] >= 0) & (confidence > 0.5) & (weights > 0)
    wrong = (cases.evidence.best[:, rank] != cases.truth[:, rank])[used]
    if wrong.all() or not wrong.any():
        return None
    share = float(np.average(wrong, weights=weights[used]))
    novelty = cases.evidence.novelty[rank][used]
    curve = RiskCurve.fit(novelty, confidence[used], wrong, weights[used], share)
    return curve if curve.slopes.any() else None


def _judge_ranks(rules: list[Rule], evidence: Evidence) -> list[Judgement]:
    """A specimen that is unlike every genus is unlike every species too."""
    judged = [rule.judge(evidence, rank) for rank, rule in enumerate(rules)]
    for rank in range(1, len(judged)):
        judged[rank] = replace(judged[rank], novel=judged[rank].novel | judged[rank - 1].novel)
    return judged


def _set_thresholds(
    rules: list[Rule], cases: Cases, beat_guessing: list[bool], settings: NamingSettings
) -> None:
    """From the finest rank up, so that the promise holds for the finest ``ok`` name of each."""
    is_ordinary = cases.withheld < 0
    if not is_ordinary.any() or (is_ordinary.all() and settings.unseen_share > 0):
        return
    ordinary = cases.about[is_ordinary]
    unit_size = ordinary["row"].nunique() / ordinary["unit"].nunique()
    weights = mixtures(cases, settings.unseen_share)
    finest = cases.withheld.max()
    n_withheld = len(np.unique(cases.truth[cases.withheld == finest, finest]))
    class_share = settings.unseen_share / (n_withheld + 1)
    passed, wrong = np.zeros((2, len(cases)), dtype=bool)
    judged = _judge_ranks(rules, cases.evidence)
    for rank in reversed(range(len(rules))):
        if not beat_guessing[rank]:
            continue
        truth = cases.truth[:, rank]
        scores = np.where(passed, np.inf, np.where(truth >= 0, judged[rank].score, -np.inf))
        wrong = np.where(passed, wrong, judged[rank].best != truth)
        rules[rank].threshold = lowest_safe_score(
            scores, wrong, weights, settings.ok_level, unit_size, class_share
        )
        passed = scores >= rules[rank].threshold


def _against_guessing(cases: Cases, rank: int) -> Guessing:
    plain = cases.is_plain & (cases.truth[:, rank] >= 0)
    guesses, truth = cases.evidence.best[plain, rank], cases.truth[plain, rank]
    return names_against_guessing(guesses, truth, cases.about["unit"][plain])


def _has_own_class(cases: Cases, rank: int) -> np.ndarray:
    """Mark the cases whose class at this rank holds other classes than the withheld one."""
    marked = np.zeros(len(cases), dtype=bool)
    for finer in range(rank + 1, cases.truth.shape[1]):
        names = cases.truth[:, [rank, finer]]
        pairs = np.unique(names[(names >= 0).all(axis=1)], axis=0)
        parents, counts = np.unique(pairs[:, 0], return_counts=True)
        marked |= (cases.withheld == finer) & np.isin(names[:, 0], parents[counts > 1])
    return marked


def _joined(parts: Sequence[Judgement], order: np.ndarray) -> Judgement:
    names = vars(parts[0])
    return Judgement(*(np.concatenate([vars(p)[name] for p in parts])[order] for name in names))
