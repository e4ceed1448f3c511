import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import paleoml
from paleoml.datasets.fetching import Unavailable, write_dataset

ROOT = Path(__file__).resolve().parents[1]
SMALL_GRID = {
    "grid.wmf": {"alpha": [5, 10], "factors": [3], "regularization": [5]},
    "grid.item_item.regularization": [10],
}


def environment(**changes):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    identity = {
        f"GIT_{who}_{what}": value
        for who in ("AUTHOR", "COMMITTER")
        for what, value in (("NAME", "test"), ("EMAIL", "test@example.org"))
    }
    return os.environ | identity | {"PATH": path} | changes


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shell():
    """Run a command as a user would, and give back everything that it printed."""

    def run(command, cwd, succeeds=True, **variables):
        done = subprocess.run(
            command,
            shell=True,
            cwd=cwd,
            env=environment(**variables),
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert (done.returncode == 0) == succeeds, done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        return done.stdout

    return run


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return probe.getsockname()[1]

    return find


@pytest.fixture
def background():
    """Start a program that is stopped after the test, and wait for its port if it has one."""

    def stop(process):
        process.terminate()
        process.wait(60)

    def start(command, cwd, port=None, **variables):
        process = subprocess.Popen(
            command.split(), cwd=cwd, env=environment(**variables), stderr=subprocess.DEVNULL
        )
        stack.callback(stop, process)
        deadline = time.monotonic() + 180
        while port is not None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None and time.monotonic() < deadline, command
            time.sleep(0.2)
        return process

    with ExitStack() as stack:
        yield start


@pytest.fixture(scope="session")
def occurrences(tmp_path_factory):
    """A tiny simulated table, in which two taxa have names that a page or a sheet might run."""
    rng = np.random.default_rng(0)
    taxa = ["<script>alert(1)</script>", "=1+1", *(f"Genus{letter}" for letter in "abcdefghijklmn")]
    lines = ["site,taxon"]
    for site in range(40):
        near = np.argsort(abs(np.arange(16) - site * 0.4 + rng.normal(0, 2, 16)))[:6]
        lines += [f"site {site},{taxa[taxon]}" for taxon in near]
    path = tmp_path_factory.mktemp("tiny") / "occurrences.csv"
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="session")
def train_tiny(occurrences):
    def train(out, **options):
        options = {"settings": SMALL_GRID, "track": False, "jobs": 1} | options
        return paleoml.train("distribution", occurrences=occurrences, out=out, **options)

    return train


@pytest.fixture(scope="session")
def tiny_options(occurrences):
    """The same training, as the command line spells it."""
    changes = " ".join(f'--set "{key}={value}"' for key, value in SMALL_GRID.items())
    return f"--occurrences {occurrences} {changes}"


@pytest.fixture(scope="session")
def tiny_bundle(train_tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with chdir(folder):
        return train_tiny(folder / "tiny")


@pytest.fixture
def cluster(background, free_port, tmp_path):
    """A real Dask scheduler with two worker processes, all on loopback."""
    from distributed import Client

    port = free_port()
    local = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    address = f"tcp://127.0.0.1:{port}"
    background(f"dask scheduler {local} --port {port}", tmp_path, port)
    worker = f"dask worker {address} {local} --nthreads 1 --no-nanny"
    workers = [background(worker, tmp_path) for _ in range(2)]
    with Client(address) as client:
        client.wait_for_workers(2, timeout=120)
    return SimpleNamespace(address=address, workers=workers)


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
