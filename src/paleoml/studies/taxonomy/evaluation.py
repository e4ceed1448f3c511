"""Score the chosen models on the outer folds, whole and with traits hidden."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from paleoml.core import parallel
from paleoml.studies.taxonomy.config import Settings
from paleoml.studies.taxonomy.identifier import Evidence, Identifier
from paleoml.studies.taxonomy.sample import Sample
from paleoml.studies.taxonomy.search import Search, train_without
from paleoml.studies.taxonomy.training import Cell
from paleoml.studies.taxonomy.trust import Trust

BASELINE = "commonest-class"
SAVED = "saved"
HIDDEN_SHARES = (0, 0.2, 0.5, 0.75, 0.9)


@dataclass
class Context:
    """What every fit needs.

    `columns` numbers each trait's column in the file: traits from one column are hidden together.
    """

    sample: Sample
    lineages: np.ndarray
    columns: np.ndarray
    settings: Settings


@dataclass
class HeldOut:
    """The saved cells' evidence on held-out specimens, with a row per repeat and hidden share.

    Attributes
    ----------
    rows, hidden
        The specimen, and the share of its traits that was hidden.
    apart
        The strangeness that the specimen would have as a new species of its genus.
    """

    evidence: Evidence
    rows: np.ndarray
    hidden: np.ndarray
    apart: np.ndarray


@dataclass
class Evaluation:
    """The outer folds' results. `guesses` has a (rows, ranks) matrix per method and fold."""

    tests: list[np.ndarray]
    guesses: dict[str, list[np.ndarray]]
    held_out: HeldOut

    def accuracies(self, method: str, sample: Sample, rank: int) -> np.ndarray:
        """A method's accuracy in each fold that has something to score."""
        scorable = sample.scorable()[:, rank]
        hits = [
            (guess[:, rank] == sample.y[test, rank])[scorable[test]]
            for test, guess in zip(self.tests, self.guesses[method], strict=True)
        ]
        return np.array([each.mean() for each in hits if len(each)])


def evaluate(context: Context, found: Search, saved: list[Cell]) -> Evaluation:
    """Test each outer fold on the cells that its inner folds chose.

    `saved` holds the final model's cell at each rank, whose probabilities are to be calibrated.
    """
    ranks = range(len(saved))
    methods = {SAVED: context.settings.method} | {cell.method: cell.method for cell in found.cells}
    tasks = [
        (
            test,
            {name: [found.choose(m, rank, fold) for rank in ranks] for name, m in methods.items()},
        )
        for fold, test in enumerate(found.tests)
    ]
    outcomes = parallel.run(partial(_test_fold, context, saved), tasks, "Testing")
    parts = [part for _, part in outcomes]
    held_out = HeldOut(
        Evidence.join([part.evidence for part in parts]),
        *(
            np.concatenate([getattr(p, name) for p in parts])
            for name in ("rows", "hidden", "apart")
        ),
    )
    guesses = {name: [fold[name] for fold, _ in outcomes] for name in outcomes[0][0]}
    return Evaluation(found.tests, guesses, held_out)


def fit_trust(context: Context, held_out: HeldOut, rank: int, among: np.ndarray) -> Trust:
    """Calibrate a rank on the held-out answers that the mask `among` allows."""
    sample, settings = context.sample, context.settings
    rows = among & sample.scorable()[held_out.rows, rank] & (held_out.evidence.completeness > 0)
    evidence = replace(held_out.evidence, strangeness=held_out.apart).rows(rows)
    truth = sample.y[held_out.rows[rows], rank]
    return Trust.fit(evidence, truth, rank, settings.coverage, settings.false_alarm_rate)


def _test_fold(
    context: Context, saved: list[Cell], task: tuple[np.ndarray, dict[str, list[Cell]]]
) -> tuple[dict[str, np.ndarray], HeldOut]:
    test, choices = task
    training, X = train_without(context.sample, test, context.settings), context.sample.X[test]
    commonest = [rank.seen[np.bincount(rank.y).argmax()] for rank in training.ranks]
    guesses = {BASELINE: np.tile(commonest, (len(test), 1))}
    for method, cells in choices.items():
        if method == SAVED:
            guesses[method] = training.identifier(cells, context.lineages).evidence(X).best
        else:
            fits = [rank.fit(cell) for rank, cell in zip(training.ranks, cells, strict=True)]
            guesses[method] = np.column_stack([fit.predict(X).argmax(axis=1) for fit in fits])
    return guesses, _with_traits_hidden(context, training.identifier(saved, context.lineages), test)


def _with_traits_hidden(context: Context, identifier: Identifier, test: np.ndarray) -> HeldOut:
    rows, hidden = np.tile(test, len(HIDDEN_SHARES)), np.repeat(HIDDEN_SHARES, len(test))
    draws = np.random.default_rng([context.settings.seed, *test]).random(
        (len(rows), len(context.columns))
    )
    X = np.where(draws[:, context.columns] < hidden[:, None], np.nan, context.sample.X[rows])
    distances = identifier.distances(X)
    evidence = identifier.evidence(X, distances)
    # A genus must also admit species that it has not met, so its limit is set by their distance.
    y, references = context.sample.y[rows], identifier.references.classes
    other_species = y[:, [-1]] != references[:, -1]
    apart = evidence.strangeness.copy()
    for rank in range(y.shape[1] - 1):
        has_sisters = (other_species & (y[:, [rank]] == references[:, rank])).any(axis=1)
        to_others = distances[rank].min(axis=1, where=other_species, initial=np.inf)
        apart[has_sisters, rank] = to_others[has_sisters]
    return HeldOut(evidence, rows, hidden, apart)
