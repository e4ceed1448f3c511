"""The package as a user gets it: in a clean environment, away from the checkout."""

import shutil
import subprocess
import sys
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
python -c "import paleoml.studies.climate.workflow, paleoml.studies.distribution.workflow"
"""


def python_3_12():
    from_pyenv = Path.home().glob(".pyenv/versions/3.12*/bin/python")
    for python in filter(None, [*from_pyenv, shutil.which("python3.12")]):
        if subprocess.run([python, "-V"], capture_output=True).returncode == 0:
            return python
    pytest.skip("Python 3.12 is not installed.")


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_without_the_shape_extra(root, shell, tmp_path, way):
    if way == "wheel":
        python = sys.executable
        shell(f"python -m build --wheel --outdir {tmp_path}", root)
        (package,) = tmp_path.glob("*.whl")
    else:
        python, package = python_3_12(), f"git+{root.as_uri()}"
    shell(f"{python} -m venv clean", tmp_path)
    shell(f"clean/bin/pip install -q --no-compile -c {root}/constraints.txt {package}", tmp_path)
    clean = {"PATH": f"{tmp_path}/clean/bin:/usr/bin:/bin"}

    shell(f"set -e{SESSION}", tmp_path, **clean)
    assert (tmp_path / "names.csv").read_text().startswith("id,prediction,")
    assert (tmp_path / "project/reports/index.html").is_file()
    assert (tmp_path / "map/report.html").is_file()
    shape = "paleoml train shape --meshes demo --labels names.csv --label id --out bones"
    assert 'pip install ".[shape]"' in shell(shape, tmp_path, succeeds=False, **clean)
    shutil.rmtree(tmp_path / "clean")
