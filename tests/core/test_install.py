"""The package as a user gets it: in a clean environment, away from the checkout."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

pytestmark = pytest.mark.release

SESSION = """
paleoml init project && cd project
paleoml example simulated-taxonomy ../demo
paleoml add taxonomy leaves --specimens ../demo/specimens.csv --label genus
dvc repro
paleoml predict models/taxonomy/leaves ../demo/new-specimens.csv --out ../names.csv
paleoml example simulated-prospecting ../scene
paleoml train prospecting --image ../scene/image.tif --sites ../scene/sites.csv --out ../map
paleoml example simulated-climate ../fauna
paleoml validate climate --sites ../fauna/sites.csv --occurrences ../fauna/occurrences.csv \
    --target npp
paleoml example simulated-distribution ../finds
paleoml train distribution --occurrences ../finds/occurrences.csv --method item-item --out ../gaps \
    --no-track --set "grid.wmf={alpha: 5, factors: 5, regularization: 10}"
python -c "import paleoml.estimators"
"""


@pytest.fixture(scope="module")
def wheel(root, shell, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shell(f"uv build -q --wheel --out-dir {folder}", root)
    return next(folder.glob("*.whl"))


def python_of(version):
    """A Python of this version, or else the one that runs the tests."""
    from_pyenv = Path.home().glob(f".pyenv/versions/{version}.*/bin/python")
    for python in filter(None, [shutil.which(f"python{version}", path="/usr/bin"), *from_pyenv]):
        if subprocess.run([python, "-V"], capture_output=True).returncode == 0:
            return python
    return sys.executable


def lowest_versions(root):
    """Each declared lower bound as a pin."""
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    needed = project["dependencies"] + project["optional-dependencies"]["shape"]
    return [name.split(",")[0].replace(">=", "==") for name in needed]


def run_session(shell, folder):
    clean = {"PATH": f"{folder}/clean/bin:/usr/bin:/bin", "PYTHONPATH": ""}
    shell(f"set -e{SESSION}", folder, **clean)
    assert (folder / "names.csv").read_text().startswith("id,prediction,")
    assert (folder / "project/reports/index.html").is_file()
    assert (folder / "map/report.html").is_file()
    return clean


def test_the_lowest_declared_versions_work_on_the_oldest_python(root, wheel, shell, tmp_path):
    shell(f"uv venv -q --python {python_of('3.11')} clean", tmp_path)
    packages = " ".join([str(wheel), "pytest", "hypothesis", *lowest_versions(root)])
    shell(f"uv pip install -q --python clean {packages}", tmp_path)
    clean = run_session(shell, tmp_path)
    shell("python -m pytest -q -p no:cacheprovider tests/io tests/modelling", root, **clean)
    shutil.rmtree(tmp_path / "clean")


def test_the_pins_work_on_the_newest_python_without_the_shape_extra(root, wheel, shell, tmp_path):
    shell(f"uv venv -q --python {python_of('3.13')} clean", tmp_path)
    shell(f"uv pip install -q --python clean -c {root}/constraints.txt {wheel}", tmp_path)
    clean = run_session(shell, tmp_path)
    shape = "paleoml example simulated-shape bones"
    assert 'pip install ".[shape]"' in shell(shape, tmp_path, succeeds=False, **clean)
    shutil.rmtree(tmp_path / "clean")


@pytest.mark.parametrize("version", ["3.11.2", "3.12", "3.13"])
def test_every_pin_can_be_had_for_each_supported_python(root, shell, tmp_path, version):
    options = f"--no-deps --python-version {version} -o {tmp_path}/pins.txt"
    shell(f"uv pip compile -q {options} constraints.txt", root)
    assert "scikit-learn==" in (tmp_path / "pins.txt").read_text()


def test_make_says_at_once_which_python_it_needs(root, shell, tmp_path):
    said = shell(f"make install VENV={tmp_path}/venv PYTHON=false", root, succeeds=False)
    assert "needs Python 3.11, 3.12 or 3.13" in said
