"""Where on a bone its most persistent loops and voids lie."""

from pathlib import Path

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError, listed
from paleoml.io.shapes.meshes import read_mesh, write_coloured
from paleoml.studies.shape.features import Specimen
from paleoml.studies.shape.inputs.labels import match_files

BONE_RGB = (222, 216, 204)
#: Loops are red and voids blue. Loops are painted last, as they are the smaller marks.
KIND_RGB = {"void": (0, 114, 178), "loop": (213, 94, 0)}
# The surface is coloured in full up to the first multiple of a feature's radius, then fades.
_FADE = (1.1, 1.3)
_MOST_MARKED = 6


def choose_marked(
    wanted: list[str], names: list[str], truth: np.ndarray, overall: np.ndarray
) -> list[str]:
    """The files that the user asked for, or the most central one of each of the larger classes."""
    if wanted:
        found = match_files(pd.Series(wanted), names, "marked").set_axis(wanted)
        if found.isna().any():
            raise PaleomlError(
                f"marked names {listed(found.index[found.isna()])}, which is not a labelled mesh. "
                f"The meshes are: {listed(names)}."
            )
        return found.unique().tolist()
    larger = sorted(pd.Series(truth).value_counts().index[:_MOST_MARKED])
    members = [np.flatnonzero(truth == number) for number in larger]
    return [names[own[overall[np.ix_(own, own)].sum(axis=1).argmin()]] for own in members]


def place_table(names: list[str], specimens: list[Specimen]) -> pd.DataFrame:
    """The most persistent features of each specimen, in its file's own unit and coordinates."""
    rows = []
    for name, specimen in zip(names, specimens, strict=True):
        # Gaps between the sampled points are loops too, which close at about twice this radius.
        spacing = np.median(specimen.diagrams["loop"][:, 0])
        rows += [
            (name, kind, rank, birth, death, *centre)
            for kind, centres in specimen.centres.items()
            for rank, (centre, (birth, death)) in enumerate(
                zip(centres, specimen.diagrams[kind], strict=False), 1
            )
            if death - birth > spacing
        ]
    columns = ["file", "kind", "rank", "birth_radius", "death_radius", "x", "y", "z"]
    return pd.DataFrame(rows, columns=columns)


def paint(points: np.ndarray, places: pd.DataFrame) -> np.ndarray:
    """Colour the points that rim a loop or wall a void, as red, green and blue bytes."""
    colours = np.tile(np.array(BONE_RGB, dtype=float), (len(points), 1))
    for kind, rgb in KIND_RGB.items():
        for place in places[places["kind"] == kind].itertuples():
            reach = np.linalg.norm(points - (place.x, place.y, place.z), axis=1)
            strength = np.interp(reach / place.death_radius, _FADE, (1, 0))
            colours += strength[:, None] * (rgb - colours)
    return colours.round().astype(np.uint8)


def write_marked(source: Path, places: pd.DataFrame, target: Path) -> None:
    """Write a copy of a mesh with its places coloured."""
    mesh = read_mesh(source)
    write_coloured(target, mesh, paint(mesh.vertices, places))
