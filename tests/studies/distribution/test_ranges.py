import numpy as np
import pytest

from paleoml.datasets.simulated import distribution as simulator
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.ranges import plausible_ranges


@pytest.mark.parametrize("n_sites", [150, 400, 1500])
def test_each_bound_holds_about_as_often_as_it_says(n_sites):
    held = []
    for seed in range(6):
        found, age, true = simulator.ranges(seed, n_sites)
        sites = Assemblages.of(found, ages=np.column_stack([age, age]))
        held.append((plausible_ranges(sites) - true) * [1, -1] >= 0)
    assert np.vstack(held).mean(axis=0) == pytest.approx([0.96, 0.96], abs=0.03)


def test_only_barren_sites_in_the_taxons_own_region_shorten_its_bound():
    age = np.r_[np.arange(10.0, 20), np.arange(20, 30, 0.2)]
    found = np.column_stack([age < 20, age > 0, age > 25])

    def oldest(lon_of_older_sites):
        lonlat = np.column_stack(
            [np.where(age < 20, 10, lon_of_older_sites), np.full(len(age), 45)]
        )
        return plausible_ranges(Assemblages.of(found, lonlat, np.column_stack([age, age])))[0, 0]

    assert 19 < oldest(12) < 22 < 30 < oldest(-100)


def test_undated_taxa_have_no_bounds():
    ages = np.array([[5, 4], [3, 2], [np.nan, np.nan]])
    bounds = plausible_ranges(Assemblages.of([[1, 0], [1, 0], [0, 1]], ages=ages))
    assert np.isfinite(bounds).tolist() == [[True, True], [False, False]]
    assert np.isnan(plausible_ranges(Assemblages.of(np.eye(3)))).all()
