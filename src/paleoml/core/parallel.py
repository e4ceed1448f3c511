"""All parallel work, on this machine's cores or on a Dask cluster, with its progress bars."""

import os
import sys
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from paleoml.core import processes
from paleoml.errors import PaleomlError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_JOBS: ContextVar[int] = ContextVar("jobs", default=-1)
_CONNECT_SECONDS = 10
_LOG_PROGRESS_SECONDS = 15
_STOOD_BY: set[str] = set()


class _Bar(tqdm):
    # tqdm's own watching thread would keep this process from being copied.
    monitor_interval = 0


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
        Use threads, for work that releases the GIL. Processes start as quickly on Linux, but take
        a second or two the first time elsewhere, and in a notebook.
    """
    run_task = partial(_run_task, function, Path.cwd())
    count = job_count() if len(tasks) > 1 else 1
    if count > 1 and not threads and processes.can_fork():
        outcomes = processes.map_in_copies(run_task, tasks, count)
    else:
        outcomes = _map_in_joblib(run_task, tasks, threads)
    # Threads share the BLAS limit, so it is held here until the last of them is done.
    with single_threaded(), warnings.catch_warnings(), closing(outcomes):
        yield from _Bar(
            outcomes,
            desc=label,
            total=len(tasks),
            disable=label is None,
            delay=2,
            leave=False,
            miniters=1,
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


def run_unpicklable(function: Callable[[Task], Outcome], tasks: Sequence[Task]) -> list[Outcome]:
    """`run`, for tasks that cannot be sent: side by side only where this process can be copied."""
    return run(function, tasks) if processes.can_fork() else [function(task) for task in tasks]


@contextmanager
def standby(name: str) -> Iterator[Callable[..., Any]]:
    """Yield the function named ``module:function``, whose slow import a worker starts at once.

    A program that asks a second time will ask again, so it then imports the module for itself.
    """
    module = name.partition(":")[0]
    is_wanted_here = module in sys.modules or module in _STOOD_BY
    if is_wanted_here or job_count() == 1 or not processes.can_start():
        yield lambda *arguments: _call_named(name, arguments)
        return
    worker = processes.Worker(partial(_call_named, name), partial(import_module, module))

    def call(*arguments: Any) -> Any:
        _STOOD_BY.add(module)
        worker.send(arguments)
        return worker.receive()

    with closing(worker):
        yield call


def single_threaded() -> Any:
    """A context in which BLAS and OpenMP use one thread."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController()


def _map_in_joblib(
    function: Callable[[Task], Outcome], tasks: Sequence[Task], threads: bool
) -> Generator[Outcome, None, None]:
    pool = Parallel(
        n_jobs=_JOBS.get() if len(tasks) > 1 else 1,
        prefer="threads" if threads else "processes",
        return_as="generator",
    )
    yield from pool(map(delayed(function), tasks))


def _call_named(name: str, arguments: tuple[Any, ...]) -> Any:
    return resolve_name(name)(*arguments)


def _run_task(function: Callable[[Task], Outcome], folder: Path, task: Task) -> Outcome:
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
