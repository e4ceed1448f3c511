"""The shape study's figures."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.patches import Patch
from scipy.ndimage import gaussian_filter1d
from sklearn.metrics.pairwise import euclidean_distances

from paleoml.bundle.plates import Drawing
from paleoml.core.results import Result
from paleoml.modelling.ordination import principal_coordinates
from paleoml.report import plots
from paleoml.report.style import BLACK, BLUE, GREY, ORANGE, RED, Plate, new_figure
from paleoml.studies.shape.config import TOPOLOGICAL
from paleoml.studies.shape.examining import LandmarkExaminer
from paleoml.studies.shape.methods.kernels import block, similarities
from paleoml.studies.shape.outputs.deformations import draw_deformation
from paleoml.studies.shape.outputs.portraits import portraits

_MOST_CLASSES = 20
_MOST_DRAWN = 6
_MOST_IN_A_KERNEL = 300
_LONGEST_NAME = 26
_EXAGGERATION = 2
_KINDS = {"loop": "loops (red)", "void": "voids (blue, dashed)"}


def draw(result: Result) -> Iterator[Drawing]:
    """The scores, the kernels and their weights, and the shapes themselves."""
    model, tables = result.model, result.tables
    methods, by_split = [score.method for score in result.scores[:2]], tables["accuracy_by_split"]
    yield partial(_accuracy, by_split[by_split["method"].isin(methods)], methods, model.labels)
    yield partial(_confusion, tables["confusion"], model.classes)
    if isinstance(model.examiner, LandmarkExaminer):
        shapes = model.space.shapes / np.sqrt(model.space.shapes.shape[1])
        yield partial(_ordination, euclidean_distances(shapes), model.labels, "Procrustes distance")
        yield partial(_mean_shapes, model.examiner.alignment.consensus_, shapes, model.labels)
        return
    yield partial(_ordination, result.drawing["overall"], model.labels, "overall form")
    yield partial(_kernels, *_kernel_images(result))
    yield partial(_weights, result.drawing["posterior"], tables["kernel_weights"])
    diagrams, bones, places = {}, {}, tables["places"]
    for name, (path, specimen) in list(result.drawing["marked"].items())[:_MOST_DRAWN]:
        [label] = plots.shortened([model.labels[model.names.index(name)]], _LONGEST_NAME)
        title = f"{label}\n{name[-30:]}"
        diagrams[title], bones[title] = specimen.diagrams, (path, places[places["file"] == name])
    yield partial(_places, bones)
    yield partial(_diagrams, diagrams)


def _confusion(confusion: pd.DataFrame, classes: list[str]) -> Plate:
    counts = confusion.set_index(["class", "prediction"])["count"].unstack(fill_value=0)
    figure = plots.confusion_matrix(counts.reindex(columns=classes, fill_value=0))
    caption = "What held-out specimens were taken for, summed over the splits."
    return Plate("confusion", caption, figure)


def _ordination(distances: np.ndarray, labels: list[str], by: str) -> Plate:
    caption = f"The specimens by {by} (principal coordinates). The labels played no part."
    return Plate("ordination", caption, plots.ordination(principal_coordinates(distances), labels))


def _places(bones: dict[str, tuple[Path, pd.DataFrame]]) -> Plate:
    kinds = {kind for _, places in bones.values() for kind in places["kind"]}
    shown = " and ".join(text for kind, text in _KINDS.items() if kind in kinds)
    caption = (
        f"Where the most persistent {shown} lie, from two sides. Circles show each feature as it "
        "closes, even inside the bone. The coloured meshes are in the bundle's marked folder."
    )
    bare = "Specimens from two sides. They have no loop or void wider than the points' spacing."
    return Plate("places", caption if kinds else bare, portraits(bones))


def _accuracy(by_split: pd.DataFrame, methods: list[str], labels: list[str]) -> Plate:
    common = pd.Series(labels).value_counts().index
    classes = sorted(common[common.isin(by_split["class"])][:_MOST_CLASSES])
    figure, axes = new_figure(1, 1, (7, 1.4 + 0.45 * len(classes)))
    accuracies, keys = by_split.groupby(["method", "class"])["accuracy"], []
    looks = (("Saved", BLUE, -0.18), ("Published", ORANGE, 0.18))
    for method, (role, colour, shift) in zip(methods, looks, strict=True):
        values = [accuracies.get_group((method, name)) for name in classes]
        _boxes(axes, values, np.arange(len(classes)) + shift, colour)
        keys.append(Patch(color=colour, label=f"{role} ({method})"))
    axes.set_yticks(range(len(classes)), plots.shortened(classes, _LONGEST_NAME))
    axes.set(xlabel="Accuracy (share of held-out specimens)", xlim=(-0.03, 1.03))
    axes.invert_yaxis()
    figure.legend(handles=keys, loc="outside upper center", ncols=2)
    caption = (
        "Accuracy on each class. Boxes span the middle half of the splits; the line is the median "
        "and the diamond the mean."
    )
    return Plate("accuracy", caption, figure)


def _mean_shapes(consensus: np.ndarray, shapes: np.ndarray, labels: list[str]) -> Plate:
    classes = sorted(pd.Series(labels).value_counts().index[:9])
    figure, panels = _panels(plots.shortened(classes, _LONGEST_NAME), (3, 2.3))
    for axes, name in zip(panels, classes, strict=True):
        mean = shapes[np.array(labels) == name].mean(axis=0).reshape(consensus.shape)
        draw_deformation(axes, consensus, consensus + _EXAGGERATION * mean)
    figure.supxlabel("Along the longest axis (centroid sizes)", size=9)
    caption = (
        "The mean shape of each of the larger classes (dots), with grey grids that bend with its "
        "difference from the mean of all specimens (red lines). Differences are drawn "
        f"{_EXAGGERATION} times their size."
    )
    return Plate("mean_shapes", caption, figure)


def _panels(titles: list[str], each_in: tuple[float, float]) -> tuple[Any, list[Any]]:
    """A figure with a panel for each title, two or three to a row, all on one scale."""
    columns = 2 if len(titles) == 4 else min(len(titles), 3)
    rows = math.ceil(len(titles) / columns)
    size_in = (each_in[0] * max(columns, 2.5), each_in[1] * rows + 0.4)
    figure, grid = new_figure(rows, columns, size_in, squeeze=False, sharex=True, sharey=True)
    for axes, title in zip(grid.ravel(), titles, strict=False):
        axes.set_title(title)
    for axes in grid.ravel()[len(titles) :]:
        axes.set_visible(False)
    return figure, list(grid.ravel()[: len(titles)])


def _boxes(axes: Any, values: list, positions: Any, colour: str) -> None:
    axes.boxplot(
        values,
        positions=positions,
        widths=0.3,
        orientation="horizontal",
        patch_artist=True,
        showmeans=True,
        manage_ticks=False,
        boxprops={"facecolor": colour, "edgecolor": colour},
        medianprops={"color": BLACK},
        whiskerprops={"color": colour},
        capprops={"color": colour},
        flierprops={"marker": ".", "markeredgecolor": colour},
        meanprops={"marker": "D", "markerfacecolor": "white", "markeredgecolor": colour, "ms": 5},
    )


def _kernel_images(result: Result) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The kernels by title, among specimens that are sorted by class, and those classes."""
    labels, tda_mkl = np.array(result.model.labels), result.drawing["tda_mkl"]
    order = np.argsort(labels, kind="stable")[:: math.ceil(len(labels) / _MOST_IN_A_KERNEL)]
    distances = block(result.drawing["distances"], order, order)
    single = similarities(distances[: len(TOPOLOGICAL)], tda_mkl.widths_[: len(TOPOLOGICAL)])
    kernels = dict(zip(map(_plain, TOPOLOGICAL), single, strict=True))
    kernels["Learned (tda-mkl)"] = tda_mkl.kernel(distances)
    kernels[f"Saved ({result.method})"] = result.model.examiner.classifier.kernel(distances)
    return kernels, labels[order]


