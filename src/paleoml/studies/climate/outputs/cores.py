"""Test a core's reconstruction against those of random variables (Telford and Birks 2011)."""

import numpy as np
import pandas as pd

from paleoml.studies.climate.candidates import FORESTS
from paleoml.studies.climate.inputs.faunas import Faunas
from paleoml.studies.climate.methods.lists import Floats, lengths, shares
from paleoml.studies.climate.model import ClimateModel

_RANDOM_VARIABLES = 199
_FEWEST_SAMPLES = 10
_LEVEL = 0.05


def significance(model: ClimateModel, faunas: Faunas, localities: pd.DataFrame) -> pd.DataFrame:
    """Give, for each core, the share of its variance that its reconstruction explains.

    That is the first axis of a redundancy analysis of the square roots of its shares. The
    ``p_value`` is how often the same method explains as much when it is trained on random numbers.
    """
    modern, route = model.modern, model.route("names", abundance=True)
    columns = ["core", "samples", "variance_explained", "by_random_variables", "p_value"]
    if not (modern.is_assemblage and route.abundance) or route.method in FORESTS:
        return pd.DataFrame(columns=columns)
    lists = faunas.by_name(abundance=faunas.has_abundance)
    samples = localities[localities["core"].notna() & (lengths(lists) > 0)]
    cores = {name: some.index for name, some in samples.groupby("core", sort=False)}
    cores = {name: some for name, some in cores.items() if len(some) >= _FEWEST_SAMPLES}
    if not cores:
        return pd.DataFrame(columns=columns)
    noise = np.random.default_rng(0).random((len(modern.y), _RANDOM_VARIABLES))
    estimator, targets = model.estimators[route.estimator], np.column_stack([modern.y, noise])
    reconstructions = estimator.refit_predict(modern.lists(True), targets, lists)
    rows = []
    for name, some in cores.items():
        explained = _explained(shares(lists[some], 0.5).toarray(), reconstructions[some])
        own, random = explained[0], explained[1:]
        rows.append(
            (name, len(some), own, np.quantile(random, 1 - _LEVEL), np.mean(explained >= own))
        )
    return pd.DataFrame(rows, columns=columns)


def describe_significance(tests: pd.DataFrame) -> list[str]:
    """Say what each core's test found."""
    return [
        f"{test.core or 'The core'}: the reconstruction explains {test.variance_explained:.0%} of "
        f"the variance in its samples, {'more' if test.p_value <= _LEVEL else 'not clearly more'} "
        f"than reconstructions of random variables do (p = {test.p_value:.3f})."
        for test in tests.itertuples()
    ]


def _explained(samples: Floats, reconstructions: Floats) -> Floats:
    samples = samples - samples.mean(axis=0)
    axes = reconstructions - reconstructions.mean(axis=0)
    totals = (axes**2).sum(axis=0) * (samples**2).sum()
    return ((samples.T @ axes) ** 2).sum(axis=0) / totals.clip(np.finfo(float).tiny)
