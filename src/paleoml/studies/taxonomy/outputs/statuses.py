"""What held-out answers say of the statuses, of pooled individuals and of the references' names."""

import numpy as np
import pandas as pd

from paleoml.core.results import Result
from paleoml.io.tables.rows import named_rows
from paleoml.modelling.evidence import Cases
from paleoml.modelling.promise import WITHHELD_HEADINGS, Promise, promise_metrics
from paleoml.studies.taxonomy.config import Settings
from paleoml.studies.taxonomy.cross_validation import HIDDEN_SHARES, CrossValidation
from paleoml.studies.taxonomy.inputs.data import Specimens
from paleoml.studies.taxonomy.methods.identifier import TO_NAMED_CLASS
from paleoml.studies.taxonomy.methods.sample import Sample

# A reference is suspect when another name is this many times as probable as its own, and it is no
# outlier under that name. Its own class must have two other individuals to be compared with.
_SUSPECT_ODDS = 19
_LEAST_TYPICALITY = 0.05
_FEWEST_INDIVIDUALS = 3


def add_promise(result: Result, promise: Promise, cases: Cases, settings: Settings) -> None:
    """Add the promise of ``ok`` as measured, for whole specimens and with traits hidden."""
    result.promise = list(promise.sentences)
    result.metrics |= promise.metrics
    cases, outcomes = cases[cases.evidence.preserved > 0], promise.outcomes
    ranks, judged = result.model.ranks, result.model.trust.judge(cases.evidence)
    rows = []
    for damage, hidden in enumerate(HIDDEN_SHARES):
        own = (cases.about["damage"] == damage).to_numpy()
        for at, rank in enumerate(ranks):
            known = own & (cases.withheld < 0) & (cases.truth[:, at] >= 0)
            if known.any():
                measured = promise_metrics(cases[own], outcomes[own], settings.unseen_share)
                row = {"rank": rank.name, "traits_hidden": hidden}
                row["accuracy"] = np.mean((judged[at].best == cases.truth[:, at])[known])
                row["mean_confidence"] = judged[at].confidence[known].mean()
                row["ok_share"] = np.mean(outcomes["rank"][known] >= at)
                rows.append(row | {"ok_right": measured["ok_right"]})
    if rows:
        result.tables["reliability"] = pd.DataFrame(rows)
        result.shown["reliability"] = (
            "Held-out answers, as recorded and with traits hidden. Only specimens that could be "
            "learned at every rank count, so a broad rank may score higher than in the table of "
            "ranks. The last column is for the final answer, at whichever rank, with unseen taxa "
            "mixed in."
        )
        result.headings |= {
            "traits_hidden": "Share of traits hidden",
            "ok_share": "Share ok at this rank",
            "ok_right": "Share of ok that is right",
        }
    result.tables["withheld_taxa"] = promise.withheld_classes
    if len(promise.withheld_classes):
        result.shown["withheld_taxa"] = (
            "What the specimens of each taxon were called when it was withheld from training."
        )
        result.headings |= WITHHELD_HEADINGS


def add_individuals(
    result: Result, promise: Promise, cases: Cases, validation: CrossValidation
) -> None:
    """Add the held-out accuracy and the promise when each individual's rows are pooled."""
    whole = cases[cases.is_plain]
    accuracies = []
    for at in range(len(result.model.ranks)):
        scored = whole[validation.scorable[whole.about["row"], at]]
        pooled = scored.pooled(result.model.correlation, validation.lineages)
        accuracies.append(np.mean(pooled.evidence.best[:, at] == pooled.truth[:, at]))
    result.tables["ranks"]["accuracy_per_individual"] = accuracies
    for rank, accuracy in zip(result.model.ranks, accuracies, strict=True):
        result.metrics[f"accuracy_per_individual_{rank.key}"] = accuracy
    result.metrics |= {f"{n}_per_individual": promise.metrics[n] for n in ("ok_share", "ok_right")}
    is_right = pd.Series(scored.evidence.best[:, -1] == scored.truth[:, -1])
    from_one_row = is_right.groupby([scored.about["unit"], scored.truth[:, -1]]).mean().mean()
    result.promise.append(
        f"With their rows pooled (predict --group), {accuracies[-1]:.0%} of held-out individuals "
        f"were named rightly at the finest rank, against {from_one_row:.0%} from one row each, and "
        f"{promise.metrics['ok_share']:.0%} were ok."
    )


def add_suspects(result: Result, cases: Cases, sample: Sample, data: Specimens) -> None:
    """List the references that look mislabelled when held out, and the doubtful names."""
    cases = cases[cases.is_plain & (cases.evidence.preserved > 0)]
    trust, parts = result.model.trust, []
    for at, (rank, judged) in enumerate(
        zip(result.model.ranks, trust.judge(cases.evidence), strict=True)
    ):
        means = pd.DataFrame(judged.probabilities).groupby(cases.about["row"].to_numpy()).mean()
        rows, shares = means.index.to_numpy(), means.to_numpy()
        own, names, every = sample.y[rows, at], np.array(rank.classes), np.arange(len(rows))
        of_own = shares[every, own]
        other = np.where(np.arange(len(names)) == own[:, None], -1, shares).argmax(axis=1)
        confidence, doubted = shares[every, other], sample.doubted[rows, at]
        to_other = (
            pd.Series(cases.evidence.novelty[at][:, TO_NAMED_CLASS])
            .groupby(cases.about["row"])
            .mean()
        )
        fits_other = (confidence > 0.5) & (
            rank.typicality(to_other.to_numpy()) >= _LEAST_TYPICALITY
        )
        sizes = pd.Series(sample.individuals).groupby(sample.y[:, at]).transform("nunique")
        can_tell = (own >= 0) & (sizes.to_numpy()[rows] >= _FEWEST_INDIVIDUALS)
        is_suspect = fits_other & can_tell & ((confidence > _SUSPECT_ODDS * of_own) | doubted)
        table = {
            "row": data.names.index[rows],
            "id": data.ids[rows],
            "rank": rank.name,
            "label": names[own],
            "other_name": names[other],
            "confidence": confidence.round(4),
            "label_probability": of_own.round(4),
            "marked_doubtful": doubted,
        }
        parts.append(pd.DataFrame(table)[is_suspect & trust.guessing.beaten])
    # A wrong genus makes the species wrong too, and is listed once.
    suspects = pd.concat(parts).drop_duplicates("row")
    suspects = suspects.sort_values("confidence", ascending=False, kind="stable")
    result.tables["suspect_references"] = suspects
    if len(suspects):
        result.shown["suspect_references"] = (
            "References that looked like another taxon when their individual was held out. Check "
            "their names and measurements. Some will only be unusual."
        )
        result.notes.append(
            f"{len(suspects):,} of the references looked like another taxon, and may be "
            f"mislabelled ({named_rows(suspects['row'])}). See tables/suspect_references.csv."
        )