def _kernels(kernels: dict[str, np.ndarray], labels: np.ndarray) -> Plate:
    classes, sizes = np.unique(labels, return_counts=True)
    named = sizes >= len(labels) / 16
    middles = (np.cumsum(sizes) - sizes / 2 - 0.5)[named]
    names = plots.shortened(classes[named], _LONGEST_NAME)
    figure, grid = new_figure(2, 3, (9, 6.2), sharex=True, sharey=True)
    for axes, (title, kernel) in zip(grid.T.ravel(), kernels.items(), strict=True):
        image = axes.imshow(kernel, vmin=0, vmax=1, interpolation="nearest")
        axes.set_title(title)
        axes.tick_params(axis="x", rotation=90)
    grid[0, 0].set_yticks(middles, names)
    grid[0, 0].set_xticks(middles, names)
    figure.colorbar(image, ax=grid, label="Similarity (0 to 1)", shrink=0.6)
    caption = (
        f"Similarity between {len(labels)} specimens, sorted by class: the four topological "
        "kernels, their learned combination, and the saved model's. Bright blocks on the diagonal "
        "are classes that hold together."
    )
    return Plate("kernels", caption, figure)


def _weights(posterior: pd.DataFrame, weights: pd.DataFrame) -> Plate:
    figure, (left, right) = new_figure(1, 2, (9, 3.6))
    shares = np.linspace(0, 1, 200)
    for (name, draws), dashes in zip(posterior.items(), ("-", "--", "-.", ":"), strict=True):
        # Scott's bandwidth. The filter reflects at the ends, so no mass leaves the range.
        bandwidth = draws.std() * len(draws) ** -0.2 * len(shares)
        counts = np.histogram(draws, len(shares), (0, 1), density=True)[0]
        density = gaussian_filter1d(counts, max(bandwidth, 0.5))
        left.plot(shares, density, dashes, label=_plain(str(name)))
    left.fill_between(shares, 3 * (1 - shares) ** 2, color=GREY, alpha=0.2, lw=0, label="Prior")
    left.set(xlabel="Weight (the four sum to 1)", ylabel="Posterior density", title="tda-mkl")
    left.legend()
    rows = [_plain(name) for name in weights["kernel"]]
    right.barh(rows, weights["weight"], color=BLUE, label="Saved")
    spread = {"xerr": weights["sd_over_splits"], "fmt": ".", "color": BLACK, "lw": 1}
    right.errorbar(weights["mean_over_splits"], rows, label="Over the splits", **spread)
    right.set(xlabel="Weight (all sum to 1)", xlim=(0, 1.02), title="Saved model")
    right.invert_yaxis()
    right.legend()
    caption = (
        "Left: the posterior of the published method's kernel weights; it stays near the prior "
        "when any mixture separates the training specimens. Right: the saved model's weights, "
        "with their mean and standard deviation over the splits."
    )
    return Plate("weights", caption, figure)


def _diagrams(diagrams: dict[str, dict[str, np.ndarray]]) -> Plate:
    figure, panels = _panels(list(diagrams), (3, 3))
    for axes, kinds in zip(panels, diagrams.values(), strict=True):
        axes.axline((0, 0), slope=1, color=GREY, lw=0.6)
        for (kind, points), colour, marker in zip(kinds.items(), (RED, BLUE), "o^", strict=True):
            look = {"c": colour, "marker": marker, "s": 14, "lw": 0, "rasterized": True}
            axes.scatter(*points.T, label=f"{kind}s".capitalize(), **look)
    panels[0].legend(loc="lower right")
    figure.supxlabel("Birth radius (scan units)", size=9)
    figure.supylabel("Death radius (scan units)", size=9)
    caption = (
        "Persistence diagrams, in the scans' own unit. The further a point is above the diagonal, "
        "the more marked the loop or void; those near it come from the spacing of the points."
    )
    return Plate("diagrams", caption, figure)


def _plain(kernel: str) -> str:
    return kernel.replace("_", ", ").capitalize()
