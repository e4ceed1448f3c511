"""Simulated vertebra-like bones: a ring around a canal, with a spine and a heavier body.

Three species each differ from the common one in one planted way: in size alone, in the width
of the canal (a loop), or in the length of the spine. Every individual has two bones. Each scan
has its own pose, side and resolution, none of which says anything about its species.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from paleoml.io.shapes.meshes import Mesh, write_mesh


@dataclass(frozen=True)
class Form:
    """A species' planted traits. Lengths are in millimetres, before `size` scales them."""

    size: float = 1.0
    canal_radius_mm: float = 4.0
    spine_mm: float = 6.0


SPECIES = {
    "common": Form(),
    "large": Form(size=1.25),
    "spined": Form(spine_mm=9.0),
    "wide-canal": Form(canal_radius_mm=5.5),
}
#: A form that no training specimen has.
STRANGER = Form(canal_radius_mm=8.0, spine_mm=18.0)

_OUTER_RADIUS_MM = 12.0
_BONES_PER_INDIVIDUAL = 2


def write(
    folder: Path, seed: int = 0, scale: float = 1, specimens: int = 40, vertices: int = 3000
) -> None:
    """Write ``meshes/``, ``labels.csv``, and in ``new/`` one more of each species and a stranger.

    Parameters
    ----------
    scale
        Multiplies the number of specimens.
    vertices
        The mean number in a mesh.
    """
    random = np.random.default_rng(seed)
    for name in ("meshes", "new"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(round(specimens * scale)):
        individual = number // _BONES_PER_INDIVIDUAL
        species = list(SPECIES)[individual % len(SPECIES)]
        count = round(vertices * random.uniform(0.6, 1.4))
        mesh = bone(SPECIES[species], count, [seed, 0, individual], [seed, 1, number])
        rows.append((f"bone-{number + 1:04}.ply", species, f"individual-{individual + 1:03}"))
        write_mesh(folder / "meshes" / rows[-1][0], posed(mesh, random))
    labels = pd.DataFrame(rows, columns=["file", "species", "individual"])
    labels.to_csv(folder / "labels.csv", index=False, lineterminator="\n")
    for number, (name, form) in enumerate((SPECIES | {"stranger": STRANGER}).items()):
        mesh = bone(form, vertices, [seed, 2, number], [seed, 3, number])
        write_mesh(folder / "new" / f"{name}.ply", posed(mesh, random))


def bone(form: Form, vertices: int, individual: list[int], own: list[int]) -> Mesh:
    """One bone, with its canal along z through the origin.

    `individual` and `own` seed the variation that it shares with its individual's other bones,
    and the variation that is its own. The number of vertices changes only the meshing.
    """
    n_around, n_across = round(np.sqrt(2 * vertices)), round(np.sqrt(vertices / 2))
    around, across = np.indices((n_around, n_across)).reshape(2, -1)
    turn, twist = 2 * np.pi * around / n_around, 2 * np.pi * across / n_across
    spine = form.spine_mm * np.exp(12 * (np.cos(turn) - 1))
    wing = 3 * np.exp(8 * (np.cos(turn - 2) - 1))
    width = _OUTER_RADIUS_MM - form.canal_radius_mm + spine + wing
    radius = form.canal_radius_mm + width * (1 + np.cos(twist)) / 2
    height = (4.5 - 1.5 * np.cos(turn)) * np.sin(twist) + spine * (1 + np.cos(twist)) / 6
    points = np.column_stack([radius * np.cos(turn), radius * np.sin(turn), height])
    points = _varied(_varied(points, individual, 1.0), own, 0.5) * form.size

    def vertex(step_around: int, step_across: int) -> np.ndarray:
        return (around + step_around) % n_around * n_across + (across + step_across) % n_across

    halves = [
        [vertex(0, 0), vertex(1, 0), vertex(1, 1)],
        [vertex(0, 0), vertex(1, 1), vertex(0, 1)],
    ]
    return Mesh(points, np.hstack(halves).T)


def posed(mesh: Mesh, random: np.random.Generator) -> Mesh:
    """Turn and move a mesh at random, and mirror it half of the time."""
    side = random.choice([1, -1])
    vertices = Rotation.random(rng=random).apply(side * mesh.vertices) + random.normal(0, 50, 3)
    return Mesh(vertices, mesh.faces[:, ::side])


def _varied(points: np.ndarray, seed: list[int], strength: float) -> np.ndarray:
    """Bend the shape smoothly, and change its size a little."""
    random = np.random.default_rng(seed)
    waves = np.sin(points @ random.normal(0, 0.12, (3, 6)) + random.uniform(0, 2 * np.pi, 6))
    bent = points + strength * waves @ random.normal(0, 0.22, (6, 3))
    return bent * np.exp(strength * random.normal(0, 0.03))
