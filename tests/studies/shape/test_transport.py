from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from paleoml.datasets.simulated.shape import SPECIES, bone
from paleoml.studies.shape.comparing import compare_all
from paleoml.studies.shape.config import Features
from paleoml.studies.shape.methods.signatures import compare, find_topology, sign
from paleoml.studies.shape.methods.surface import Surface
from paleoml.studies.shape.methods.transport import QuantisedDiagram, wasserstein


def exact(first, second):
    import ot

    return ot.emd2([], [], cdist(first, second, "sqeuclidean"), numItermax=10**8) ** 0.5


def test_pairs_and_whole_collections_stay_close_to_the_exact_distance():
    features, signatures, diagrams = Features(points=300), [], []
    for number, form in enumerate([*SPECIES.values()] * 2):
        mesh = bone(form, 2000, [number], [number, 1])
        surface = Surface.from_corners(mesh.vertices[mesh.faces])
        topology = find_topology(surface, features)
        signatures.append(sign(surface, topology, features))
        diagrams.append([each.diagram * size for each in topology for size in (surface.size, 1)])
    together = compare_all(signatures, [], None)
    alone = np.stack([compare(one, signatures) for one in signatures], axis=1)
    assert together[4:] == pytest.approx(alone[4:], abs=1e-6)
    first, second = np.transpose(list(combinations(range(len(diagrams)), 2)))
    wanted = [
        list(map(exact, diagrams[a], diagrams[b])) for a, b in zip(first, second, strict=True)
    ]
    for found, worst in ((alone, 0.02), (together, 0.05)):
        errors = np.abs(found[:4, first, second].T / wanted - 1)
        assert np.median(errors) < 0.005
        assert errors.max() < worst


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
