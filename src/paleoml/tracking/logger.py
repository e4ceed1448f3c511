"""Log a training as soon as it ends, with MLflow imported while it ran."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from paleoml.bundle.reading import Bundle
from paleoml.core import parallel
from paleoml.errors import PaleomlError

log = logging.getLogger(__name__)


@contextmanager
def bundle_logger() -> Iterator[Callable[..., None]]:
    """Yield a function that logs bundles. A store that fails is reported, and is not an error."""
    with parallel.standby("paleoml.tracking.runs:log_bundles") as log_bundles:

        def log_or_warn(*bundles: Bundle) -> None:
            try:
                log_bundles(bundles)
            except PaleomlError as error:
                sync = f"paleoml sync {bundles[0].folder}" if len(bundles) == 1 else "paleoml sync"
                log.warning("Warning: %s No training is lost: run '%s' later.", error, sync)

        yield log_or_warn
