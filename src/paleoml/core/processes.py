"""Worker processes that start as copies of this one, with its libraries and data already loaded.

joblib's workers each take a second or two to import what a training needs, which is most of the
time of a small one. These take milliseconds, and none outlives its block or this process.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from joblib.externals.loky.backend import get_context

from paleoml.errors import PaleomlError


def can_start() -> bool:
    """Whether this process may have workers. One in another program's pool may not."""
    return not multiprocessing.current_process().daemon


def can_fork() -> bool:
    """Whether a copy is safe: it would inherit, still locked, whatever another thread holds."""
    return sys.platform == "linux" and threading.active_count() == 1 and can_start()


class Worker:
    """A process that calls `prepare` at once, and then `function` on each task that it is sent.

    Where this process cannot be copied, a new one is started, and both must be picklable.
    """

    def __init__(self, function: Callable[[Any], Any], prepare: Callable[[], Any] = bool) -> None:
        context = multiprocessing.get_context("fork") if can_fork() else get_context("loky")
        self.pipe, theirs = multiprocessing.Pipe()
        arguments = os.getpid(), theirs, function, prepare
        self.process = context.Process(target=_serve, args=arguments, daemon=True)
        with closing(theirs), warnings.catch_warnings():
            # Python also counts the threads of BLAS and Arrow, which both prepare for a fork.
            warnings.simplefilter("ignore", DeprecationWarning)
            self.process.start()

    def send(self, task: Any) -> None:
        """Start a task."""
        try:
            self.pipe.send(task)
        except ConnectionError:
            raise _lost() from None

    def receive(self) -> Any:
        """Wait for what the task returns, or raise what it raised."""
        try:
            outcome, error = self.pipe.recv()
        except (EOFError, ConnectionError):
            raise _lost() from None
        if error is not None:
            raise error
        return outcome

    def close(self) -> None:
        """End the process, whatever it is doing."""
        if self.process.pid and self.process.is_alive():
            # A copy inherits whatever this program does with gentler signals.
            os.kill(self.process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self.process.join()
        self.pipe.close()


def map_in_copies(
    function: Callable[[Any], Any], tasks: Sequence[Any], count: int
) -> Generator[Any, None, None]:
    """Yield ``function(task)`` in order, from `count` copies. Only the outcomes are pickled."""
    waiting = iter(range(len(tasks)))
    busy: dict[Any, tuple[Worker, int]] = {}
    outcomes: dict[int, Any] = {}

    def start_next(worker: Worker) -> None:
        if (number := next(waiting, None)) is not None:
            worker.send(number)
            busy[worker.pipe] = worker, number

    with ExitStack() as stack:
        for _ in range(min(count, len(tasks))):
            start_next(stack.enter_context(closing(Worker(lambda at: function(tasks[at])))))
        for wanted in range(len(tasks)):
            while wanted not in outcomes:
                for pipe in wait(busy):
                    worker, number = busy.pop(pipe)
                    outcomes[number] = worker.receive()
                    start_next(worker)
            yield outcomes.pop(wanted)


def _serve(
    parent: int, pipe: Connection, function: Callable[[Any], Any], prepare: Callable[[], Any]
) -> None:
    # The parent answers Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    # The collector would go through, and so copy, the memory that is shared with the parent.
    gc.freeze()
    gc.disable()
    # If this fails, the task meets the same fault and reports it.
    with suppress(Exception):
        prepare()
    gc.freeze()
    gc.enable()
    with suppress(EOFError, ConnectionError):
        while True:
            task = pipe.recv()
            try:
                pipe.send((function(task), None))
            except Exception as error:
                pipe.send((None, _sendable(error)))


def _sendable(error: Exception) -> Exception:
    """The error with its traceback as a note, or its words if it does not survive pickling."""
    try:
        copy = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note("".join(traceback.format_exception(error)))
    return copy


def _end_with(parent: int) -> None:
    """Windows keeps the number of a dead parent, but closes its pipe."""
    while os.getppid() == parent or os.name == "nt":
        time.sleep(0.2)
    os._exit(1)


def _lost() -> PaleomlError:
    return PaleomlError(
        "A worker process was ended from outside, most likely for lack of memory. Try --jobs 1."
    )
