"""The evidence for one answer, for the page of new specimens."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from paleoml.report import plots
from paleoml.report.style import BLACK, RED, Exhibit, Plate
from paleoml.studies.taxonomy import explanation, placement
from paleoml.studies.taxonomy.inputs.new import NewSpecimens
from paleoml.studies.taxonomy.inputs.traits import TraitMatrix
from paleoml.studies.taxonomy.model import COORDINATES, Model, Ordination, Placement

_MOST_CANDIDATES = 3
_MOST_ROWS = 4


def exhibits(
    model: Model | Placement, new: NewSpecimens, rows: np.ndarray, answer: pd.Series
) -> Iterator[Plate | Exhibit]:
    """An answer's place in the ordination, and its rows' traits against each candidate's."""
    if not answer["prediction"]:
        return
    if isinstance(model, Placement):
        yield _among_references(model.ordination, answer)
        yield _against_nearest(model, new, rows)
    elif model.collection:
        yield _among_references(model.collection.ordination, answer)
        for row in rows[:_MOST_ROWS]:
            yield from _against_candidates(model, new, row, answer)


def _among_references(ordination: Ordination, answer: pd.Series) -> Plate:
    figure = plots.ordination(ordination.places, ordination.labels)
    figure.set_size_inches(7, 3.8)
    x, y = answer[COORDINATES]
    figure.axes[0].scatter(x, y, s=420, marker="*", c=RED, edgecolors=BLACK)
    caption = (
        "The specimen (star) among the references. Two axes show only part of their differences."
    )
    return Plate("ordination", caption, figure)


def _against_candidates(
    model: Model, new: NewSpecimens, row: int, answer: pd.Series
) -> Iterator[Exhibit]:
    comparison = model.identifier.compare(new.matrix.X[[row]], new.contexts[[row]])
    if not comparison.evidence.preserved[0]:
        return
    references, values = model.identifier.references, new.matrix.X[row]
    at = [rank.name for rank in model.ranks].index(answer.get("rank", model.ranks[0].name))
    rank, shares = model.ranks[at], comparison.evidence.probabilities[at][0]
    likeliest = np.argsort(-shares, kind="stable").tolist()
    candidates = list(dict.fromkeys([rank.classes.index(answer["prediction"]), *likeliest]))
    candidates = candidates[:_MOST_CANDIDATES]
    leads = np.zeros(len(values))
    named, rival = np.array(candidates[:1]), np.array(candidates[1:2])
    leads[references.traits] = references.leads(comparison.adjusted, at, named, rival)[0]
    known = [
        trait for trait in np.argsort(-np.abs(leads), kind="stable") if not np.isnan(values[trait])
    ]
    nearest = references.nearest_by_class(comparison.distances[at], at, len(rank.classes))[0]
    table = {
        "Trait": ["Typicality (0 to 1)", *(model.traits[trait].heading for trait in known)],
        "This specimen": ["", *(model.traits[trait].describe(values[[trait]]) for trait in known)],
    }
    for label in candidates:
        like = explanation.like_references(model, at, label, comparison.contexts[0])
        typicality = f"{rank.typicality(nearest[[label]])[0]:.2f}"
        ranges = [model.traits[trait].describe(like[:, trait]) for trait in known]
        table[f"{rank.classes[label]} (n = {len(like)})"] = [typicality, *ranges]
    favoured = [rank.classes[candidates[int(leads[trait] < 0)]] for trait in known]
    table["Favours"] = ["", *np.where(np.abs(leads[known]) > explanation.LEAST_LEAD, favoured, "")]
    caption = (
        f"The traits of {new.ids[row]} against the range of each candidate's like references, with "
        "those that best part the first two on top."
    )
    yield Exhibit(caption, pd.DataFrame(table))


def _against_nearest(model: Placement, new: NewSpecimens, rows: np.ndarray) -> Exhibit:
    specimen = placement.adjusted(model, new, rows)[0]
    ranking = placement.ranking_distances(specimen, model.matrix, model.usual_distance)[0][0]
    table = {"Trait": [trait.heading for trait in model.traits], "This specimen": _cells(specimen)}
    for at in np.argsort(ranking, kind="stable")[:_MOST_CANDIDATES]:
        table[model.names[at]] = _cells(model.matrix.rows(np.array([at])))
    frame = pd.DataFrame(table)
    caption = "The specimen's known traits against those of its nearest references."
    return Exhibit(caption, frame[frame["This specimen"] != ""])


def _cells(matrix: TraitMatrix) -> list[str]:
    return [
        trait.describe(matrix.X[:, at]) or (matrix.cells(at)[0] if trait.states else "")
        for at, trait in enumerate(matrix.traits)
    ]
