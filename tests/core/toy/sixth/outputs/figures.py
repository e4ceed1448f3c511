from paleoml.report.style import Plate, new_figure


def draw(result):
    figure, axes = new_figure()
    axes.plot(result.tables["teeth"]["length"], result.tables["teeth"]["mass"], ".")
    yield Plate("mass", "Mass against length.", figure)
