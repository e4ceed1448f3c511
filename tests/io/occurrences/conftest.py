import pytest

from paleoml.io import account
from paleoml.io.occurrences.options import ReadingOptions
from paleoml.io.occurrences.reader import read_occurrences


@pytest.fixture
def read(tmp_path):
    def read_text(text, **given):
        path = tmp_path / "table.csv"
        path.write_text(text, encoding="utf-8")
        options = {name: given.pop(name) for name in ReadingOptions.model_fields if name in given}
        return read_occurrences(path, options=ReadingOptions(**options), **given)

    return read_text


@pytest.fixture
def said():
    with account.reading() as lines:
        yield lambda: " ".join(lines)
