from functools import partial

from paleoml.bundle.plates import saved_plates
from paleoml.core import parallel
from paleoml.modelling.cache import caching
from paleoml.report.style import Plate, new_figure

DRAWN = []


def titled(title):
    DRAWN.append(title)
    if not title:
        return None
    figure, axes = new_figure()
    axes.set_title(title)
    return Plate("plate", "A caption.", figure)


def test_a_plate_is_drawn_again_only_when_what_it_shows_has_changed(tmp_path):
    with caching(tmp_path), parallel.workers(1):
        first = saved_plates([partial(titled, "Teeth"), partial(titled, "")], [])
        second = saved_plates([partial(titled, title) for title in ("Teeth", "", "Jaws")], [])
    assert DRAWN == ["Teeth", "", "Jaws"]
    assert len(first) == 1 and second[0] == first[0]
    assert "Teeth" in second[0][2] and "Jaws" in second[1][2]
