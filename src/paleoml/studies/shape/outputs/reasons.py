"""Why this name? A specimen among its references, and where it differs from a candidate."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from paleoml.core.ownership import replacing_own, require_own
from paleoml.errors import PaleomlError
from paleoml.io.shapes.meshes import read_mesh, write_coloured
from paleoml.report import style
from paleoml.report.style import Exhibit, Plate
from paleoml.studies.shape.examining import Examined, LandmarkExaminer
from paleoml.studies.shape.methods.morphospace import Overlap
from paleoml.studies.shape.methods.registration import Pose
from paleoml.studies.shape.methods.surface import read_surface
from paleoml.studies.shape.model import Identifier
from paleoml.studies.shape.outputs import portraits
from paleoml.studies.shape.outputs.deformations import draw_deformation

if TYPE_CHECKING:
    from paleoml.studies.shape.predict import Batch

#: The colours end at this difference, in percent of the bone's size.
_FULL_COLOUR = 8
_NOT_COMPARED_RGB = (120, 120, 120)
# A point further than this from every probe's foot, relative to size, was not seen by any.
_UNSEEN = 0.25
_MOST_CLASSES = 4


@dataclass(frozen=True)
class _Case:
    """A specimen beside the references. `ranked` holds the likeliest classes, best first."""

    model: Identifier
    name: str
    specimen: Examined
    overlap: Overlap
    ranked: np.ndarray
    path: Path | None

    def departures(self, rank: int) -> np.ndarray:
        """From the mean of a class, at each coordinate, with NaN where nothing was compared."""
        kept, overlap = self.overlap.kept, self.overlap
        mean = overlap.references[self.model.truth == self.ranked[rank]].mean(axis=0)
        departures = np.full(len(kept), np.nan)
        departures[kept] = (overlap.specimens[0] - mean)[: kept.sum()] * np.sqrt(kept.sum())
        return departures


def exhibits(model: Identifier, batch: "Batch", name: str) -> list[Plate | Exhibit]:
    """The evidence for one specimen, or nothing if it could not be compared."""
    case = _case(model, batch, name)
    if case is None:
        return []
    row = list(batch.examined).index(name)
    [judged], distances = (
        model.trust.judge(batch.assessment.evidence[np.array([row])]),
        batch.assessment.distances[row],
    )
    nearest = [np.where(model.truth == at, distances, np.inf).argmin() for at in case.ranked]
    table = pd.DataFrame(
        {
            "class": [model.classes[at] for at in case.ranked],
            "probability": judged.probabilities[0, case.ranked],
            "typicality": model.typicality(batch.assessment)[row, case.ranked].round(2),
            "nearest reference": [model.names[at] for at in nearest],
            "its distance": distances[nearest].round(3),
        }
    )
    how = (
        "Red stands proud of the class's mean, blue lies under it, and grey was not compared."
        if case.path
        else "Lines run from the class's mean landmarks to the specimen's. Those that moved most "
        "are numbered, and crosses are missing."
    )
    return [
        Plate(
            _file_name(name),
            f"{name} among the references, by the shape of what is preserved, and beside the two "
            f"likeliest classes. {how}",
            _figure(case),
        ),
        Exhibit(
            "The likeliest classes. Typicality is the share of held-out references that lay "
            "further from their own class than this specimen lies from that one.",
            table.drop(columns="probability") if judged.novel[0] else table,
        ),
    ]


def write_reasons(model: Identifier, batch: "Batch", folder: Path) -> None:
    """Write each specimen's figure, and each scan coloured by its difference from its class."""
    if model.space is None:
        raise PaleomlError("This model was trained before --why was offered. Train it again.")
    if folder.is_file():
        raise PaleomlError(f"{folder} is a file. Give --why the name of a folder.")
    stems: dict[str, str] = {}
    for name in batch.examined:
        stem = _file_name(name)
        stems[name] = (
            f"{stem}-{len(stems)}" if stem.casefold() in map(str.casefold, stems.values()) else stem
        )
        for suffix in (".svg", ".ply"):
            require_own(folder / f"{stems[name]}-why{suffix}", _never)
    for name, stem in stems.items():
        if (case := _case(model, batch, name)) is None:
            continue
        with style.styled(), replacing_own(folder / f"{stem}-why.svg", _never) as draft:
            draft.write_bytes(style.svg_of(_figure(case), model.taxa))
        if case.path:
            mesh = read_mesh(case.path)
            with replacing_own(folder / f"{stem}-why.ply", _never) as draft:
                write_coloured(draft, mesh, _painter(case, 0)(mesh.vertices))


def _case(model: Identifier, batch: "Batch", name: str) -> _Case | None:
    specimen = batch.examined.get(name)
    if model.space is None or specimen is None or not specimen.placement.preserved:
        return None
    row = list(batch.examined).index(name)
    probabilities = batch.assessment.evidence.probabilities[0][row]
    # Of rivals that are about equally unlikely, the most alike is the one worth seeing.
    ranks = np.where(probabilities == probabilities.max(), 2, probabilities.round(2))
    ranked = np.lexsort((batch.assessment.remoteness[row], -ranks))[:_MOST_CLASSES]
    overlap = model.space.beside([specimen.placement])
    return _Case(model, name, specimen, overlap, ranked, batch.files.get(name))


