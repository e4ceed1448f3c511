"""Serve MLflow's pages for the store in use, to this machine only."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import webbrowser

import requests

from paleoml.errors import PaleomlError
from paleoml.tracking.store import VIEW, Store, open_store, store_name, tracking_uri

HOST = "127.0.0.1"


def serve(port: int, *, open_browser: bool) -> None:
    """Serve until interrupted. A team server serves itself, so it is only opened."""
    with open_store() as store:
        page = _page_of_runs(store)
    if tracking_uri().startswith("http"):
        _announce(store_name().rstrip("/") + page, open_browser)
        return
    _require_free(port)
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    # By environment, so that a password in the address is not in the list of processes.
    settings = {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryFile("w+") as output:
        server = subprocess.Popen(
            [*command, "--workers", "1"], env=os.environ | settings, stdout=output, stderr=output
        )
        try:
            address = f"http://{HOST}:{port}"
            while server.poll() is None and not _answers(address):
                time.sleep(0.3)
            if server.poll() is None:
                _announce(address + page, open_browser)
                print("Press Ctrl+C to stop it.", flush=True)
            if server.wait():
                output.seek(0)
                raise PaleomlError(f"MLflow stopped: {output.read()[-500:].strip()}")
        finally:
            server.terminate()
            server.wait()


def _page_of_runs(store: Store) -> str:
    """The table of runs of the study that was last trained, with the scores in view."""
    trainings = store.trainings()
    if not trainings:
        return ""
    experiment_id = store.experiment_id(trainings[-1].data.tags["study"])
    query = f"workflowType=machine_learning&viewStateShareKey={VIEW}"
    return f"/#/experiments/{experiment_id}/runs?{query}"


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError):
        raise PaleomlError(f"Port {port} cannot be used. Choose another with --port.") from None


def _answers(address: str) -> bool:
    try:
        return requests.get(f"{address}/health", timeout=2).ok
    except requests.RequestException:
        return False


def _announce(address: str, open_browser: bool) -> None:
    print(f"MLflow is at {address}", flush=True)
    if open_browser:
        webbrowser.open(address)
