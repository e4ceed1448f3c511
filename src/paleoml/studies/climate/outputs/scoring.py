"""The scores and tables that come of the nested test."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from paleoml.core.results import Score, Trial
from paleoml.modelling.folds import Fold
from paleoml.modelling.search import Search
from paleoml.studies.climate import paper
from paleoml.studies.climate.candidates import CLASSICAL, PUBLISHED, View, link_of
from paleoml.studies.climate.config import Settings
from paleoml.studies.climate.design import Design
from paleoml.studies.climate.held_out import beats_training_mean
from paleoml.studies.climate.inputs.modern import Modern
from paleoml.studies.climate.routes import Selection

DECLARED = "declared complete"
_LIST_NAMES = {
    "complete": "full_lists",
    DECLARED: "declared_complete",
    "partial": "partial_lists",
    "few": "few_taxa",
    "large": "size_biased",
}


@dataclass
class Scoring:
    """Scores the saved procedure and its rivals. `final` chose the saved model.

    Where there are traits, the headline hides the names of the test taxa: a method by traits
    sees only the traits, and a method by names only a relative.
    """

    design: Design
    tested: Search
    final: Selection
    never_negative: bool

    @property
    def modern(self) -> Modern:
        """The modern sites."""
        return self.final.candidates.modern

    @property
    def settings(self) -> Settings:
        """How the model was trained."""
        return self.final.candidates.settings

    @property
    def has_traits(self) -> bool:
        """Whether taxa can be treated as extinct."""
        return "traits" in self.modern.links

    @property
    def link(self) -> str:
        """The link of the headline."""
        return self.final.candidates.headline_link

    @property
    def min_taxa(self) -> int:
        """The fewest taxa for ``ok``: the setting, unless most modern sites have fewer."""
        return min(self.settings.min_taxa, int(np.median(np.diff(self.modern.presence.indptr))))

    @cached_property
    def for_complete_lists(self) -> set[str]:
        """The methods of which no cell may serve a partial list."""
        cells = self.final.cells
        for_partial = filter(self.final.candidates.serves_partial_lists, cells)
        return {cell.method for cell in cells} - {cell.method for cell in for_partial}

    def outcomes(self, method: str, link: str, complete: bool = False) -> pd.DataFrame:
        """Give each test list's estimate by a method, as tuned inside the list's split."""
        parts = []
        for split, inside, test in zip(
            self.design.splits, self._inside, self.tested.outer, strict=True
        ):
            at = inside.best(link, method, complete)
            chosen = {"split": split, "cell": at, "chosen": inside.cells[at].method}
            estimates = test.answers[:, at].clip(0 if self.never_negative else -np.inf)
            parts.append(test.cases.assign(prediction=estimates, **chosen))
        return pd.concat(parts, ignore_index=True).dropna(subset="prediction")

    def beats_guessing(self, link: str) -> bool:
        """Test whether the whole procedure for one link does better than the training mean."""
        return beats_training_mean(self.outcomes(self.settings.method, link), self.design.blocks)

    @cached_property
    def saved(self) -> pd.DataFrame:
        """The saved procedure's estimate, ``margin`` and ``ok`` for each test list."""
        parts, beaten = [], self.beats_guessing(self.link)
        for complete in (False,) if self.modern.is_assemblage else (False, True):
            outcomes = self._as_in_headline(
                self.outcomes(self.settings.method, self.link, complete)
            )
            if complete:
                outcomes = outcomes.query("kind == 'complete'").assign(kind=DECLARED)
            for fold, some in outcomes.groupby("fold"):
                at, inside = some["cell"].iloc[0], self._inside[fold]
                route = inside.route(at, complete)
                y = self.modern.y[self.tested.nesting.outer[fold].train]
                columns = ["prediction", "size", View.of(inside.cells[at]).distance_column]
                estimates, sizes, distances = some[columns].to_numpy().T
                doubts = route.doubts(estimates, sizes, distances, y, self.min_taxa)
                margin = route.margin(sizes, distances, some["substituted"].to_numpy())
                is_ok = beaten & ~np.any(list(doubts.values()), axis=0)
                parts.append(some.assign(distance=distances, margin=margin, ok=is_ok))
        return pd.concat(parts, ignore_index=True)

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """The saved procedure's scores, by kind of list and split."""
        outcomes = self.saved[self.saved["kind"].isin(_LIST_NAMES)]
        return self._summarise(outcomes, ["kind", "split", "chosen"]).rename(
            columns={"kind": "lists"}
        )

    @cached_property
    def all_methods(self) -> pd.DataFrame:
        """Every method's scores, each tuned inside the training sites."""
        by = ["substituted", "kind", "split"]
        tables = {pair: self._summarise(some, by) for pair, some in self._by_method.items()}
        table = pd.concat(tables, names=["method", "link"]).droplevel(-1).reset_index()
        return table.rename(columns={"kind": "lists"})

    @cached_property
    def method_errors(self) -> pd.DataFrame:
        """Each method's errors on all held-out samples together."""
        rows = []
        for (method, _), outcomes in self._by_method.items():
            full = outcomes.query("kind == 'complete' and not substituted")
            observed, estimates = full[["observed", "prediction"]].to_numpy().T
            rows.append({"method": method} | paper.transfer_errors(observed, estimates))
        return pd.DataFrame(rows)

    @cached_property
    def published(self) -> pd.DataFrame:
        """The paper's models on each split, and on all sites."""
        design, models = self.design, self.final.candidates.paper_models()
        folds = design.splits | {"all sites": Fold(design.rows, design.rows)}
        variances = design.variances | {"all sites": self.modern.y[design.rows].var()}
        return paper.score_baselines(self.modern, models, folds, variances)

    def scores(self) -> list[Score]:
        """Give every method's R² on full lists, under the headline's conditions."""
        guess = self._summarise(self._full.assign(prediction=self._full["baseline"]), ["split"])
        headline = self.accuracy.query("lists == 'complete'")["r2"]
        scores = [
            Score(self.settings.method, "saved", headline.tolist()),
            Score("training mean", "baseline", guess["r2"].tolist()),
        ]
        others = self.all_methods.query("lists == 'complete' and method != 'auto'")
        others = others[others["substituted"] == ((others["link"] == "names") & self.has_traits)]
        if not self.modern.is_assemblage:
            links = ["relatives", "traits"] if self.has_traits else ["names"]
            printed = self.published[self.published["link"].isin(links)]
            for method, r2 in printed.query("split != 'all sites'").groupby("method")["test_r2"]:
                scores.append(Score(method, "published", r2.tolist()))
            others = others[~others["method"].isin(PUBLISHED)]
        for method, r2 in others.groupby("method")["r2"]:
            is_classical = self.modern.is_assemblage and method in CLASSICAL
            scores.append(Score(method, "published" if is_classical else "candidate", r2.tolist()))
        return scores

    def trials(self) -> list[Trial]:
        """Give each grid cell's scores on the folds that chose the saved model.

        A cell that serves only complete lists is scored on those alone.
        """
        full, partial = self.final.r2["complete"], self.final.r2["partial"]
        trials = []
        for at, cell in enumerate(self.final.cells):
            scores, measures = full[:, at], {"r2_full_lists": float(full[:, at].mean())}
            if self.final.candidates.serves_partial_lists(cell):
                scores = (scores + partial[:, at]) / 2
                measures["r2_partial_lists"] = float(partial[:, at].mean())
            trials.append(Trial(cell.method, cell.parameters, scores.tolist(), measures))
        return trials

    def metrics(self) -> dict[str, float]:
        """Give the means over splits, how ``ok`` held, and the published methods' scores."""
        means = self.accuracy.groupby("lists")[["r2", "rmse", "coverage"]].mean().stack()
        metrics = {f"{what}_{_LIST_NAMES[kind]}": value for (kind, what), value in means.items()}
        living = "method == 'auto' and link == 'names' and lists == 'complete' and not substituted"
        metrics["r2_by_names"] = self.all_methods.query(living)["r2"].mean()
        metrics["sites"], metrics["taxa"] = self.modern.presence.shape
        errors = paper.transfer_errors(*self._full[["observed", "prediction"]].to_numpy().T)
        metrics |= {name: errors[name] for name in ("rmsep", "max_bias")}
        usual = self.saved.query("kind in ['complete', 'partial']")
        metrics["ok_share"] = usual["ok"].mean()
        metrics["ok_coverage"] = _is_inside(usual[usual["ok"]]).mean()
        if self.modern.is_assemblage:
            for row in self.method_errors.query("method in @CLASSICAL").itertuples():
                metrics[f"rmsep {row.method}"] = row.rmsep
        else:
            metrics["shift_at_three_taxa_sd"] = self._shift("three") / self.modern.y.std()
            named = self.published[self.published["split"].isin(self.settings.splits)]
            for row in named.itertuples():
                suffix = " relatives" if row.link == "relatives" else ""
                metrics[f"r2 {row.split} {row.method}{suffix}"] = row.test_r2
        return {re.sub(r"[^a-z0-9]+", "_", k.lower()): float(v) for k, v in metrics.items()}

    def by_length(self) -> pd.DataFrame:
        """Score the thinned lists by their number of taxa.

        ``shift`` is the mean change from the estimate for the site's whole list.
        """
        lists = self.saved.query("kind in ['partial', 'short']").sort_values("size", kind="stable")
        steps = np.log2(lists["size"]) // 0.5
        sizes = lists["size"].groupby(steps)
        lengths = {"fewest_taxa": sizes.transform("min"), "most_taxa": sizes.transform("max")}
        table = self._summarise(lists.assign(**lengths), list(lengths)).drop(columns="r2")
        shifts = self._changes(lists).groupby(steps).mean()
        return table.assign(shift=shifts.to_numpy(), lists=sizes.size().to_numpy())

    def held_out_sites(self, sites: pd.DataFrame) -> pd.DataFrame:
        """Give the answer for each test site's full list."""
        full = self._full
        places = sites.iloc[full["row"]].set_index(full.index)[["site", "lon", "lat"]]
        answers = full[["split", "observed", "prediction", "margin", "distance", "ok"]]
        return places.dropna(axis=1, how="all").join(answers)

    @cached_property
    def _full(self) -> pd.DataFrame:
        return self.saved[self.saved["kind"] == "complete"]

    @cached_property
    def _inside(self) -> list[Selection]:
        held_out = map(self.tested.inside, range(len(self.design.splits)))
        return [replace(self.final, held_out=one) for one in held_out]

    @cached_property
    def _by_method(self) -> dict[tuple[str, str], pd.DataFrame]:
        """Each method's outcomes. One that needs complete lists is tuned and tested on those."""
        outcomes = {("auto", link): self.outcomes("auto", link) for link in self.modern.links}
        for method in dict.fromkeys(cell.method for cell in self.final.cells):
            link = link_of(method)
            outcomes[method, link] = self.outcomes(method, link, method in self.for_complete_lists)
        return outcomes

    def _as_in_headline(self, outcomes: pd.DataFrame) -> pd.DataFrame:
        as_relatives = self.has_traits and self.link == "names"
        return outcomes[outcomes["substituted"] == as_relatives]

    def _changes(self, lists: pd.DataFrame) -> pd.Series:
        whole = self._full.set_index(["split", "row"])["prediction"]
        return lists["prediction"] - lists.join(whole.rename("whole"), ["split", "row"])["whole"]

    def _shift(self, kind: str) -> float:
        return float(self._changes(self.saved[self.saved["kind"] == kind]).mean())

    def _summarise(self, outcomes: pd.DataFrame, by: list[str]) -> pd.DataFrame:
        error = outcomes["prediction"] - outcomes["observed"]
        variance = outcomes["split"].map(self.design.variances)
        terms = pd.DataFrame({"r2": 1 - error**2 / variance, "rmse": error**2, "bias": error})
        if "margin" in outcomes:
            terms = terms.assign(
                coverage=_is_inside(outcomes), interval_width=2 * outcomes["margin"]
            )
        scores = terms.groupby([outcomes[key] for key in by], sort=False).mean()
        return scores.assign(rmse=np.sqrt(scores["rmse"])).reset_index()


def _is_inside(outcomes: pd.DataFrame) -> pd.Series:
    return (outcomes["prediction"] - outcomes["observed"]).abs() <= outcomes["margin"] + 1e-9
