"""What the tests and the docstrings' examples share."""

import os

import pytest
from platformdirs import user_cache_path


@pytest.fixture(scope="session", autouse=True)
def own_user_cache(tmp_path_factory):
    """What paleoml remembers of the files it wrote stays out of the developer's home."""
    with pytest.MonkeyPatch.context() as patch:
        for tool in ("pip", "uv"):
            variable = f"{tool.upper()}_CACHE_DIR"
            patch.setenv(variable, os.environ.get(variable, str(user_cache_path(tool))))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def examples_in_their_own_folder(request, monkeypatch):
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
