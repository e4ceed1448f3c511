"""Why a specimen got its name, what would settle it, and whether its units are to blame."""

import numpy as np

from paleoml.io.values import units
from paleoml.modelling.neighbours import name_smallest
from paleoml.studies.taxonomy.inputs.traits import Trait
from paleoml.studies.taxonomy.methods.identifier import Comparison
from paleoml.studies.taxonomy.model import Model

_MOST_NAMED = 3
# A log likelihood ratio below this decides nothing.
LEAST_LEAD = 0.2
# The slips between µm, mm, cm, m and inches.
_FACTORS = (10, 0.1, 100, 0.01, 1000, 0.001, 25.4, 1 / 25.4)
_NOT_SIZES = ("%", "‰", "°", "rad")


def deciding_traits(
    model: Model, adjusted: np.ndarray, rank: int, probabilities: np.ndarray, named: np.ndarray
) -> np.ndarray:
    """The traits that most favour each row's named class over its likeliest rival."""
    references = model.identifier.references
    rivals = np.where(np.arange(probabilities.shape[1]) == named[:, None], -1, probabilities)
    leads = references.leads(adjusted, rank, named, rivals.argmax(axis=1))
    return _largest(leads - LEAST_LEAD, [model.traits[at] for at in references.traits])


def next_traits(model: Model, X: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The missing trait that would best part each row's likely classes at the finest rank."""
    references, is_open = model.identifier.references, np.isnan(X)
    for at, trait in enumerate(model.traits):
        if trait.kind == "applicability" and model.traits[at - 1].column == trait.column:
            is_open[:, at - 1] &= X[:, at] != 0
    is_open = is_open[:, references.traits]
    columns = np.array([model.traits[at].column for at in references.traits], dtype=object)
    best = np.where(is_open, references.worth_measuring(probabilities), -1).argmax(axis=1)
    return np.where(is_open.any(axis=1), columns[best], "")


def like_references(model: Model, rank: int, label: int, context: int) -> np.ndarray:
    """The traits of a class's references in one context."""
    assert model.collection is not None
    classes = model.identifier.references.classes[:, rank]
    return model.collection.X[(classes == label) & (model.collection.contexts == context)]


def outside_range(
    model: Model, X: np.ndarray, contexts: np.ndarray, rank: int, named: np.ndarray
) -> np.ndarray:
    """The traits in which each row lies farthest beyond all like references of its named class."""
    if model.collection is None:
        return np.full(len(X), "", dtype=object)
    like, n_contexts = model.collection.X, len(model.identifier.contexts.codes)
    own = model.identifier.references.classes[:, rank] * n_contexts + model.collection.contexts
    wanted, groups = np.unique(named * n_contexts + contexts, return_inverse=True)
    members = [like[own == group] for group in wanted]
    low = np.array([np.fmin.reduce(each, initial=np.nan) for each in members])
    high = np.array([np.fmax.reduce(each, initial=np.nan) for each in members])
    size = np.maximum(np.abs(low), np.abs(high)) + 1e-12
    beyond = np.maximum(low[groups] - X, X - high[groups]) / size[groups]
    for at, trait in enumerate(model.traits):
        if n_states := len(trait.states):
            seen = (own * n_states + like[:, at])[~np.isnan(like[:, at])].astype(int)
            asked = wanted[groups] * n_states + np.fmax(X[:, at], 0).astype(int)
            beyond[:, at] = ~np.isin(asked, seen) & ~np.isnan(beyond[:, at])
    return _largest(beyond, model.traits)


def _largest(scores: np.ndarray, traits: list[Trait]) -> np.ndarray:
    """Name each row's traits with the largest positive scores."""
    costs = np.where(scores > 0, -scores, np.inf)
    return name_smallest(costs, [trait.name for trait in traits], _MOST_NAMED)


def unit_doubts(model: Model, comparison: Comparison, unmatched: dict[int, str]) -> np.ndarray:
    """Say which rows would fit the references if their measurements were in other units.

    Rows that fit nothing are tried with the usual slips. A row that does fit is doubted only if
    its table states a unit, the references state none, and it would fit in millimetres too.
    """
    X, references = comparison.adjusted, model.identifier.references
    limit = model.trust.rules[-1][0].novelty_limit
    distance = comparison.evidence.novelty[0][:, 0].copy()
    doubts = np.full(len(X), "", dtype=object)

    def distance_of(changed: np.ndarray) -> np.ndarray:
        return references.distances(changed, 0).min(axis=1)

    to_mm = np.ones(X.shape[1])
    for at, unit in unmatched.items():
        if unit in ("µm", "cm", "dm", "m", "in"):
            to_mm[at] = units.convert(1.0, unit, "mm")
    if (to_mm != 1).any():
        unit = unmatched[int(np.flatnonzero(to_mm != 1)[0])]
        fits = (distance_of(X * to_mm) <= limit) & ~np.isnan(X[:, to_mm != 1]).all(axis=1)
        doubts[fits] = (
            f"probably other units: it is in {unit}, and fits if the references are in mm"
        )

    rows = np.flatnonzero((distance > limit) & (doubts == "") & (comparison.evidence.preserved > 0))
    sizes = np.array([not t.states and t.unit not in _NOT_SIZES for t in model.traits])
    # A slip must at least halve the distance to be believed.
    to_beat = np.minimum(distance[rows] / 2, limit)
    for factor in _FACTORS if len(rows) and sizes.any() else ():
        for scale in (np.where(sizes, factor, 1.0), _into_range(model, X[rows], sizes, factor)):
            scale = np.broadcast_to(scale, X[rows].shape)
            tried = np.flatnonzero((scale != 1).any(axis=1))
            found = distance_of(X[rows[tried]] * scale[tried])
            better = found < to_beat[tried]
            to_beat[tried[better]] = found[better]
            for at in tried[better]:
                is_changed = (scale[at] != 1) & ~np.isnan(X[rows[at]])
                doubts[rows[at]] = _slip(model, is_changed, factor)
    return doubts


def _into_range(model: Model, X: np.ndarray, sizes: np.ndarray, factor: float) -> np.ndarray:
    """Scale only the values that the factor, or for an area its square, brings into range."""
    references = model.identifier.references
    encoding, scale = references.encoding, np.ones(X.shape)
    low, high = references.features.min(axis=0) - 0.5, references.features.max(axis=0) + 0.5

    def in_range(values: np.ndarray) -> np.ndarray:
        scaled, inside = encoding.scaled(values), np.ones(X.shape, dtype=bool)
        inside[:, encoding.trait] = ~((scaled < low) | (scaled > high))
        return inside

    is_outside = sizes & ~in_range(X)
    if is_outside.any():
        is_area = [t.unit.endswith("²") or "area" in t.column.lower() for t in model.traits]
        factors = np.where(is_area, factor**2, factor)
        scale = np.where(is_outside & in_range(X * np.where(sizes, factors, 1)), factors, 1)
    return scale


def _slip(model: Model, is_changed: np.ndarray, factor: float) -> str:
    names = [model.traits[at].name for at in np.flatnonzero(is_changed)]
    which = " and ".join(names) if len(names) < 3 else f"{names[0]} and {len(names) - 1} more"
    change = f"multiplied by {factor:g}" if factor > 1 else f"divided by {1 / factor:g}"
    return f"probably other units: it fits with {which} {change}"
