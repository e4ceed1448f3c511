"""Measure the promise of ok on fresh simulated leaves, and on shuffled names."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from paleoml.datasets.simulated.taxonomy import simulate
from paleoml.studies.taxonomy.config import Inputs, PredictOptions, Settings
from paleoml.studies.taxonomy.inputs.data import load
from paleoml.studies.taxonomy.predict import predict
from paleoml.studies.taxonomy.train import train

# References, genera, species that they hold, species kept back, and seeds.
SIZES = [(20, 2, 4, 2, 6), (100, 4, 12, 4, 6), (1000, 4, 28, 7, 2)]
N_FRESH = 2000


def trained(frame, folder, label, seed):
    frame.to_csv(folder / "references.csv", index=False)
    data = load(Inputs(specimens=folder / "references.csv", label=label))
    return train(data, Settings(seed=seed, repeats=1))


def answered(result, frame, folder):
    frame.to_csv(folder / "new.csv", index=False)
    return predict(result.model, folder / "new.csv", PredictOptions()).table


def with_gaps(frame, share, seed):
    gaps = np.random.default_rng(seed).random(frame.shape) < share
    gaps[:, :3] = False
    return frame.mask(gaps)


def one_seed(folder, seed, n, n_genera, n_known, n_unseen):
    """Weighted counts for fresh specimens, of which one in ten is of a species kept back."""
    n_species = n_known + n_unseen
    frame = simulate(seed, n * n_species // n_known, n_genera, n_species)
    unseen = frame["species"].unique()[:: n_species // n_unseen]
    references = with_gaps(frame[~frame["species"].isin(unseen)], 0.04, seed)
    result = trained(references, folder, ["genus", "species"], seed)
    fresh = simulate(seed, N_FRESH, n_genera, n_species)
    is_unseen = fresh["species"].isin(unseen)
    weights = np.where(is_unseen, 0.1 / is_unseen.sum(), 0.9 / (~is_unseen).sum())
    for missing in (0.04, 0.4):
        answers = answered(result, with_gaps(fresh, missing, seed + 1), folder)
        at_species, is_ok = answers["rank"] == "species", answers["status"] == "ok"
        truth = fresh["genus"].mask(at_species, fresh["genus"] + " " + fresh["species"])
        yield {
            "references": len(references),
            "missing": missing,
            "ok": weights @ is_ok,
            "ok_at_species": weights @ (is_ok & at_species),
            "ok_and_right": weights @ (is_ok & (answers["prediction"] == truth)),
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        runs = pd.DataFrame(
            row
            for *size, n_seeds in SIZES
            for seed in range(n_seeds)
            for row in one_seed(folder, seed, *size)
        )
        runs["worst_seed"] = runs["ok_and_right"] / runs["ok"]
        by_size = runs.groupby(["references", "missing"])
        table = by_size.mean().assign(worst_seed=by_size["worst_seed"].min())
        table["right"] = table.pop("ok_and_right") / table["ok"]
        print(table.round(3), flush=True)

        frame, beaten, any_ok = simulate(n_specimens=60, n_genera=2, n_species=2), 0, 0
        for seed in range(20):
            shuffled = frame.assign(genus=np.random.default_rng(seed).permutation(frame["genus"]))
            result = trained(shuffled.drop(columns="species"), folder, ["genus"], seed)
            beaten += result.guessing.beaten
            any_ok += (answered(result, frame, folder)["status"] == "ok").any()
        print(f"Of 20 shuffles, {beaten} beat guessing and {any_ok} gave any ok.")
