"""The scores and tables that come of the nested test."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from paleoml.core.results import Score, Trial
from paleoml.studies.climate import paper
from paleoml.studies.climate.candidates import PUBLISHED
from paleoml.studies.climate.config import Settings
from paleoml.studies.climate.evaluation import DECLARED, Evaluation
from paleoml.studies.climate.inputs.data import Modern
from paleoml.studies.climate.search import Fold

_LIST_NAMES = {
    "complete": "full_lists",
    DECLARED: "declared_complete",
    "partial": "partial_lists",
    "few": "few_taxa",
}


@dataclass
class Scoring:
    """Scores the saved procedure and its rivals.

    Where there are traits, the headline treats every test taxon as extinct: a method by traits
    sees only the traits, and a method by names only a relative.
    """

    evaluation: Evaluation
    settings: Settings
    paper_models: paper.TraitModels

    @property
    def modern(self) -> Modern:
        """The modern sites."""
        return self.evaluation.final.search.modern

    @property
    def has_traits(self) -> bool:
        """Whether taxa can be treated as extinct."""
        return bool(self.modern.catalogue.trait_names)

    @property
    def link(self) -> str:
        """The link of the headline."""
        links = self.evaluation.final.search.links
        return links.get(self.settings.method, "traits" if self.has_traits else "names")

    @cached_property
    def saved(self) -> pd.DataFrame:
        """The saved procedure's answer for each test list."""
        outcomes = self.evaluation.outcomes(self.settings.method, self.link)
        return outcomes[outcomes["substituted"] == (self.has_traits and self.link == "names")]

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """The saved procedure's scores, by kind of list and split."""
        scores = self.evaluation.summarise(self.saved, ["kind", "split", "chosen"])
        scores = scores[scores["kind"] != "short"]
        return scores.rename(columns={"kind": "lists"})

    @cached_property
    def all_methods(self) -> pd.DataFrame:
        """Every method's scores, each tuned inside the training regions."""
        evaluation, links = self.evaluation, self.evaluation.final.search.links
        pairs = [*(("auto", link) for link in sorted(set(links.values()))), *links.items()]
        by = ["substituted", "kind", "split"]
        tables = {pair: evaluation.summarise(evaluation.outcomes(*pair), by) for pair in pairs}
        table = pd.concat(tables, names=["method", "link"]).droplevel(-1).reset_index()
        return table.rename(columns={"kind": "lists"})

    @cached_property
    def published(self) -> pd.DataFrame:
        """The paper's models on each split, and on all sites."""
        design = self.evaluation.design
        folds = design.splits | {"all sites": Fold(design.rows, design.rows)}
        variances = design.variances | {"all sites": self.modern.y[design.rows].var()}
        return paper.score_baselines(self.modern, self.paper_models, folds, variances)

    def scores(self) -> list[Score]:
        """Give every method's R² on full lists, under the headline's conditions."""
        full = self.saved.query("kind == 'complete'")
        guess = self.evaluation.summarise(full.assign(prediction=full["baseline"]), ["split"])
        links = ["relatives", "traits"] if self.has_traits else ["names"]
        paper = self.published[self.published["link"].isin(links)].query("split != 'all sites'")
        others = self.all_methods.query("lists == 'complete'")
        others = others[others["substituted"] == ((others["link"] == "names") & self.has_traits)]
        others = others[~others["method"].isin(["auto", *PUBLISHED])]
        headline = self.accuracy.query("lists == 'complete'")["r2"]
        return [
            Score(self.settings.method, "saved", headline.tolist()),
            Score("training mean", "baseline", guess["r2"].tolist()),
            *(Score(m, "published", r2.tolist()) for m, r2 in paper.groupby("method")["test_r2"]),
            *(Score(m, "candidate", r2.tolist()) for m, r2 in others.groupby("method")["r2"]),
        ]

    def trials(self) -> list[Trial]:
        """Give each grid cell's scores on the folds that chose the saved model."""
        selection = self.evaluation.final
        scores, search = selection.fold_scores(), selection.search
        measures = {
            f"r2_{_LIST_NAMES[kind]}{'_substituted' * flag}": r2.mean(axis=0)
            for (kind, flag), r2 in selection.r2.items()
        }
        return [
            Trial(
                search.candidates[number].method,
                search.candidates[number].describe(value),
                scores[:, cell].tolist(),
                {name: float(values[cell]) for name, values in measures.items()},
            )
            for cell, (number, value) in enumerate(search.cells)
        ]

    def metrics(self) -> dict[str, float]:
        """Give the means over splits, and the paper's scores on each named split."""
        means = self.accuracy.groupby("lists")[["r2", "rmse", "coverage"]].mean().stack()
        metrics = {f"{what}_{_LIST_NAMES[kind]}": value for (kind, what), value in means.items()}
        living = "method == 'auto' and link == 'names' and lists == 'complete' and not substituted"
        metrics["r2_by_names"] = self.all_methods.query(living)["r2"].mean()
        metrics["sites"], metrics["taxa"] = self.modern.presence.shape
        for row in self.published[self.published["split"].isin(self.settings.splits)].itertuples():
            name = f"r2 {row.split} {row.method}{' relatives' * (row.link == 'relatives')}"
            metrics[re.sub(r"[^a-z0-9]+", "_", name.lower())] = row.test_r2
        return {name: float(value) for name, value in metrics.items()}

    def by_length(self) -> pd.DataFrame:
        """Score the thinned lists by their number of taxa."""
        lists = self.saved.query("kind in ['partial', 'short']").sort_values("size", kind="stable")
        steps = lists["size"].groupby(np.log2(lists["size"]) // 0.5)
        lengths = {"fewest_taxa": steps.transform("min"), "most_taxa": steps.transform("max")}
        table = self.evaluation.summarise(lists.assign(**lengths), list(lengths))
        return table.drop(columns="r2").assign(lists=steps.size().to_numpy())

    def held_out_sites(self) -> pd.DataFrame:
        """Give the answer for each test site's full list."""
        full = self.saved.query("kind == 'complete'")
        sites = self.modern.sites.iloc[full["site"]].set_index(full.index)
        return sites[["site", "lon", "lat"]].join(
            full[["split", "observed", "prediction", "margin"]]
        )
