"""Log results as soon as they are written, with MLflow imported while they were worked out."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from paleoml.bundle.reading import Bundle
from paleoml.core import parallel
from paleoml.errors import PaleomlError

log = logging.getLogger(__name__)


@contextmanager
def bundle_logger() -> Iterator[Callable[..., None]]:
    """Yield a function that logs bundles."""
    with parallel.standby("paleoml.tracking.runs:log_bundles") as log_bundles:

        def log_or_warn(*bundles: Bundle) -> None:
            sync = f"paleoml sync {bundles[0].folder}" if len(bundles) == 1 else "paleoml sync"
            with only_warning(f"No training is lost: run '{sync}' later."):
                log_bundles(bundles)

        yield log_or_warn


@contextmanager
def evaluation_logger() -> Iterator[Callable[..., None]]:
    """Yield a function that logs an evaluation, given the bundle's folder and its own."""
    with parallel.standby("paleoml.tracking.additions:log_evaluation") as log_evaluation:
        yield only_warning()(log_evaluation)


@contextmanager
def only_warning(consequence: str = "The results are not logged.") -> Iterator[None]:
    """A store that fails is reported, and is not an error."""
    try:
        yield
    except PaleomlError as error:
        log.warning("Warning: %s %s", error, consequence)
