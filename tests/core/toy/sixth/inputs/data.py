import pandas as pd

from paleoml.io.tables.reader import read_table


def read_teeth(path, measures):
    table = read_table(path, expect=["id", *measures])
    numbers = {name: table.numbers(table.require(name)) for name in measures}
    return pd.DataFrame({"id": table.text(table.require("id")), **numbers})


def load(inputs):
    return read_teeth(inputs.teeth, ["length", "mass"])
