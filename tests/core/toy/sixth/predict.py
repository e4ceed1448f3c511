import numpy as np

from paleoml.core.answers import Prediction

from .inputs.data import read_teeth


def input_columns(model):
    return {"id": str, "length": float}


def predict(model, source, options):
    teeth = read_teeth(source, ["length"])
    mass, margin = np.polyval(model["line"], teeth["length"]), model["margin"]
    limits = {"lower": mass - margin, "upper": mass + margin}
    return Prediction(teeth[["id"]].assign(prediction=mass, **limits, status="ok", reason=""))
