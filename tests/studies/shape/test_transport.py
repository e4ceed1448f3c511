from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from paleoml.datasets.simulated.shape import SPECIES, bone
from paleoml.studies.shape.methods.surface import Surface
from paleoml.studies.shape.methods.topology import persistence
from paleoml.studies.shape.methods.transport import QuantisedDiagram, wasserstein


def exact(first, second):
    import ot

    return ot.emd2([], [], cdist(first, second, "sqeuclidean"), numItermax=10**8) ** 0.5


def test_reduced_diagrams_stay_close_to_the_exact_distance():
    specimens = []
    for number, form in enumerate([*SPECIES.values(), SPECIES["common"]]):
        mesh = bone(form, 2000, [number], [number, 1])
        surface = Surface.from_corners(mesh.vertices[mesh.faces])
        specimens.append((surface.size, persistence(surface.even_sample(450) / surface.size)))
    errors = []
    for (size, one), (other_size, other) in combinations(specimens, 2):
        for a, b in zip((f.diagram for f in one), (f.diagram for f in other), strict=True):
            found = wasserstein(
                QuantisedDiagram.from_diagram(a), QuantisedDiagram.from_diagram(b), size, other_size
            )
            errors += list(np.divide(found, [exact(size * a, other_size * b), exact(a, b)]) - 1)
    assert np.median(np.abs(errors)) < 0.005
    assert np.abs(errors).max() < 0.02


def test_nearly_equal_diagrams_are_solved_on_a_finer_level():
    a, b = np.random.default_rng(0).random((2, 700, 2))
    found = wasserstein(QuantisedDiagram.from_diagram(a), QuantisedDiagram.from_diagram(b))[1]
    assert found == pytest.approx(exact(a, b), rel=0.02)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 90), st.integers(1, 90), st.floats(0.1, 10), st.floats(0.1, 10))
def test_the_exact_option_gives_both_distances_from_one_solution(n, m, size, other_size):
    random = np.random.default_rng([n, m])
    a, b = random.exponential(size=(n, 2)), random.exponential(size=(m, 2))
    found = wasserstein(
        *(QuantisedDiagram.from_diagram(x, exact=True) for x in (a, b)), size, other_size
    )
    assert found == pytest.approx((exact(size * a, other_size * b), exact(a, b)))


def test_a_diagram_is_no_distance_from_itself():
    reduced = QuantisedDiagram.from_diagram(np.random.default_rng(0).random((600, 2)).round(1))
    assert wasserstein(reduced, reduced, 3, 3) == (0, 0)


def test_an_empty_diagram_stands_at_the_origin():
    empty, single = (
        QuantisedDiagram.from_diagram(np.empty((0, 2))),
        QuantisedDiagram.from_diagram(np.array([[3, 4]])),
    )
    assert wasserstein(empty, single, 7, 2) == pytest.approx((10, 5))
