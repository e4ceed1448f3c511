import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import paleoml
from paleoml.core.study import STUDIES, Study

collect_ignore = ["toy"]


@pytest.fixture
def teeth():
    """Simulated teeth whose mass is three times their length, give or take 1."""

    def draw(n, seed):
        rng = np.random.default_rng(seed)
        length = rng.uniform(5, 25, n).round(2)
        mass = (3 * length + rng.normal(size=n)).round(2)
        return pd.DataFrame(
            {"id": [f"T{seed}-{at}" for at in range(n)], "length": length, "mass": mass}
        )

    return draw


@pytest.fixture
def sixth(monkeypatch, tmp_path):
    """Register the toy study, as one line of `STUDIES` would, and work in an empty folder."""
    monkeypatch.setattr(sys, "path", [str(Path(__file__).parent), *sys.path])
    monkeypatch.setitem(STUDIES, "sixth", Study("sixth", "mass from teeth", parent="toy"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def toy(sixth, teeth):
    return paleoml.train("sixth", teeth=teeth(80, 0), out="model", track=False)
