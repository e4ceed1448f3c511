"""The layout of a bundle's ``manifest.json``."""

import hashlib
import json
import statistics
from typing import Any

from pydantic import BaseModel

from paleoml.core.results import Summary
from paleoml.datasets.source import Source
from paleoml.modelling.guessing import Guessing
from paleoml.validation.outcome import ValidationReport

FORMAT = "paleoml-bundle"
FORMAT_VERSION = 2


class MethodScore(BaseModel):
    """One method's held-out score on each fold."""

    method: str
    role: str
    folds: list[float]

    @property
    def mean(self) -> float | None:
        """The mean over folds, if there are any."""
        return statistics.fmean(self.folds) if self.folds else None

    @property
    def sd(self) -> float | None:
        """The standard deviation over folds, if there are several."""
        return statistics.stdev(self.folds) if len(self.folds) > 1 else None


class Manifest(BaseModel):
    """What a bundle holds and how it was made.

    `files` has the SHA-256 of every other file, and `private` names those that hold exact
    positions. A copy without them has the hash of the whole bundle as `original`.
    """

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    study: str
    dataset: str | None
    source: Source | None
    data: dict[str, str]
    configuration: dict[str, Any]
    versions: dict[str, str]
    method: str
    parameters: dict[str, Any]
    metric: str
    protocol: str
    folds: str
    scores: list[MethodScore]
    methods_text: str
    notes: list[str]
    prediction_columns: dict[str, str]
    figures: dict[str, str]
    shown: dict[str, str]
    validation: ValidationReport
    guessing: Guessing | None = None
    promise: list[str] = []
    summary: Summary = Summary()
    headings: dict[str, str] = {}
    explanations: dict[str, str] = {}
    taxa: list[str] = []
    private: list[str] = []
    original: str | None = None
    files: dict[str, str] = {}

    @property
    def warning(self) -> str:
        """The sentence of a model that could not be shown to beat guessing, or nothing."""
        return self.guessing.sentence if self.guessing and not self.guessing.beaten else ""

    @property
    def public(self) -> bool:
        """Whether the user said that the data set's positions may be shared."""
        return bool(self.configuration.get("inputs", {}).get("public"))

    @property
    def simulated(self) -> bool:
        """Whether the data came from a simulator."""
        named_so = (self.dataset or "").startswith("simulated")
        return named_so or bool(self.source and self.source.simulated)

    @property
    def data_hash(self) -> str:
        """One fingerprint of all the input files, short enough for MLflow."""
        return hashlib.sha256(json.dumps(self.data, sort_keys=True).encode()).hexdigest()[:32]

    def score_of(self, role: str) -> MethodScore | None:
        """The first measured score with this role."""
        return next((score for score in self.scores if score.role == role and score.folds), None)

    def best_published(self) -> MethodScore | None:
        """The published method with the highest score."""
        published = [score for score in self.scores if score.role == "published" and score.folds]
        return max(published, key=lambda score: score.mean or 0.0, default=None)

    def skill(self, score: MethodScore | None) -> float | None:
        """The share of the baseline's shortfall from a perfect score that a method makes up."""
        baseline = self.score_of("baseline")
        if not score or not baseline or score.mean is None or baseline.mean in (None, 1):
            return None
        assert baseline.mean is not None
        return (score.mean - baseline.mean) / (1 - baseline.mean)

    def headline(self) -> dict[str, float]:
        """The figures that every study has, where they could be measured."""
        saved, baseline = self.score_of("saved"), self.score_of("baseline")
        published = self.best_published()
        figures = {
            "score": saved and saved.mean,
            "score_sd": saved and saved.sd,
            "baseline": baseline and baseline.mean,
            "published": published and published.mean,
            "skill": self.skill(saved),
        }
        return {name: value for name, value in figures.items() if isinstance(value, float)}