def _figure(case: _Case) -> Figure:
    figure = Figure(figsize=(9, 4), layout="constrained")
    panels = (
        figure.subplot_mosaic(
            [["place", "0a", "0b"], ["place", "1a", "1b"]], width_ratios=[1.7, 1, 1]
        )
        if _is_solid(case)
        else figure.subplot_mosaic([["place", "0a"], ["place", "1a"]], width_ratios=[1.2, 1])
    )
    _draw_place(panels.pop("place"), case)
    if case.path:
        _draw_surfaces(panels, case, case.path)
    else:
        _draw_landmarks(panels, case)
    for rank in (0, 1):
        panels[f"{rank}a"].set_title(f"Against {case.model.classes[case.ranked[rank]]}")
    return figure


def _is_solid(case: _Case) -> bool:
    examiner = case.model.examiner
    return not isinstance(examiner, LandmarkExaminer) or examiner.scheme.shape[1] == 3


def _draw_place(axes: Any, case: _Case) -> None:
    shape, truth = slice(case.overlap.kept.sum()), case.model.truth
    references, specimens = case.overlap.references[:, shape], case.overlap.specimens[:, shape]
    centre = references.mean(axis=0)
    _, spreads, components = np.linalg.svd(references - centre, full_matrices=False)
    points, own = ((rows - centre) @ components[:2].T for rows in (references, specimens))
    look = {"s": 14 if len(points) < 300 else 6, "lw": 0, "rasterized": len(points) > 500}
    if (others := ~np.isin(truth, case.ranked)).any():
        axes.scatter(*points[others].T, c="0.8", label="other classes", **look)
    for at, colour, marker in zip(case.ranked, style.PALETTE, "o^sD", strict=False):
        axes.scatter(
            *points[truth == at].T, c=colour, marker=marker, label=case.model.classes[at], **look
        )
    axes.scatter(*own.T, c=style.BLACK, marker="*", s=140, ec="white", label="this specimen")
    shares = spreads**2 / np.sum(spreads**2)
    axes.set_xlabel(f"Principal component 1 ({shares[0]:.0%} of variation)")
    axes.set_ylabel(f"Principal component 2 ({shares[1]:.0%}), relative to size")
    axes.legend(fontsize=7.5, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))


def _draw_surfaces(panels: dict[str, Any], case: _Case, path: Path) -> None:
    surface = read_surface(path).without_debris()
    frame = portraits.upright_axes(surface)
    points = surface.draw(portraits.DRAWS) @ frame
    for rank in (0, 1):
        paint = _painter(case, rank, Pose(frame, surface.centroid))
        for side, view in zip("ab", portraits.VIEWS, strict=True):
            portraits.draw_view(panels[f"{rank}{side}"], points, view, paint)
            panels[f"1{side}"].set_xlabel("Scan units")
    scale = ScalarMappable(Normalize(-_FULL_COLOUR, _FULL_COLOUR), style.DIVERGING)
    label = "Proud of the class's mean (% of size)"
    panels["0a"].figure.colorbar(scale, ax=list(panels.values()), label=label, shrink=0.8)


def _painter(
    case: _Case, rank: int, to_scan: Pose | None = None
) -> Callable[[np.ndarray], np.ndarray]:
    """Colours for points in the scan's coordinates or in those that `to_scan` takes there."""
    examiner, pose = case.model.examiner, case.specimen.pose
    assert not isinstance(examiner, LandmarkExaminer) and examiner.atlas and pose
    pose = to_scan.then(pose) if to_scan else pose
    inner = slice(len(examiner.atlas.feet) // 2)
    # A surface that stands proud is nearer to the probe.
    tree, proud = KDTree(examiner.atlas.feet[inner]), -100 * case.departures(rank)[inner]

    def paint(points: np.ndarray) -> np.ndarray:
        distances, nearest = tree.query(pose.apply(points), k=4)
        values = proud[nearest]
        weights = np.isfinite(values) / (distances + 0.02) ** 2
        mean = (weights * np.nan_to_num(values)).sum(axis=1) / weights.sum(axis=1).clip(1e-9)
        colours = colormaps[style.DIVERGING](0.5 + mean / (2 * _FULL_COLOUR), bytes=True)[:, :3]
        colours[np.isnan(values[:, 0]) | (distances[:, 0] > _UNSEEN)] = _NOT_COMPARED_RGB
        return colours

    return paint


def _draw_landmarks(panels: dict[str, Any], case: _Case) -> None:
    examiner, space = case.model.examiner, case.model.space
    assert isinstance(examiner, LandmarkExaminer) and space
    consensus = examiner.alignment.consensus_
    for key, axes in panels.items():
        rank, order = int(key[0]), [0, 1, 2] if key[1] == "a" else [0, 2, 1]
        mean = space.shapes[case.model.truth == case.ranked[rank]].mean(axis=0)
        shapes = np.array([mean, mean + case.departures(rank)]) / np.sqrt(consensus.size)
        start, end = (consensus + shapes.reshape(2, *consensus.shape))[
            ..., order[: consensus.shape[1]]
        ]
        draw_deformation(axes, start, end, examiner.scheme.used + 1)
        if rank:
            axes.set_xlabel("Centroid sizes")


def _never(file: Path) -> bool:
    """Nothing about a figure or a mesh shows that it is an earlier answer."""
    return False


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip("._")[:150] or "specimen"
