"""Train the distribution study: try the grid, choose, refit, calibrate and tabulate."""

import numpy as np
import pandas as pd

from paleoml.core.results import Result, Score, Trial, fold_digest
from paleoml.errors import PaleomlError, suggestion
from paleoml.io.occurrences.reader import Occurrences
from paleoml.io.values.names import match_names
from paleoml.studies.distribution import selection
from paleoml.studies.distribution.assemblages import Assemblages
from paleoml.studies.distribution.calibration import hold_out
from paleoml.studies.distribution.config import Settings
from paleoml.studies.distribution.inputs.data import Data, assemblages_of
from paleoml.studies.distribution.methods.wmf import WeightedFactorisation
from paleoml.studies.distribution.model import DistributionModel
from paleoml.studies.distribution.outputs import ecology, findings, indeterminate, wording
from paleoml.studies.distribution.paper import find_truths
from paleoml.studies.distribution.predict import COLUMNS
from paleoml.studies.distribution.ranking import Folds
from paleoml.studies.distribution.selection import Cell, Outcome, Tournament

METRIC = "recall_at_10"


def train(data: Data, settings: Settings) -> Result:
    """Run the whole study on one table."""
    found, sites = data.occurrences, assemblages_of(data.occurrences)
    shown_sites, shown_taxa = _shown_sites(found, settings), _shown_taxa(found, settings)
    folds, truths = (
        Folds.of(sites, settings.seed, settings.folds),
        find_truths(sites, settings.seed),
    )
    tournament = Tournament(sites, folds, truths, settings)
    outcomes = tournament.run(selection.grid_cells(settings, sites))
    eligible = _eligible(outcomes, settings.method)
    chosen = selection.best(eligible, settings.max_added_share).cell
    tested = selection.nested(eligible, settings.max_added_share)

    recommender = chosen.build(settings).fit(sites)
    held_out = hold_out(chosen.build(settings), sites, settings.seed)
    leading = findings.leading_absences(recommender, sites)
    model = DistributionModel(
        recommender=recommender,
        sites=sites,
        site_ids=found.sites.index.tolist(),
        taxa=found.taxa,
        rank=found.rank,
        columns=data.columns,
        calibration=held_out.calibration(),
        hidden_scores=held_out.scores[held_out.recorded],
        threshold=findings.capacity_threshold(
            leading["score"].to_numpy(), int(settings.max_added_share * sites.certainty.nnz)
        ),
    )
    paper = _paper_model(sites, settings)
    comparison = _comparison(outcomes, tested, tournament, paper)
    tables = _tables(model, data, leading, paper, shown_sites)
    tables["comparison"] = pd.DataFrame(
        {"method": name, "role": role, **each.drop(columns="added_share").mean()}
        for name, role, each in comparison
    )
    reliability = held_out.reliability()
    return Result(
        model=model,
        method=chosen.method,
        parameters=chosen.parameters,
        metric=METRIC,
        protocol=wording.protocol(folds, sites),
        scores=[Score(name, role, each[METRIC].tolist()) for name, role, each in comparison],
        folds=fold_digest(np.flatnonzero(folds.parts == part) for part in range(folds.count)),
        trials=[_trial(outcome) for outcome in outcomes],
        methods_text=wording.methods_text(found, chosen, settings, paper),
        prediction_columns=COLUMNS,
        metrics=wording.counts(found, tables, truths)
        | tested.drop(columns=[METRIC, "added_share"]).mean().to_dict()
        | wording.shown_metrics(tables, outcomes, settings)
        | {
            "calibration_error": np.average(
                abs(reliability[0] - reliability[1]), weights=reliability[2]
            )
        },
        tables=tables,
        shown={name: text for name, text in wording.CAPTIONS.items() if len(tables.get(name, ()))},
        notes=wording.notes(found, model, truths, outcomes, settings),
        drawing={"paper_model": paper, "reliability": reliability, "taxa": shown_taxa},
    )


def _eligible(outcomes: list[Outcome], method: str) -> list[Outcome]:
    tried = [one for one in outcomes if method in ("auto", one.cell.method)]
    if all(one.error for one in tried):
        raise PaleomlError(f"Every grid cell of {method} failed. {tried[0].error} Change the grid.")
    return [one for one in tried if not one.error]


