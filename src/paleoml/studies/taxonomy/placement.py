"""Place new specimens among references that cannot test a classifier, by the traits they share."""

from dataclasses import replace

import numpy as np
import pandas as pd

from paleoml.studies.taxonomy.inputs.new import NewSpecimens, add_doubts
from paleoml.studies.taxonomy.inputs.traits import TraitMatrix
from paleoml.studies.taxonomy.methods.phenetics import gower_sums
from paleoml.studies.taxonomy.model import COORDINATES, Placement

# Two characters that happen to agree must not make a nearest neighbour, so ranking imagines
# this many more at the usual distance.
_IMAGINED_TRAITS = 3
_FEWEST_COMPARABLE = 3
_N_NEAREST = 3
_PAIRS_AT_ONCE = 2_000_000

UNTESTED = "it is the nearest reference, but the references cannot test how often that is right"


def ranking_distances(
    specimens: TraitMatrix, references: TraitMatrix, usual_distance: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair: the distance to rank by, Gower's distance, and the number of shared traits."""
    totals, counts = (each[0].astype(float) for each in gower_sums(specimens, references))
    cautious = (totals + _IMAGINED_TRAITS * usual_distance) / (counts + _IMAGINED_TRAITS)
    distances = np.where(counts > 0, totals / counts.clip(1), usual_distance)
    return np.where(counts > 0, cautious, np.inf), distances, counts.round().astype(int)


def place(model: Placement, new: NewSpecimens) -> pd.DataFrame:
    """Give each row its nearest references. No answer is ``ok``, since none could be tested."""
    step = 1 + _PAIRS_AT_ONCE // len(model.names)
    blocks = [_place(model, new, slice(at, at + step)) for at in range(0, len(new.ids), step)]
    return pd.concat(blocks, ignore_index=True)


def adjusted(
    model: Placement, new: NewSpecimens, rows: slice | np.ndarray
) -> tuple[TraitMatrix, np.ndarray]:
    """Some rows in an average context. Those marked, of an unseen context, are left empty."""
    placed = model.contexts.place(new.matrix.X[rows], new.contexts[rows])
    X = np.where(placed.is_unseen[:, None], np.nan, placed.query.X[placed.likeliest])
    return replace(new.matrix.rows(rows), X=X), placed.is_unseen


def _place(model: Placement, new: NewSpecimens, rows: slice) -> pd.DataFrame:
    matrix, is_unseen = adjusted(model, new, rows)
    ranking, distances, counts = ranking_distances(matrix, model.matrix, model.usual_distance)
    order = np.argsort(ranking, axis=1, kind="stable")[:, :_N_NEAREST]
    best = np.arange(len(order)), order[:, 0]
    nearest = [
        "; ".join(
            f"{model.names[at]} ({distances[row, at]:.2f} on {counts[row, at]} traits)"
            for at in references
            if counts[row, at]
        )
        for row, references in enumerate(order)
    ]
    # One more difference would close a smaller lead.
    margin = ranking[best] + 1 / (counts[best] + _IMAGINED_TRAITS) * 0.999
    candidates = [
        "; ".join(dict.fromkeys(model.names[references[ranking[row, references] < margin[row]]]))
        for row, references in enumerate(order)
    ]
    is_poor = counts[best] < min(_FEWEST_COMPARABLE, len(model.traits))
    is_far = distances[best] > model.farthest
    reason = np.full(len(order), UNTESTED, dtype=object)
    reason[is_far] = "unlike every reference, so probably of an unseen class"
    reason[is_poor] = "too little is preserved: too few traits can be compared"
    reason[is_unseen] = "an unseen context, which no reference has"
    places = model.ordination.place(distances[:, model.placed] ** 2).round(4)
    groups = np.where(model.groups > 0, model.groups.astype(str), "")
    answers = pd.DataFrame(
        {
            "id": new.ids[rows],
            "prediction": model.names[best[1]],
            "confidence": np.nan,
            "candidates": candidates,
            "status": np.where(is_poor | is_far, "unknown", "uncertain"),
            "reason": add_doubts(new.doubts[rows], reason),
            "nearest": nearest,
            "comparable": counts[best],
            "distance": distances[best].round(4),
            "group": groups[best[1]],
        }
        | dict(zip(COORDINATES, places.T, strict=True))
    )
    answers.loc[is_poor, ["prediction", "candidates", "group"]] = ""
    answers.loc[is_poor, ["distance", *COORDINATES]] = np.nan
    return answers
