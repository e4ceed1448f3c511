"""Each case runs in a program of its own, since the test runner's threads forbid copying."""

import signal
import subprocess
import sys
from textwrap import dedent

import psutil
import pytest

START = """
import os, signal, sys, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, lambda *_: None)
from paleoml import PaleomlError
from paleoml.core import parallel, processes
working = parallel.workers(2)
working.__enter__()
"""
THREAD = "threading.Thread(target=time.sleep, args=[600], daemon=True).start()\n"


def start(program):
    command = [sys.executable, "-c", START + dedent(program)]
    return subprocess.Popen(
        command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
    )


def output_of(program):
    process = start(program)
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 0, output
    return output


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux copies processes.")
def test_copies_keep_the_order_pass_on_errors_and_are_gone_afterwards():
    output = output_of("""
        import multiprocessing
        lock = threading.Lock()  # It cannot be pickled.

        def slow_first(number):
            with lock:
                time.sleep(0.3 * (number == 0))
            return number, os.getpid()

        numbers, pids = zip(*parallel.run_unpicklable(slow_first, range(30)))
        assert numbers == tuple(range(30)) and len(set(pids) - {os.getpid()}) == 2

        def fail_oddly(_):
            raise ValueError("no tooth", lock)

        for task in (lambda n: 1 / n, os._exit, fail_oddly):
            try:
                parallel.run(task, range(4), "A bar")
            except (ZeroDivisionError, PaleomlError, RuntimeError) as error:
                print(error)
        assert processes.can_fork() and not multiprocessing.active_children()
    """)
    assert "division by zero" in output and "lack of memory. Try --jobs 1." in output
    assert "ValueError: ('no tooth'" in output


@pytest.mark.parametrize("thread", ["", THREAD], ids=["copied", "new"])
def test_a_standby_imports_elsewhere_once_and_here_after_that(thread):
    output_of(
        thread
        + dedent("""
        for is_here in (False, True):
            with parallel.standby("tabnanny:format_witnesses") as call:
                assert call([(4, 0)]) == "at tab size 4"
            assert ("tabnanny" in sys.modules) == is_here
        """)
    )


def test_another_thread_forbids_copying():
    program = "print(set(parallel.run_unpicklable(lambda _: os.getpid(), [1, 2])) == {os.getpid()})"
    assert output_of(THREAD + program) == "True\n"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux copies processes.")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_a_stopped_command(stop):
    process = start("""
        def work(_):
            os.write(1, b"working\\n")
            time.sleep(600)

        with parallel.standby("json:dumps"), parallel.standby("tabnanny:check"):
            parallel.run(work, [1, 2])
    """)
    assert [process.stdout.readline() for _ in range(2)] == ["working\n"] * 2
    workers = psutil.Process(process.pid).children()
    assert len(workers) == 3
    process.send_signal(stop)
    # The output ends only when every process that shares it has.
    process.communicate(timeout=60)
    assert process.returncode == -stop
