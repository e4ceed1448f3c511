"""Identify the specimens in a new table."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import paleoml.bundle.migrations.taxonomy  # noqa: F401  An upgraded model holds its classes.
from paleoml.core import parallel, processes
from paleoml.core.answers import Prediction
from paleoml.errors import PaleomlError
from paleoml.modelling.evidence import Evidence
from paleoml.modelling.identifications import finest_ok, identifications
from paleoml.modelling.neighbours import nearest_references
from paleoml.modelling.status import Trust
from paleoml.studies.taxonomy import explanation, placement
from paleoml.studies.taxonomy.config import PredictOptions
from paleoml.studies.taxonomy.inputs.individuals import individual_keys
from paleoml.studies.taxonomy.inputs.new import NewSpecimens, add_doubts, read_new
from paleoml.studies.taxonomy.methods.identifier import TO_NAMED_CLASS, Comparison
from paleoml.studies.taxonomy.model import COORDINATES, Model, Placement

# The size of a block of work, in specimens, and in pairs of a specimen and a reference.
_FEWEST_ROWS, _MOST_ROWS, _MOST_PAIRS = 400, 8000, 5_000_000
_HEADINGS = {
    "comparable": "Traits that could be compared",
    "typicality": "Typicality (0 to 1)",
    "distance": "Gower distance (0 to 1)",
}


def input_columns(model: Model | Placement) -> dict[str, type]:
    """The columns that a table of new specimens may have."""
    named = [model.id_column or "id", *(context.column for context in model.within)]
    columns: dict[str, type] = dict.fromkeys(named, str)
    return columns | {t.column: str if t.kind == "qualitative" else float for t in model.traits}


def read(model: Model | Placement, source: Path, options: PredictOptions) -> NewSpecimens:
    """Read new specimens as the model's traits and contexts."""
    labels = [rank.name for rank in model.ranks] if isinstance(model, Model) else [model.label]
    named = list(filter(None, labels))
    return read_new(source, model.traits, model.within, model.id_column, named, options)


def predict(model: Model | Placement, source: Path, options: PredictOptions) -> Prediction:
    """Give each row, or each individual, a name, a status and the evidence for them."""
    new = read(model, source, options)
    if isinstance(model, Placement):
        if options.group:
            raise PaleomlError(
                "This model has no probabilities to pool, since its references could not test a "
                "classifier. Leave out --group."
            )
        answers, members = placement.place(model, new), np.arange(len(new.ids))
    else:
        answers, members = identify(model, new, options)

    def evidence(answer: int) -> list:
        from paleoml.studies.taxonomy.outputs.evidence import exhibits

        return list(exhibits(model, new, np.flatnonzero(members == answer), answers.iloc[answer]))

    return Prediction(answers, headings=_HEADINGS, evidence=evidence)


@dataclass
class _Block:
    """The answers for some rows, and what pooling needs of them if they are to be pooled."""

    answers: pd.DataFrame
    evidence: Evidence
    doubts: np.ndarray