def _paper_model(sites: Assemblages, settings: Settings) -> WeightedFactorisation:
    """Fit the factorisation behind the abundances, with no more factors than the table allows."""
    wanted = settings.abundance_model
    factors = min(wanted.factors, *sites.certainty.shape)
    return WeightedFactorisation(
        wanted.alpha, factors, wanted.regularization, settings.iterations, settings.seed
    ).fit(sites)


def _comparison(
    outcomes: list[Outcome],
    tested: pd.DataFrame,
    tournament: Tournament,
    paper: WeightedFactorisation,
) -> list[tuple]:
    """List each procedure's name, role and measures, on the same folds."""
    settings, roles = tournament.settings, {"wmf": "published", "commonest": "baseline"}
    rows: list[tuple] = [(settings.method, "saved", tested)]
    for method in dict.fromkeys(one.cell.method for one in outcomes if not one.error):
        own = selection.nested(_eligible(outcomes, method), settings.max_added_share)
        rows.append((method, roles.get(method, "candidate"), own))
        if method == "wmf":
            free = selection.nested(_eligible(outcomes, method), np.inf)
            rows.append(("wmf-no-capacity-rule", "published", free))
    fixed = {name: getattr(paper, name) for name in ("alpha", "factors", "regularization")}
    return [*rows, ("wmf-untuned", "published", tournament.test(Cell("wmf", fixed)))]


def _trial(outcome: Outcome) -> Trial:
    cell = outcome.cell
    if outcome.error:
        return Trial(cell.method, cell.parameters, error=outcome.error)
    ranking = outcome.folds.drop(columns=[METRIC, "added_share"]).mean().to_dict()
    return Trial(
        cell.method, cell.parameters, outcome.folds[METRIC].tolist(), outcome.measures | ranking
    )


def _tables(
    model: DistributionModel,
    data: Data,
    leading: pd.DataFrame,
    paper: WeightedFactorisation,
    shown_sites: list[str],
) -> dict[str, pd.DataFrame]:
    found, sites = data.occurrences, model.sites
    records = found.records.drop(columns=["subfamily", "family", "order"])
    records["certainty"] = records["certainty"].astype(float).round(6)
    abundances, ranges = ecology.relative_abundances(paper, found, sites), sites.age_ranges()
    by_outcome = records.groupby(["outcome", "reason"], observed=True)
    tables = {
        "missing_taxa": findings.missing_taxa(model, found, leading),
        "suspicious_records": findings.suspicious_records(model, found),
        "indeterminate_records": indeterminate.suggest_taxa(model, data.selected),
        "relative_abundances": abundances,
        "example_abundances": abundances[abundances["site"].isin(shown_sites)],
        "companionship": ecology.companionship(paper, sites, found.taxa),
        "taxa": pd.DataFrame(
            {
                "taxon": found.taxa,
                "sites": sites.occupancy,
                "max_age_ma": ranges[:, 0],
                "min_age_ma": ranges[:, 1],
            }
        ),
        "records": records,
        "record_counts": by_outcome.size().reset_index(name="records"),
    }
    if np.isfinite(sites.ages).any():
        tables["through_time"] = ecology.through_time(model, paper)
    return tables


def _shown_sites(found: Occurrences, settings: Settings) -> list[str]:
    """Find the sites to show, by id or name. By default it is the richest."""
    names = [*found.sites["name"], *found.sites.index]
    ids = dict(zip(map(str.casefold, names), [*found.sites.index] * 2, strict=True))
    for name in settings.show_sites:
        if name.casefold() not in ids:
            raise PaleomlError(f"show_sites: there is no site {name!r}. {suggestion(name, names)}")
    richest = found.sites.index[np.diff(found.certainty.indptr).argmax()]
    return [ids[name.casefold()] for name in settings.show_sites] or [richest]


def _shown_taxa(found: Occurrences, settings: Settings) -> list[str]:
    """Find the taxa to draw. By default it is the commonest."""
    shown = []
    for name, taxon in zip(
        settings.show_taxa, match_names(settings.show_taxa, found.taxa), strict=True
    ):
        if taxon is None:
            raise PaleomlError(
                f"show_taxa: there is no taxon {name!r}. {suggestion(name, found.taxa)}"
            )
        shown.append(taxon)
    return list(dict.fromkeys(shown)) or [found.taxa[np.bincount(found.certainty.indices).argmax()]]
