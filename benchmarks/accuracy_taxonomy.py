"""Reproduce the accuracies on theropod teeth that docs/taxonomy.md gives."""

import tempfile
from pathlib import Path

import pandas as pd

import paleoml

RUNS = {
    "909 teeth, 36 classes, with the epoch, random folds": (
        "36-classes.csv",
        {"label": "TaxonToothtype", "keep": "Epoch"},
    ),
    "909 teeth, 36 classes, measurements alone, random folds": (
        "36-classes.csv",
        {"label": "TaxonToothtype"},
    ),
    "879 teeth, 26 labels, folds grouped by specimen": (
        "26-genera.csv",
        {"label": "Taxa (Genus)", "group": "Specimen"},
    ),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = (
            paleoml.example("theropod-teeth", Path(scratch) / "data"),
            Path(scratch) / "out",
        )
        for title, (file, inputs) in RUNS.items():
            paleoml.train("taxonomy", specimens=folder / file, out=out, track=False, **inputs)
            scores = pd.read_csv(out / "tables/methods.csv").drop(columns="rank").round(3)
            print(title, scores.to_string(index=False), "", sep="\n", flush=True)
