"""Run what the manual shows. A page's ``sh`` blocks run in order, as one session."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import paleoml
from paleoml.core.study import STUDIES

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(page):
    return "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))


@pytest.mark.release
@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_of_a_page_work(page, shell, tmp_path):
    if page.stem in STUDIES:
        name = f"simulated-{page.stem}"
        paleoml.example(name, tmp_path / "data/raw" / page.stem / name)
    assert "Wrote" in shell(f"set -e\n{commands(page)}", tmp_path)


@pytest.mark.release
@pytest.mark.parametrize("name", [*STUDIES, "compare"])
def test_a_notebook_runs(name, tmp_path):
    notebook = nbformat.read(ROOT / f"notebooks/{name}.ipynb", as_version=4)
    assert any(cell.get("outputs") for cell in notebook.cells), "Commit it with its outputs."
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert "execute_result" in {output.output_type for output in outputs}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
