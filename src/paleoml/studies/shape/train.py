"""Train on a collection: compare the methods, fit the chosen one, and gather what they showed."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.metrics.pairwise import euclidean_distances

from paleoml.core.results import Result, fold_digest, fold_table
from paleoml.modelling.cache import remembered, remembered_each
from paleoml.modelling.evidence import Cases
from paleoml.modelling.promise import measure_promise
from paleoml.modelling.status import Trust
from paleoml.report.italics import italic_names
from paleoml.studies.shape import examining, paper
from paleoml.studies.shape.config import SIZED_KERNELS, TOPOLOGICAL, Settings
from paleoml.studies.shape.features import Comparison
from paleoml.studies.shape.inputs.data import Collection
from paleoml.studies.shape.inputs.duplicates import copy_sets, landmark_fingerprint
from paleoml.studies.shape.methods import breakage
from paleoml.studies.shape.methods.morphospace import BAND_EDGES, WHOLE, Morphospace, Placement
from paleoml.studies.shape.methods.procrustes import ProcrustesAlignment, centroid_sizes
from paleoml.studies.shape.methods.screening import LandmarkScreen
from paleoml.studies.shape.methods.signatures import form_distances, form_scales
from paleoml.studies.shape.model import ANSWER_COLUMNS, Identifier
from paleoml.studies.shape.outputs import places, scoring, wording
from paleoml.studies.shape.problems import LandmarkProblem, ScanProblem
from paleoml.studies.shape.search import Choices, compare_methods, damaged_cases, whole_cases

_DAMAGED_COPIES = 400
_MISFIT_MARGIN = 1.1
# With fewer individuals, half of the simulated breaks are too few to set a threshold by.
_ENOUGH_TO_PART_HALVES = 100


@dataclass(frozen=True)
class _Fitted:
    """What either kind of input comes to, before its statuses are learned.

    `overall` holds the distances between references, and `damaged` their simulated breaks.
    """

    choices: Choices
    examiner: examining.ScanExaminer | examining.LandmarkExaminer
    space: Morphospace
    fingerprints: np.ndarray
    sizes: np.ndarray
    overall: np.ndarray
    damaged: list[tuple[int, Placement]]
    findings: paper.Findings


def train(data: Collection, settings: Settings, comparison: Comparison | None = None) -> Result:
    """Score every method on the same splits, and fit the saved one to all specimens."""
    names, labels = data.labelled["specimen"].tolist(), data.labelled["label"].tolist()
    classes, truth = np.unique(labels, return_inverse=True)
    if comparison is None:
        fitted = _fit_landmarks(data, truth, settings)
    else:
        fitted = _fit_scans(data, truth, settings, comparison)
    choices, problem, search = fitted.choices, fitted.choices.problem, fitted.choices.search
    saved = choices.best(settings.method)

    damaged = damaged_cases(problem, fitted.space, fitted.damaged)
    cases = Cases.join([whole_cases(choices, saved, fitted.space), *damaged])
    edges = _band_edges(problem.units)
    trust, correlation = Trust.fit(cases, settings, edges), cases.correlation()
    promise = measure_promise(trust, cases, [classes], settings, BAND_EDGES)
    is_grouped = len(set(problem.units)) < len(truth)
    pooled_trust = trust
    if is_grouped:
        pooled = cases.pooled(correlation)
        pooled_trust = Trust.fit(pooled, settings, edges)
        measure_promise(pooled_trust, pooled, [classes], settings, BAND_EDGES)
    model = Identifier(
        classes=classes.tolist(),
        names=names,
        labels=labels,
        fingerprints=fitted.fingerprints,
        log_sizes=fitted.space.log_sizes,
        examiner=fitted.examiner,
        space=fitted.space,
        trust=trust,
        pooled_trust=pooled_trust,
        correlation=correlation,
        usual_remoteness=_usual_remoteness(cases, BAND_EDGES),
        taxa=italic_names(classes, data.inputs.label),
    )

    tables = scoring.accuracy_tables(choices, model, fitted.sizes) | fitted.findings.tables
    tables["withheld_classes"] = promise.withheld_classes.drop(columns="broader_ok_rate")
    tables["preservation"] = scoring.preservation_table(cases, promise.outcomes, trust, settings)
    scores = scoring.method_scores(choices)
    metrics = promise.metrics | scoring.further_metrics(
        tables, pooled if is_grouped else None, settings
    )
    notes = wording.notes(choices, model, fitted.overall, has_groups=bool(data.group))
    return Result(
        model=model,
        taxa=model.taxa,
        method=search.cells[saved].method,
        parameters=search.cells[saved].parameters,
        metric="accuracy",
        protocol=wording.protocol(choices, data.group),
        scores=scores,
        folds=fold_digest(fold.test for fold in search.nesting.outer),
        fold_table=fold_table(search.nesting.outer, names),
        trials=scoring.trials(choices),
        methods_text=wording.methods_text(model, search.cells[saved].method, choices),
        prediction_columns=ANSWER_COLUMNS,
        guessing=trust.guessing,
        promise=promise.sentences + wording.on_damage(tables["preservation"]),
        summary=wording.summary(model, data.inputs.label, scores, tables, metrics, notes),
        headings=wording.HEADINGS,
        explanations=wording.EXPLANATIONS,
        metrics=metrics,
        tables=tables,
        shown={name: text for name, text in wording.CAPTIONS.items() if len(tables.get(name, []))},
        files=fitted.findings.files,
        notes=notes,
        drawing={"overall": fitted.overall} | fitted.findings.drawing,
    )


def _fit_scans(
    data: Collection, truth: np.ndarray, settings: Settings, comparison: Comparison
) -> _Fitted:
    names, distances = data.labelled["specimen"].tolist(), comparison.distances
    fingerprints = np.array([each.fingerprint for each in comparison.specimens])
    scales = form_scales(settings.allowed_kernels)
    overall = form_distances(distances, scales)
    marked = places.choose_marked(settings.marked, names, truth, overall)
    problem = ScanProblem(truth, copy_sets(fingerprints, data.units), data.ids, settings, distances)
    choices = compare_methods(problem)
    saved, published = (choices.search.cells[choices.best(m)] for m in (settings.method, "tda-mkl"))
    fit = partial(problem.model(saved).fit, distances, truth)
    classifier = remembered(("final", saved.key), fit)
    found = paper.findings(problem, published, data, comparison.specimens, marked)
    by_split = _weights_by_split(problem, choices)
    found.tables["kernel_weights"] = scoring.weight_table(by_split, classifier.weights_)

    references = [each.signature for each in comparison.specimens]
    if not classifier.weights_[: len(TOPOLOGICAL)].any():
        references = [replace(signature, diagrams=[]) for signature in references]
    fragments, space = comparison.fragments, comparison.space
    if not set(SIZED_KERNELS) & set(settings.allowed_kernels):
        space = replace(space, log_sizes=np.full(len(truth), np.nan))
    limit = _MISFIT_MARGIN * np.quantile(fragments.misfits, 0.99) if len(fragments.rows) else np.inf
    broken = zip(fragments.rows.tolist(), fragments.placements, strict=True)
    return _Fitted(
        choices=choices,
        examiner=examining.ScanExaminer(
            references, comparison.features, classifier, scales, comparison.atlas, limit
        ),
        space=space,
        fingerprints=fingerprints,
        sizes=np.array([each.size for each in references]),
        overall=overall,
        damaged=[(row, placement) for row, placement in broken if placement.preserved < WHOLE],
        findings=found,
    )


def _weights_by_split(problem: ScanProblem, choices: Choices) -> np.ndarray:
    """The kernel weights of the cell that each split chose."""
    search = choices.search
    chosen = [search.cells[at] for at in choices.by_split(problem.settings.method)]
    tasks = list(zip(chosen, search.nesting.outer, strict=True))
    return np.array(remembered_each("Weighing kernels", problem.weights, tasks))


def _fit_landmarks(data: Collection, truth: np.ndarray, settings: Settings) -> _Fitted:
    scheme = data.scheme
    assert scheme
    points = scheme.points([data.landmarks[name] for name in data.labelled["specimen"]])
    coordinates, uses_size = points.reshape(len(points), -1), scheme.is_sized and settings.use_size
    unfitted = ProcrustesAlignment(points.shape[2], scheme.curves, scheme.surface, uses_size)
    fingerprints = np.array([landmark_fingerprint(each) for each in points])
    units = copy_sets(fingerprints, data.units)
    problem = LandmarkProblem(truth, units, data.ids, settings, coordinates, unfitted)
    choices = compare_methods(problem)
    alignment = clone(unfitted).fit(coordinates)
    features = alignment.transform(coordinates)
    classifier = problem.model(choices.search.cells[choices.best(settings.method)])

    random = np.random.default_rng(settings.seed)
    rows = np.resize(random.permutation(len(points)), min(_DAMAGED_COPIES, 6 * len(points)))
    broken, is_scaled = breakage.with_landmarks_lost(points[rows], random)
    placements = examining.place_landmarks(alignment, broken, is_scaled)
    return _Fitted(
        choices=choices,
        examiner=examining.LandmarkExaminer(
            scheme, alignment, classifier.fit(features, truth), LandmarkScreen.fit(points)
        ),
        space=examining.landmark_space(alignment, points),
        fingerprints=fingerprints,
        sizes=centroid_sizes(points),
        overall=euclidean_distances(features),
        damaged=list(zip(rows.tolist(), placements, strict=True)),
        findings=paper.Findings({}, {}, {}),
    )


def _band_edges(units: np.ndarray) -> tuple[float, ...]:
    """The bands of preservation that each get a threshold for ``ok`` of their own."""
    scraps, _, whole = BAND_EDGES
    return BAND_EDGES if len(set(units)) >= _ENOUGH_TO_PART_HALVES else (scraps, whole)


def _usual_remoteness(cases: Cases, edges: tuple[float, ...]) -> list[np.ndarray]:
    """By band, how far held-out references lay from their own class, where they were given it."""
    is_right = (cases.withheld < 0) & (cases.evidence.best == cases.truth)[:, 0]
    bands, remoteness = np.digitize(cases.evidence.preserved, edges), cases.evidence.novelty[0]
    return [np.sort(remoteness[is_right & (bands == at), 0]) for at in range(len(edges) + 1)]
