import numpy as np
import pytest

from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.ranges import plausible_ranges


def unevenly_sampled(seed, n_sites, n_taxa=150):
    """Simulate ranges, where both the number and the richness of sites vary with age."""
    rng = np.random.default_rng(seed)
    shares = rng.lognormal(0, 1.2, 20)
    age = 2 * (rng.choice(20, n_sites, p=shares / shares.sum()) + rng.random(n_sites))
    effort = rng.lognormal(0, 0.7, n_sites) * (1 + 0.8 * np.sin(age / 3))
    middle, half = rng.uniform(6, 34, n_taxa), rng.uniform(1, 6, n_taxa)
    chance = 1 - np.exp(-effort[:, None] * rng.lognormal(-1.6, 0.8, n_taxa))
    found = (rng.random(chance.shape) < chance) & (np.abs(age[:, None] - middle) < half)
    seen = found.any(axis=0)
    sites = Assemblages.of(found[:, seen], ages=np.column_stack([age, age]))
    return sites, np.column_stack([middle + half, middle - half])[seen]


@pytest.mark.parametrize("n_sites", [150, 400, 1500])
def test_each_bound_holds_about_as_often_as_it_says(n_sites):
    held = []
    for seed in range(6):
        sites, true = unevenly_sampled(seed, n_sites)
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
