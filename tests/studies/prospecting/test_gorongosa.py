import numpy as np
import pytest
import rasterio
from scipy.spatial.distance import cdist

from paleoml.studies.prospecting.config import Inputs, Settings
from paleoml.studies.prospecting.inputs.data import load
from paleoml.studies.prospecting.methods.clustering import PixelGroups
from paleoml.studies.prospecting.train import train

AUTHORS_WCSS = 6.2382e8


@pytest.fixture(scope="module")
def data(published):
    folder = published("gorongosa")
    return load(Inputs(image=folder / "image.tif", sites=folder / "sites.csv"))


@pytest.fixture(scope="module")
def result(data):
    return train(data, Settings(budget_percent=4.49))


def test_the_papers_points_lie_in_the_image(data):
    assert data.sites.used["fossil"].value_counts().to_dict() == {"no": 71, "yes": 17}
    assert data.sample.n_clear == 40_000


@pytest.mark.parametrize("seed", range(10, 16))
def test_any_seed_reaches_the_authors_clusters(data, seed):
    clustering = PixelGroups.of(data.sample.chips[:, 1, 1].T).cluster(8, seed)
    assert clustering.wcss == pytest.approx(AUTHORS_WCSS, rel=0.001)
    sites = data.chips[:, 1, 1, data.sites.used["fossil"] == "yes"].T
    target = np.bincount(cdist(sites, clustering.centres).argmin(axis=1)).argmax()
    assert 0.044 <= np.mean(clustering.labels == target) <= 0.046


def test_the_target_cluster_is_mapped(result, tmp_path):
    assert result.metrics["wcss"] == pytest.approx(AUTHORS_WCSS, rel=0.001)
    result.files["maps/target_cluster.tif"](tmp_path / "target.tif")
    with rasterio.open(tmp_path / "target.tif") as target:
        assert 0.044 <= target.read(1).mean() <= 0.046
        assert (target.crs, tuple(target.bounds)[::3]) == ("EPSG:32636", (672_015, -2_090_985))


def test_the_confusion_table_under_both_rules(result):
    counts = result.tables["confusion"].set_index(["survey", "rule"])[["tp", "fp", "fn", "tn"]]
    inside, near = counts.loc["all"].to_numpy()
    # The authors' target and ours differ by some twenty pixels, which moves one non-locality.
    assert np.all(np.abs(inside - [10, 9, 7, 62]) <= [0, 1, 0, 1])
    assert np.all(np.abs(near - [15, 20, 2, 51]) <= [0, 1, 0, 1])
    assert counts.loc["after", "tp"].tolist() == [3, 3]


def test_infrared_bands_matter_most(result):
    assert result.tables["band_importance"]["band"][:3].tolist() == ["nir", "swir1", "swir2"]


def test_held_out_sites_are_reached_sooner_than_by_kmeans(result):
    assert result.metrics["sites_found_by_kmeans"] == 10
    assert result.metrics["sites_found"] == 11
    assert result.guessing.beaten
    sites = result.tables["sites"]
    assert (
        sites["held_out_area_percent"].median() < sites["kmeans_held_out_area_percent"].median() / 2
    )


def test_a_patch_that_holds_a_site_is_at_no_distance_from_it(result):
    (patch,) = result.tables["patches"].query("finds_inside.str.contains('GPL-11')").itertuples()
    assert (patch.nearest_site_m, patch.new_ground) == (0, False)