def identify(
    model: Model, new: NewSpecimens, options: PredictOptions
) -> tuple[pd.DataFrame, np.ndarray]:
    """The answers, and the position of each row's answer among them."""
    group = new.table.require(options.group) if options.group else None
    # Even a modest table is cut into four, to be shared between the cores.
    quarter = max(len(new.ids) // 4 + 1, _FEWEST_ROWS)
    step = min(quarter, _MOST_ROWS, _MOST_PAIRS // len(model.reference_ids))
    parts = [slice(start, start + step) for start in range(0, len(new.ids), step)]
    task = partial(_identify_rows, model, new, options)
    # Making the answers' text holds the GIL, so processes are quicker where they start at once.
    blocks = parallel.run(task, parts, "Identifying", threads=not processes.can_fork())
    answers = pd.concat([block.answers for block in blocks], ignore_index=True)
    if group is None:
        return answers, np.arange(len(answers))
    members = pd.factorize(individual_keys(new.table, group))[0]
    names = new.table.text(group).to_numpy(dtype=object)
    is_alone = np.bincount(members)[members] == 1
    names = np.where(
        pd.isna(names) | (is_alone & pd.Series(names).duplicated(False)), new.ids, names
    )
    rows = _Block(
        answers,
        Evidence.join([block.evidence for block in blocks]),
        np.concatenate([block.doubts for block in blocks]),
    )
    return _pool(model, rows, members, names, options.probabilities), members


def _identify_rows(model: Model, new: NewSpecimens, options: PredictOptions, rows: slice) -> _Block:
    X = np.ascontiguousarray(new.matrix.X[rows])
    comparison = model.identifier.compare(X, new.contexts[rows])
    evidence, classes = comparison.evidence, model.identifier.references.classes
    doubts = new.doubts[rows]
    doubts = add_doubts(explanation.unit_doubts(model, comparison, new.unmatched_units), doubts)
    by_rank = identifications(model.trust, evidence, [r.classes for r in model.ranks], list(doubts))
    is_unseen = comparison.in_unseen_context
    for at, (rank, table) in enumerate(zip(model.ranks, by_rank, strict=True)):
        labels = np.array(rank.classes)[classes[:, at]]
        nearest = nearest_references(comparison.distances[at], model.reference_ids, labels)
        table["nearest"] = np.where(evidence.preserved > 0, np.array(nearest, dtype=object), "")
        if is_unseen.any():
            table.loc[is_unseen, "reason"] = _unseen_contexts(new, model, rows, is_unseen)
    answers = _side_by_side(model, by_rank).assign(id=new.ids[rows])
    answers = answers.assign(**_why(model, X, comparison, by_rank, answers["rank"]))
    answers = answers[list(model.columns())]
    if options.group:
        return _Block(answers, evidence, doubts)
    if options.probabilities:
        answers = answers.join(_probabilities(model, model.trust, evidence))
    return _Block(answers, evidence[np.arange(0)], doubts[:0])


def _unseen_contexts(new: NewSpecimens, model: Model, rows: slice, marked: np.ndarray) -> list[str]:
    columns = list(filter(None, (new.table.find(each.column) for each in model.within)))
    cells = new.table.texts[columns].iloc[rows][marked]
    return [
        "an unseen context: no reference has "
        + " and ".join(f"{column} {cell!r}" for column, cell in zip(columns, row, strict=True))
        for row in cells.to_numpy()
    ]


def _side_by_side(model: Model, by_rank: list[pd.DataFrame]) -> pd.DataFrame:
    """The answer at the finest rank that is ``ok``, and then that at each rank."""
    ranks = model.ranks
    for broad, fine in pairwise(by_rank):
        fine["confidence"] = np.minimum(fine["confidence"], broad["confidence"])
    prefixed = [table.add_prefix(f"{r.key}_") for r, table in zip(ranks, by_rank, strict=True)]
    return pd.concat([finest_ok(by_rank, [rank.name for rank in ranks]), *prefixed], axis=1)


def _why(
    model: Model,
    X: np.ndarray,
    comparison: Comparison,
    by_rank: list[pd.DataFrame],
    answered_at: pd.Series,
) -> dict[str, np.ndarray]:
    """The columns that explain each answer, at its own rank."""
    evidence, adjusted = comparison.evidence, comparison.adjusted
    has_traits = evidence.preserved > 0
    typicality = np.full(len(X), np.nan)
    decided_by, outside, next_trait = np.full((3, len(X)), "", dtype=object)
    for at, rank in enumerate(model.ranks):
        rows = np.flatnonzero((answered_at == rank.name).to_numpy() & has_traits)
        if len(rows):
            named, shares = evidence.best[rows, at], evidence.probabilities[at][rows]
            typicality[rows] = rank.typicality(evidence.novelty[at][rows, TO_NAMED_CLASS])
            decided_by[rows] = explanation.deciding_traits(model, adjusted[rows], at, shares, named)
            contexts = comparison.contexts[rows]
            outside[rows] = explanation.outside_range(model, X[rows], contexts, at, named)
    rows = np.flatnonzero(~by_rank[-1]["passes"] & ~comparison.in_unseen_context)
    shares = model.trust.judge(evidence[rows])[-1].probabilities
    next_trait[rows] = explanation.next_traits(model, X[rows], shares)
    places = np.full((len(X), 2), np.nan)
    if model.collection:
        places[has_traits] = model.collection.ordination.place(comparison.features[has_traits])
    is_own = [trait.kind != "applicability" for trait in model.traits]
    return {
        "next_trait": next_trait,
        "comparable": (~np.isnan(X[:, is_own])).sum(axis=1) * has_traits,
        "typicality": typicality,
        "decided_by": decided_by,
        "outside_range": outside,
    } | dict(zip(COORDINATES, places.round(4).T, strict=True))


def _probabilities(model: Model, trust: Trust, evidence: Evidence) -> pd.DataFrame:
    parts = [
        pd.DataFrame(judged.probabilities.round(4), columns=rank.classes).add_prefix(
            f"{rank.key}_probability "
        )
        for rank, judged in zip(model.ranks, trust.judge(evidence), strict=True)
    ]
    return pd.concat(parts, axis=1)[evidence.preserved > 0]


def _pool(
    model: Model, rows: _Block, members: np.ndarray, names: np.ndarray, probabilities: bool
) -> pd.DataFrame:
    """One answer for each individual. Its most complete row supplies the explanation."""
    of_rows, says = rows.evidence, rows.evidence.preserved > 0
    evidence = of_rows.pooled(members, model.correlation, model.identifier.lineages)
    ids = rows.answers["id"].astype(str).to_numpy(dtype=object)

    def joined(texts: np.ndarray, marked: np.ndarray) -> np.ndarray:
        by_member = pd.Series(texts[marked], dtype=object).groupby(members[marked]).agg("; ".join)
        return by_member.reindex(range(len(evidence)), fill_value="").to_numpy(dtype=object)

    doubts = joined(ids + ": " + rows.doubts, says & (rows.doubts != ""))
    disagreeing = np.full(len(ids), "", dtype=object)
    is_sure = np.zeros(len(ids), dtype=bool)
    for at, (rank, judged) in enumerate(zip(model.ranks, model.trust.judge(of_rows), strict=True)):
        differs = says & (judged.best != evidence.best[members, at]) & (disagreeing == "")
        own = np.array(rank.classes, dtype=object)[judged.best]
        disagreeing[differs] = (ids + " (" + own + ")")[differs]
        is_sure |= differs & judged.ok
    # A row that would be ok under another name may be from another animal.
    rivals = joined("a rival class fits one row well: " + disagreeing, is_sure)
    classes = [rank.classes for rank in model.ranks]
    by_rank = identifications(
        model.pooled_trust, evidence, classes, list(add_doubts(doubts, rivals))
    )

    agrees = (of_rows.best == evidence.best[members]).sum(axis=1) * says
    order = np.lexsort((-of_rows.preserved, -agrees, members))
    best_rows = order[np.unique(members[order], return_index=True)[1]]
    shown = rows.answers.iloc[best_rows].reset_index(drop=True)
    is_empty = evidence.preserved == 0
    for rank, table in zip(model.ranks, by_rank, strict=True):
        table["nearest"] = shown.get(f"{rank.key}_nearest", shown["nearest"])
        table.loc[is_empty, "reason"] = shown["reason"][is_empty]
    answers = shown[list(model.columns())].copy()
    pooled = _side_by_side(model, by_rank).assign(id=names[best_rows])
    answers = answers.assign(**{name: pooled[name] for name in answers if name in pooled})
    answers["rows"] = np.bincount(members, says).astype(int)
    answers["disagreeing"] = joined(disagreeing, disagreeing != "")
    if probabilities:
        answers = answers.join(_probabilities(model, model.pooled_trust, evidence))
    return answers
