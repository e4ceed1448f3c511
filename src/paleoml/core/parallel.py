"""All parallel work, on this machine's cores or on a Dask cluster, with its progress bars."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from importlib.util import find_spec
from operator import call
from pathlib import Path
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from paleoml.errors import PaleomlError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_JOBS: ContextVar[int] = ContextVar("jobs", default=-1)
_CONNECT_SECONDS = 10
_LOG_PROGRESS_SECONDS = 15


def job_count() -> int:
    """How many tasks run at once on this machine."""
    return cpu_count() if _JOBS.get() < 1 else _JOBS.get()


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Send the work inside the block to `jobs` local workers (all cores by default), or to Dask."""
    with ExitStack() as stack:
        stack.callback(_JOBS.reset, _JOBS.set(jobs or -1))
        if scheduler:
            stack.enter_context(_dask_client(scheduler))
            stack.enter_context(parallel_config(backend="dask"))
        yield


def stream(
    function: Callable[[Task], Outcome],
    tasks: Sequence[Task],
    label: str | None = None,
    *,
    threads: bool = False,
) -> Iterator[Outcome]:
    """Yield ``function(task)`` for each task, in order.

    Each task runs on one thread, so results do not depend on the number of workers. Bind shared
    arguments with `functools.partial`. On a cluster, tasks run in other processes whatever
    `threads` says, so they must return their results and not share open files.

    Parameters
    ----------
    label
        Text of the progress bar. Without it there is none.
    threads
        Use threads, which start at once, for work that releases the GIL. Processes take a second
        or two to start, the first time.
    """
    pool = Parallel(
        n_jobs=_JOBS.get() if len(tasks) > 1 else 1,
        prefer="threads" if threads else "processes",
        return_as="generator",
    )
    folder = Path.cwd()
    # Threads share the BLAS limit, so it is held here until the last of them is done.
    with single_threaded(), warnings.catch_warnings():
        outcomes = pool(delayed(_run_task)(function, task, folder) for task in tasks)
        yield from tqdm(
            outcomes,
            desc=label,
            total=len(tasks),
            disable=label is None,
            delay=2,
            leave=False,
            mininterval=0.2 if sys.stderr.isatty() else _LOG_PROGRESS_SECONDS,
        )


def run(
    function: Callable[[Task], Outcome],
    tasks: Sequence[Task],
    label: str | None = None,
    *,
    threads: bool = False,
) -> list[Outcome]:
    """`stream`, collected into a list."""
    return list(stream(function, tasks, label, threads=threads))


@contextmanager
def meanwhile(function: Callable[[], Outcome]) -> Iterator[Callable[[], Outcome]]:
    """Start `function` on a worker, and yield the way to wait for what it returns."""
    pool = Parallel(n_jobs=_JOBS.get(), prefer="processes", return_as="generator")
    with closing(pool([delayed(_run_task)(call, function, Path.cwd())])) as outcomes:
        yield lambda: list(outcomes).pop()


def single_threaded() -> Any:
    """A context in which BLAS and OpenMP use one thread."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController()


def _run_task(function: Callable[[Task], Outcome], task: Task, folder: Path) -> Outcome:
    # A worker outlives the folder it started in, where relative paths would name other files.
    if folder.is_dir():
        os.chdir(folder)
    token = _JOBS.set(1)
    try:
        with single_threaded():
            return function(task)
    finally:
        _JOBS.reset(token)


def _dask_client(address: str) -> Any:
    if find_spec("distributed") is None:
        raise PaleomlError(
            '--scheduler needs Dask. In a copy of paleoml\'s source, run: pip install ".[cluster]"'
        )
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise PaleomlError(
            f"No Dask scheduler answers at {address}. Start one, or leave out --scheduler."
        ) from error
