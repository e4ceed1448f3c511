"""Identify new scans or landmarks, one by one or an individual at a time."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from paleoml.core import parallel, processes
from paleoml.core.answers import Prediction
from paleoml.core.study import find_study
from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.shapes.landmarks import read_landmarks
from paleoml.io.shapes.meshes import find_meshes
from paleoml.io.tables.individuals import individual_names
from paleoml.modelling.identifications import COLUMNS, identifications
from paleoml.studies.shape.config import PredictOptions
from paleoml.studies.shape.examining import Examined, LandmarkExaminer
from paleoml.studies.shape.inputs.labels import Fields, Labels, folder_fields, read_labels
from paleoml.studies.shape.model import ANSWER_COLUMNS, Assessment, Identifier
from paleoml.studies.shape.outputs.wording import HEADINGS

# Where workers cannot be forked, each task carries the model, and fewer meshes do not repay that.
_MESHES_PER_TASK = 16


@dataclass(frozen=True)
class Batch:
    """New specimens, by name.

    Attributes
    ----------
    fields, files
        What each one's file says of it, and the file if it is a mesh.
    examined, assessment
        Those that could be compared with the references, and what came of it.
    table
        The answers for all, indexed by name.
    """

    fields: Fields
    files: dict[str, Path]
    examined: dict[str, Examined]
    assessment: Assessment
    table: pd.DataFrame


def predict(model: Identifier, source: Path, options: PredictOptions) -> Prediction:
    """A row per specimen, or per individual. A broken file among sound ones is ``unknown``."""
    batch = identify(model, source, options)
    table, members = batch.table, [[name] for name in batch.table.index]
    if options.group:
        labels = read_labels(options.labels, source, batch.fields, [options.group], options.sheet)
        groups = individuals(batch, labels, options.group)
        table = pooled_answers(model, batch, groups)
        members = [groups.index[groups == name].tolist() for name in table.index]
    notes = []
    if broken := [name for name in batch.fields if name not in batch.examined]:
        notes.append(f"Could not compare {listed(broken)}: see the reason column.")
    if options.why:
        from paleoml.studies.shape.outputs.reasons import write_reasons

        write_reasons(model, batch, Path(options.why))
        notes.append(f"The evidence for each answer is in {options.why}.")
    evidence = partial(_evidence, model, batch, members)
    return Prediction(
        table.reset_index(names="id"), notes=notes, headings=HEADINGS, evidence=evidence
    )


def identify(
    model: Identifier, source: Path, options: PredictOptions, truth: Path | None = None
) -> Batch:
    """Read and answer every specimen in `source`."""
    files: dict[str, Path] = {}
    fields: Fields
    if isinstance(model.examiner, LandmarkExaminer):
        tables = [path for path in (options.labels, truth) if path]
        specimens = read_landmarks(source, sheet=None if tables else options.sheet, besides=tables)
        fields = {each.name: each.fields for each in specimens}
        outcomes = model.examiner.examine(specimens)
        unscaled = [each.name for each in specimens if not each.is_scaled]
        if unscaled and model.examiner.alignment.size:
            account.record(
                f"{source.name}: {listed(unscaled, 3)} have no scale, so go by shape alone."
            )
    else:
        find_study("shape").require_installed()
        files = find_meshes(source) if source.is_dir() else {source.name: source}
        fields, paths = folder_fields(files), list(files.values())
        size = 1 if processes.can_fork() else _MESHES_PER_TASK
        tasks = [paths[at : at + size] for at in range(0, len(paths), size)]
        if model.examiner.atlas:
            model.examiner.atlas.tables()
        found = parallel.run(model.examiner.examine, tasks, "Identifying meshes")
        outcomes = [each for some in found for each in some]
    by_name = dict(zip(fields, outcomes, strict=True))
    broken = {name: each for name, each in by_name.items() if isinstance(each, str)}
    sound = {name: each for name, each in by_name.items() if isinstance(each, Examined)}
    if not sound:
        raise PaleomlError(next(iter(broken.values())))
    n_whole = sum(each.probabilities is not None for each in sound.values())
    account.record(f"{source.name}: {len(by_name):,} specimens, {n_whole:,} of them whole.")
    assessment = model.assess(list(sound.values()))
    table = model.answers(list(sound.values()), assessment).set_axis(list(sound))
    return Batch(fields, files, sound, assessment, _with_unknown(table, list(fields), broken))


def individuals(batch: Batch, labels: Labels, header: str) -> pd.Series:
    """Each specimen's individual. One that has none stands alone."""
    column = labels.column(header)
    keys = individual_names(labels.table, column)
    written = labels.table.text(column).groupby(keys).transform("first")
    names = batch.table.index.to_series()
    return labels.by_specimen(written).reindex(names.index).fillna(names)


def pooled_answers(model: Identifier, batch: Batch, groups: pd.Series) -> pd.DataFrame:
    """One answer for each individual, with the specimens that disagree with it."""
    names = list(batch.examined)
    codes, pooled_names = pd.factorize(groups[names])
    evidence = batch.assessment.evidence.pooled(codes, model.correlation)
    own = batch.table.loc[names].assign(
        doubt=[model.doubt(each) for each in batch.examined.values()]
    )
    doubts = own.groupby(codes)["doubt"].max().tolist()
    [table] = identifications(model.pooled_trust, evidence, [model.classes], doubts)
    # The best preserved specimen lends its neighbours and its typicality.
    best = own.assign(code=codes).sort_values("preserved", ascending=False, kind="stable")
    best = best.drop_duplicates("code").set_index("code")
    table = table[list(COLUMNS)].join(
        best[[name for name in ANSWER_COLUMNS if name not in (*table, "id")]]
    )
    differs = (own["prediction"] != table["prediction"].to_numpy()[codes]) & (
        own["prediction"] != ""
    )
    remarks = (own.index + " (" + own["prediction"] + ")")[differs]
    table["disagreeing"] = (
        remarks.groupby(codes[differs]).agg("; ".join).reindex(table.index, fill_value="")
    )
    lost = batch.table["reason"][~groups.isin(pooled_names)].groupby(groups).first()
    table = _with_unknown(table.set_axis(pooled_names), groups.unique().tolist(), lost.to_dict())
    return table.assign(specimens=groups.value_counts())


def _with_unknown(table: pd.DataFrame, names: list[str], reasons: dict) -> pd.DataFrame:
    """Add the rows that have no answer, and put all in the order of `names`."""
    texts = [name for name in table if ANSWER_COLUMNS.get(name, str) is str]
    table = table.reindex(names).fillna(dict.fromkeys(texts, ""))
    table.loc[list(reasons), "status"] = "unknown"
    table.loc[list(reasons), "reason"] = np.array(list(reasons.values()), dtype=object)
    return table


def _evidence(model: Identifier, batch: Batch, members: list[list[str]], row: int) -> list:
    from paleoml.studies.shape.outputs.reasons import exhibits

    return [each for name in members[row] for each in exhibits(model, batch, name)]
