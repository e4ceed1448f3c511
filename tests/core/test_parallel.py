import os
import time
from functools import partial
from pathlib import Path

import pytest

from paleoml import PaleomlError
from paleoml.core import parallel


@pytest.mark.parametrize("threads", [False, True])
def test_results_keep_their_order(threads):
    with parallel.workers(2):
        assert parallel.run(partial(pow, 2), range(9), threads=threads) == [2**n for n in range(9)]


def test_workers_follow_a_change_of_folder(tmp_path, monkeypatch):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        Path("file").write_text(name)
        with parallel.workers(2):
            assert parallel.run(Path.read_text, [Path("file")] * 4) == [name] * 4


def test_a_scheduler_that_does_not_answer_is_named(free_port, monkeypatch):
    monkeypatch.setattr(parallel, "_CONNECT_SECONDS", 0.2)
    address = f"tcp://127.0.0.1:{free_port()}"
    with (
        pytest.raises(PaleomlError, match=f"No Dask scheduler answers at {address}"),
        parallel.workers(scheduler=address),
    ):
        pass


def test_work_survives_the_loss_of_a_worker(cluster, tmp_path):
    def square(number):
        marker = tmp_path / "lost"
        if number == 20 and not marker.exists():
            marker.touch()
            os._exit(9)
        time.sleep(0.05)
        return number**2, os.getpid()

    with parallel.workers(scheduler=cluster.address):
        squares, processes = zip(*parallel.run(square, range(40)), strict=True)
    assert squares == tuple(number**2 for number in range(40))
    assert set(processes) <= {worker.pid for worker in cluster.workers}
    assert [worker.poll() for worker in cluster.workers].count(9) == 1
