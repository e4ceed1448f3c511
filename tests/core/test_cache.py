import shutil

import pytest

import paleoml
from paleoml.core.study import STUDIES
from paleoml.project.layout import Project

QUICKER = {
    "shape": {"points": 200, "fragments": 20, "splits": 5},
    "taxonomy": {"repeats": 1},
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("study", STUDIES)
def test_a_changed_grid_gives_the_bundle_that_it_gives_with_no_cache(
    study, root, tmp_path, monkeypatch
):
    dataset = Project(root).dataset(study, f"simulated-{study}")
    monkeypatch.chdir(paleoml.example(dataset.name, tmp_path / "files"))
    grids = dataset.configuration().portable()["train"]["grid"]

    def train(part, out):
        grid = {
            method: {name: values[part] for name, values in axes.items()}
            for method, axes in grids.items()
        }
        settings = QUICKER.get(study, {}) | {"grid": grid}
        return paleoml.train(study, config=dataset.entry, settings=settings, out=out, track=False)

    narrow = train(slice(-1, None), tmp_path / "narrow")
    warm = train(slice(None), tmp_path / "warm")
    shutil.rmtree(f".paleoml/cache/{study}/trainings")
    cold = train(slice(None), tmp_path / "cold")
    assert len(narrow.trials) < len(warm.trials)
    assert warm.manifest.files == cold.manifest.files
