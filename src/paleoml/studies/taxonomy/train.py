"""Train the taxonomy study: choose and score a model, then describe the taxa and traits."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from paleoml.core.results import Result, Score, Trial, fold_digest, fold_table
from paleoml.modelling.cache import remembered
from paleoml.modelling.cells import Cell, HeldOut
from paleoml.modelling.evidence import Cases
from paleoml.modelling.guessing import NO_BETTER, commonest_share, verdict
from paleoml.modelling.promise import measure_promise
from paleoml.modelling.search import Search
from paleoml.modelling.status import Trust
from paleoml.report.italics import italic_names
from paleoml.studies.taxonomy import placement
from paleoml.studies.taxonomy.config import PUBLISHED, Settings
from paleoml.studies.taxonomy.cross_validation import AGREED, ALONE, CrossValidation
from paleoml.studies.taxonomy.inputs.data import Specimens
from paleoml.studies.taxonomy.inputs.individuals import fingerprints
from paleoml.studies.taxonomy.inputs.ranks import encode_names
from paleoml.studies.taxonomy.methods.classifiers import unchecked
from paleoml.studies.taxonomy.methods.estimator import all_cells, fit_identifier
from paleoml.studies.taxonomy.methods.identifier import TO_NAMED_CLASS
from paleoml.studies.taxonomy.methods.sample import Sample, thin
from paleoml.studies.taxonomy.methods.training import Training
from paleoml.studies.taxonomy.model import Collection, Model, Ordination, Placement, Rank
from paleoml.studies.taxonomy.outputs import findings, grouping, keys, statuses, wording
from paleoml.studies.taxonomy.paper import run_scenarios

BASELINE = "commonest-class"
# The paper's best classifier for species, to compare with when another method is named.
_PAPERS_CHOICE = "lr"
# Bands of preservation begin at these shares of what nearly all references have.
_BAND_EDGES = np.array([0.35, 0.65, 0.9])


def train(data: Specimens, settings: Settings) -> Result:
    """Run the whole study."""
    needed = data.names if data.is_descriptive else data.names.iloc[:, :1]
    has_name = needed.notna().all(axis=1).to_numpy()
    data = data.rows(np.flatnonzero(has_name & ~np.isnan(data.matrix.X).all(axis=1)))
    classes, sample = as_sample(data)
    training = Training(sample, settings)
    groups = grouping.group(data, training, settings)
    with unchecked():
        if data.is_descriptive:
            result = _describe(data, training, groups, settings)
        else:
            result = _classify(data, classes, sample, training, groups, settings)
    grouping.add_groups(result, groups)
    findings.add_columns(result, data)
    for column, names in data.names.items():
        result.taxa += italic_names(names.dropna().unique(), column)
    return result


def as_sample(data: Specimens) -> tuple[list[list[str]], Sample]:
    """Each rank's classes, and the specimens as arrays. With no label, all are of one class."""
    names, doubted = data.names, data.doubted.to_numpy(dtype=bool)
    if names.columns.empty:
        names, doubted = names.assign(label=""), np.zeros((len(names), 1), dtype=bool)
    classes, y = encode_names(names)
    traits = data.matrix.traits
    return classes, Sample(
        X=data.matrix.X,
        n_states=np.where([bool(trait.ordered) for trait in traits], 0, data.matrix.n_states),
        y=y,
        n_classes=list(map(len, classes)),
        individuals=data.individuals,
        contexts=data.contexts,
        doubted=doubted,
        maybe_ordered=np.array([trait.ordered is None for trait in traits]),
    )


