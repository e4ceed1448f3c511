import pytest

from paleoml.core import parallel
from paleoml.core.study import STUDIES
from paleoml.errors import PaleomlError


@pytest.fixture(scope="module", autouse=True)
def shape_extra_on_one_core(skip_unless_required):
    try:
        STUDIES["shape"].require_installed()
    except PaleomlError as error:
        skip_unless_required(str(error))
    with parallel.workers(1):
        yield
