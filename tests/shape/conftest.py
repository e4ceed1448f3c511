import pytest

from paleoml import parallel
from paleoml.errors import PaleomlError
from paleoml.study import STUDIES


@pytest.fixture(scope="module", autouse=True)
def shape_extra_on_one_core(skip_unless_required):
    try:
        STUDIES["shape"].require_installed()
    except PaleomlError as error:
        skip_unless_required(str(error))
    with parallel.workers(1):
        yield