def _classify(
    data: Specimens,
    classes: list[list[str]],
    sample: Sample,
    training: Training,
    groups: grouping.Groups,
    settings: Settings,
) -> Result:
    rows = training.thinned
    lineages = np.unique(sample.y[(sample.y >= 0).all(axis=1)], axis=0)
    columns = pd.factorize(np.array([trait.column for trait in data.matrix.traits]))[0]
    validation = CrossValidation(
        sample.rows(rows), lineages, columns, _fold_ids(data)[rows], settings
    )
    cells = [
        cell
        for cell in all_cells(settings.grid)
        if settings.method in ("auto", cell.method) or cell.method == _PAPERS_CHOICE
    ]
    found = validation.search(cells)
    saved = cells[validation.best_cell(found, settings.method, found.held_out)]
    guesses = {
        method: validation.nested_guesses(found, method)
        for method in dict.fromkeys([settings.method, *(cell.method for cell in cells)])
    }

    whole = float(np.median(training.references.completeness(validation.sample.X))) or 1.0
    every_case = validation.cases(saved)
    every_case.evidence.preserved = (every_case.evidence.preserved / whole).clip(max=1)
    cases = validation.testable(every_case)
    beats_guessing = validation.beats_guessing(guesses[settings.method])
    trust = _fit_trust(cases, settings, beats_guessing)
    promise = measure_promise(trust, cases, classes, settings)
    correlation, pooled_trust, pooled_promise = cases.correlation(), trust, None
    if len(np.unique(validation.sample.individuals)) < 0.9 * len(rows):
        pooled = cases.pooled(correlation, lineages)
        pooled_trust = _fit_trust(pooled, settings, beats_guessing)
        pooled_promise = measure_promise(pooled_trust, pooled, classes, settings)

    shown = training.features[groups.placed]
    identifier = remembered(("fit", saved), partial(fit_identifier, saved, training, lineages))
    model = Model(
        traits=groups.traits,
        within=data.within,
        id_column=data.id_column,
        ranks=_ranks(data.names.columns, classes, cases),
        identifier=replace(identifier, whole=whole),
        reference_ids=data.ids[rows],
        trust=trust,
        pooled_trust=pooled_trust,
        correlation=correlation,
        collection=Collection(
            data.matrix.X[rows],
            training.own_contexts[rows],
            Ordination.fit(groups.places, groups.place_labels, shown),
            np.unique(fingerprints(data.matrix.X, data.ids, data.individual_names)),
        ),
    )
    result = Result(
        model=model,
        method=saved.method,
        parameters=saved.parameters,
        metric="accuracy",
        protocol=wording.protocol(data, settings, validation.n_folds),
        scores=_scores(validation, guesses),
        folds=fold_digest(fold.test for fold in validation.folds),
        fold_table=fold_table(validation.scored_folds(), data.ids[rows]),
        trials=_trials(validation, found, model.ranks),
        methods_text=wording.methods(data, settings, saved, validation.n_folds),
        prediction_columns=model.columns(),
        guessing=trust.guessing,
        notes=wording.notes(data, validation.sample, model.ranks),
        explanations=wording.EXPLANATIONS,
    )
    searched = data.rows(rows)
    keys.add_keys(result, validation, searched)
    findings.add_scores(result, validation, guesses, searched.ids)
    statuses.add_promise(result, promise, cases, settings)
    if pooled_promise is not None:
        statuses.add_individuals(result, pooled_promise, every_case, validation)
    statuses.add_suspects(result, every_case, validation.sample, searched)
    if searched.apart is not None:
        _compare_with_copies_apart(result, validation, saved, searched.apart)
    published = [cell for cell in cells if cell.method in PUBLISHED]
    adjusted = replace(validation.sample, X=training.sample.X[rows])
    scenarios = run_scenarios(adjusted, data.trait_groups, published, settings)
    findings.add_scenarios(result, scenarios, adjusted, data.trait_groups)
    result.summary = wording.summary(result, data)
    return result


