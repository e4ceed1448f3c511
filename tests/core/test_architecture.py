import re

import pytest

from paleoml.core.study import STUDIES
from paleoml.datasets.fetching import published_names
from paleoml.project.layout import Project

ONLY_IMPORTED_IN = {"mlflow": "tracking", "great_expectations": "validation", "dvc": "project"}
ONLY_IMPORTED_IN |= {"joblib import Parallel": "core/parallel.py"}
ONLY_IMPORTED_IN |= {f"paleoml.studies.{name}": f"studies/{name}" for name in STUDIES}


@pytest.mark.parametrize(("module", "owner"), ONLY_IMPORTED_IN.items())
def test_each_dependency_stays_in_its_place(root, module, owner):
    package = root / "src/paleoml"
    importers = [
        file.relative_to(package).as_posix()
        for file in package.rglob("*.py")
        if re.search(rf"^\s*(from|import) {module}\b", file.read_text(), re.MULTILINE)
    ]
    assert importers
    # A study's migration rebuilds its classes, and is imported only for its own old bundles.
    allowed = (owner, owner.replace("studies/", "bundle/migrations/"))
    assert [name for name in importers if not name.startswith(allowed)] == []


def test_params_has_a_valid_entry_for_every_data_set(root):
    names = {each.name for each in Project(root).datasets() if each.configuration()}
    names |= {each.name for each in Project(root).test_sets()}
    assert names >= {*published_names(), *(f"simulated-{study}" for study in STUDIES)}
