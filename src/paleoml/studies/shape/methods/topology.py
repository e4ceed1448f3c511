"""Persistence diagrams of an alpha complex, and where their main features lie."""

from dataclasses import dataclass

import numpy as np

#: The homology dimension of each kind of feature.
DIMENSIONS = {"loop": 1, "void": 2}
PLACES_KEPT = 3
# Shorter lives, on a specimen of unit size, are rounding error.
_LEAST_PERSISTENCE = 1e-9


@dataclass(frozen=True)
class Persistence:
    """The features of one dimension.

    Attributes
    ----------
    diagram : array of shape (n_features, 2)
        Birth and death radii, the most persistent feature first.
    centres : array of shape (n_places, 3)
        Where each of the first few features closes: the centre of the widest circle that fits
        through a loop, or of the largest ball inside a void. Its radius is the death radius.
    """

    diagram: np.ndarray
    centres: np.ndarray


def persistence(points: np.ndarray) -> list[Persistence]:
    """Find the loops and the voids of points on a surface (Edelsbrunner and Mücke 1994)."""
    import gudhi

    # The faster precision invents huge features wherever the surface has a flat face.
    tree = gudhi.AlphaComplex(points=points).create_simplex_tree()
    tree.compute_persistence(homology_coeff_field=2, min_persistence=_LEAST_PERSISTENCE)
    pairs = tree.persistence_pairs()
    found = []
    for dimension in DIMENSIONS.values():
        own = [(birth, death) for birth, death in pairs if len(death) == dimension + 2]
        # gudhi's filtration values are squared radii.
        radii = np.sqrt([tree.filtration(simplex) for pair in own for simplex in pair])
        births, deaths = radii.reshape(-1, 2).T
        order = np.lexsort((births, births - deaths))
        centres = [_circumcentre(points[own[feature][1]]) for feature in order[:PLACES_KEPT]]
        found.append(Persistence(radii.reshape(-1, 2)[order], np.reshape(centres, (-1, 3))))
    return found


def _circumcentre(corners: np.ndarray) -> np.ndarray:
    edges = corners[1:] - corners[0]
    return corners[0] + np.linalg.lstsq(edges, np.square(edges).sum(axis=1) / 2)[0]