def _fold_ids(data: Specimens) -> np.ndarray:
    """Each row's individual, or its id, or else a hash of its traits; never its position."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(data.matrix.X), index=False).astype(str)
    names = pd.Series(data.ids if data.individual_names is None else data.individual_names)
    return names.mask(names.str.fullmatch(r"(row)? \d+"), hashes).to_numpy(dtype=object)


def _fit_trust(cases: Cases, settings: Settings, beats_guessing: bool) -> Trust:
    """Learn the statuses in bands of preservation, of which the top one holds the references."""
    preserved = cases.evidence.preserved
    is_whole = (cases.about["damage"] == 0).to_numpy() & (preserved > 0)
    usual = np.quantile(preserved[is_whole], 0.1) if is_whole.any() else 1
    ordinary = np.sort(preserved[(cases.withheld < 0) & (preserved > 0)])
    edges = usual * _BAND_EDGES
    # An edge with no case between it and the last would make a band that nothing calibrates.
    below = np.searchsorted(ordinary, edges)
    trust = Trust.fit(cases, settings, edges[np.diff(below, prepend=0) > 0])
    # The cases come from the cell that scored best, so its nested score must pass the test too.
    return trust if beats_guessing else replace(trust, guessing=verdict(False), why_never=NO_BETTER)


def _ranks(names: pd.Index, classes: list[list[str]], cases: Cases) -> list[Rank]:
    """Give each rank a distinct prefix for its columns, metrics and files."""
    prefixes = [re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:40] for name in names]
    ranks = []
    for at, (name, key) in enumerate(zip(names, prefixes, strict=True)):
        is_right = cases.is_plain & (cases.evidence.best[:, at] == cases.truth[:, at])
        distances = cases.evidence.novelty[at][is_right, TO_NAMED_CLASS]
        typical = np.quantile(distances, np.linspace(0, 1, 100)) if len(distances) else distances
        is_distinct = key and prefixes.count(key) == 1
        ranks.append(Rank(name, key if is_distinct else f"rank_{at + 1}", classes[at], typical))
    return ranks


def _scores(validation: CrossValidation, guesses: dict[str, HeldOut]) -> list[Score]:
    method = validation.settings.method
    saved = validation.accuracies(guesses[method], -1).tolist()
    truth = validation.sample.y[validation.scorable[:, -1], -1]
    scores = [
        Score(method, "saved", saved),
        Score(BASELINE, "baseline", [commonest_share(truth)] * len(saved)),
    ]
    for name, held_out in guesses.items():
        if name in PUBLISHED:
            scores.append(
                Score(name, "published", validation.accuracies(held_out, -1, ALONE).tolist())
            )
        elif name != "auto":
            scores.append(Score(name, "candidate", validation.accuracies(held_out, -1).tolist()))
    return scores


def _trials(validation: CrossValidation, found: Search, ranks: list[Rank]) -> list[Trial]:
    """Each cell's held-out scores at the finest rank, with its mean at every rank."""
    by_rank = [validation.accuracies(found.held_out, at, AGREED) for at in range(len(ranks))]
    return [
        Trial(
            cell.method,
            cell.parameters,
            by_rank[-1][:, at].tolist(),
            {
                f"accuracy_{r.key}": float(s[:, at].mean())
                for r, s in zip(ranks, by_rank, strict=True)
            },
        )
        for at, cell in enumerate(found.cells)
    ]


def _compare_with_copies_apart(
    result: Result, validation: CrossValidation, saved: Cell, apart: np.ndarray
) -> None:
    loose = replace(validation, sample=replace(validation.sample, individuals=apart))
    found = loose.search([saved], nested=False, label="Testing near copies apart")
    inflated = float(loose.accuracies(found.held_out, -1).mean())
    result.metrics["accuracy_with_near_copies"] = inflated
    honest = np.mean(result.scores[0].folds)
    result.notes.insert(
        0,
        f"Many rows are near copies of others. The accuracy is {honest:.2f} without a specimen's "
        f"near copies in training, and would be {inflated:.2f} with them.",
    )


def _describe(
    data: Specimens, training: Training, groups: grouping.Groups, settings: Settings
) -> Result:
    """The paper's first half, for references that cannot test a classifier."""
    rows = np.union1d(groups.placed, thin(training.sample.y[:, -1], 2000, settings.seed))
    matrix = groups.adjusted.rows(rows)
    label = data.names.columns[-1] if data.names.shape[1] else None
    names = data.names[label].to_numpy(dtype=object) if label else data.ids
    placed = np.searchsorted(rows, groups.placed)
    usual = float(groups.distances.sum() / max(np.count_nonzero(groups.distances), 1))
    shown = matrix.rows(placed)
    ranking, distances, counts = placement.ranking_distances(shown, shown, usual)
    np.fill_diagonal(ranking, np.inf)
    to_nearest = distances[np.arange(len(placed)), ranking.argmin(axis=1)]
    model = Placement(
        matrix=matrix,
        within=data.within,
        contexts=training.contexts,
        id_column=data.id_column,
        label=label,
        names=names[rows],
        groups=groups.of_rows[rows],
        placed=placed,
        ordination=Ordination.by_distances(groups.places, groups.place_labels, distances),
        usual_distance=usual,
        farthest=float(np.quantile(to_nearest, 1 - settings.false_alarm_rate, method="higher")),
    )
    result = Result(
        model=model,
        method="nearest-reference",
        parameters={},
        metric="accuracy",
        protocol=wording.why_untested(data),
        scores=[],
        folds=fold_digest([]),
        trials=[],
        methods_text=wording.descriptive_methods(data, settings),
        prediction_columns=model.columns(),
        promise=[f"No answer will be ok. {wording.why_untested(data)}"],
        summary=wording.descriptive_summary(data, groups),
    )
    findings.add_distances(result, names[groups.placed], distances, counts)
    keys.add_descriptive_key(result, data, groups, settings.seed)
    return result
