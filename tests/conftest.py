import os
import shutil

import pytest

from paleoml.datasets.fetching import Unavailable, write_dataset


@pytest.fixture(autouse=True)
def own_tracking_store(monkeypatch):
    """No test logs to a store or a project outside its own folder."""
    for name in ("MLFLOW_TRACKING_URI", "DVC_ROOT", "DVC_EXP_NAME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def skip_unless_required():
    """Skip for a reason, except in CI, where everything must be there."""

    def skip(reason):
        if os.environ.get("PALEOML_TESTS_REQUIRE_ALL"):
            pytest.fail(reason)
        pytest.skip(reason)

    return skip


@pytest.fixture(scope="session")
def published(tmp_path_factory, skip_unless_required):
    """published("turkana") is a folder of that set's input files, as its data stage writes it."""
    folders = {}

    def folder_of(name):
        if name not in folders:
            folder = tmp_path_factory.mktemp("published") / name
            try:
                write_dataset(name, folder)
            except Unavailable as error:
                skip_unless_required(str(error))
            folders[name] = folder
        return folders[name]

    return folder_of


@pytest.fixture
def browser_page(skip_unless_required):
    """A headless Chromium page that records script errors in `.errors`."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        skip_unless_required("Chromium is not on the PATH.")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        page = browser.new_page()
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        yield page
        browser.close()
