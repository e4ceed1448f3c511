from paleoml.modelling.scoring import evaluate_numbers

from .inputs.data import read_teeth
from .predict import predict


def evaluate(model, source, truth, options, trained):
    masses = read_teeth(truth or source, ["mass"]).rename(columns={"mass": "truth"})
    table = predict(model, source, options).table.merge(masses, on="id")
    return evaluate_numbers(table, model["mean"], table["id"].isin(model["ids"]))
