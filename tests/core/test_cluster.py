"""Every study gives the same bundle on a Dask cluster as on this machine."""

import pytest

import paleoml
from paleoml.core.folders import file_hashes
from paleoml.core.study import STUDIES
from paleoml.project.layout import Project

SMALLER = {"shape": {"points": 300, "splits": 4}, "taxonomy": {"repeats": 1}}


@pytest.mark.release
@pytest.mark.parametrize("study", STUDIES)
def test_a_cluster_gives_the_local_result(study, cluster, root, tmp_path, monkeypatch):
    name = f"simulated-{study}"
    entry = Project(root).dataset(study, name).entry
    for place, scheduler in (("local", None), ("cluster", cluster.address)):
        # Separate folders, so that the cluster cannot reuse the local cache.
        monkeypatch.chdir(paleoml.example(name, tmp_path / place))
        options = {"settings": SMALLER.get(study), "scheduler": scheduler, "track": False}
        paleoml.train(study, config=entry, out="model", **options)
    assert file_hashes(tmp_path / "cluster/model") == file_hashes(tmp_path / "local/model")
