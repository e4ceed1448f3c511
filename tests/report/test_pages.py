"""The pages in a real browser. Each test is long, because starting one takes a second."""

import base64
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pypdfium2
from PIL import Image

from paleoml.core.answers import Prediction
from paleoml.core.study import STUDIES
from paleoml.report.answers import answers_page
from paleoml.report.pages import write_project_pages
from paleoml.report.style import Exhibit, Plate, new_figure

DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 375, "height": 740}
OFF_SCREEN = """[...document.querySelectorAll("td, img, p, a")]
    .filter(each => each.getBoundingClientRect().right > innerWidth + 1).length"""


def bottom(page, selector):
    box = page.locator(selector).first.bounding_box()
    return box["y"] + box["height"]


def n_printed_pages(page):
    return len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True)))


def test_the_answer_comes_first_and_every_row_can_be_found(bundle, browser_page):
    page = browser_page
    for screen in (PHONE, DESKTOP):
        page.set_viewport_size(screen)
        page.goto((bundle.folder / "report.html").as_uri())
        for text in ("How productive?", "Equus fell.", "Within 90 g.", "Most are uncertain."):
            assert bottom(page, f"text={text}") < screen["height"]
        assert bottom(page, "img[alt=trend]") < screen["height"]
        assert page.evaluate(OFF_SCREEN) == 0
    assert page.locator(".finding i").inner_text() == "Equus"
    assert page.locator("h2").evaluate_all("all => all.map(h => h.id)") == [
        "findings",
        "methods",
        "data",
    ]

    table = page.locator("table").first
    sites = table.locator("tbody td:first-child")
    assert sites.all_inner_texts()[:3] == ["007", "=1+1", "<script>alert(1)</script>"]
    assert table.locator("i").first.inner_text() == "Equus caballus"
    assert "Depth" not in table.inner_text()
    assert "34.12346" in table.inner_text()
    page.get_by_role("searchbox").fill("goriach")
    assert sites.all_inner_texts() == ["Göriach"]
    page.get_by_role("searchbox").fill("")
    for first in ("007", "Göriach"):
        page.get_by_role("button", name="Productivity (g/m²/yr)").click()
        assert sites.first.inner_text() == first
    page.get_by_role("button", name="Show all").click()
    assert sites.count() == 113
    assert page.errors == []


def test_a_figure_opens_and_saves_in_three_formats(bundle, browser_page):
    page = browser_page
    page.goto((bundle.folder / "report.html").as_uri())
    figure = page.locator("figure").first
    figure.get_by_role("button", name="Open").click()
    assert page.locator("#viewer img").is_visible()
    page.keyboard.press("Escape")
    saved = {}
    for kind in ("SVG", "PNG", "PDF"):
        with page.expect_download() as download:
            figure.get_by_role("button", name=kind).click()
        saved[download.value.suggested_filename] = download.value.path()
    assert saved["trend.svg"].read_bytes() == bundle.figure("trend").read_bytes()
    with Image.open(saved["trend.png"]) as image:
        assert image.size == (8 * 300, 4 * 300)

    (sheet,) = pypdfium2.PdfDocument(saved["trend.pdf"])
    assert sheet.get_size() == (8 * 72, 4 * 72)
    text = sheet.get_textpage().get_text_bounded()
    assert all(words in text for words in ("Equus at Göriach", "Age (Ma)", "–0.50"))
    with Image.open(saved["trend.png"]) as image:
        expected = np.array(image.convert("RGB").resize((16, 8), Image.Resampling.BOX), int)
    drawn = sheet.render(2).to_pil().convert("RGB").resize((16, 8), Image.Resampling.BOX)
    assert np.abs(np.array(drawn) - expected).max() < 20
    assert page.errors == []


def test_the_pages_link_to_each_other_and_survive_a_frame(bundle, browser_page):
    page, reports = browser_page, bundle.folder.parents[2] / "reports"
    dataset = SimpleNamespace(study="climate", name="lakes", model=Path("models/climate/lakes"))
    entry = SimpleNamespace(
        dataset=dataset, bundle=bundle, validation=None, simulated=False, state="current", reason=""
    )
    write_project_pages([entry], STUDIES, reports)
    (reports / "climate-removed.html").write_bytes((reports / "climate-lakes.html").read_bytes())
    (reports / "climate-mine.html").write_text("A user's own page")
    write_project_pages([entry], STUDIES, reports)
    assert {path.stem for path in reports.glob("climate-*")} == {"climate-lakes", "climate-mine"}

    page.set_viewport_size(PHONE)
    page.goto((reports / "index.html").as_uri())
    assert page.evaluate(OFF_SCREEN) == 0
    for link, end in [
        ("Comparison of runs", "reports/comparison.html"),
        ("All data sets", "reports/index.html"),
        ("Full report", "reports/climate-lakes.html"),
        ("Survey map", "survey/map.html"),
        ("Report", "lakes/report.html"),
        ("All data sets", "reports/index.html"),
    ]:
        page.get_by_role("link", name=link, exact=True).click()
        page.wait_for_url(f"**/{end}")

    # As MLflow shows a page.
    content = base64.b64encode((bundle.folder / "report.html").read_bytes()).decode()
    page.goto("about:blank")
    page.set_content(f'<iframe sandbox="allow-scripts" src="data:text/html;base64,{content}">')
    frame = page.frame_locator("iframe")
    for link in ("Survey map", "Methods", "tables/sites.csv"):
        frame.get_by_text(link, exact=True).first.click()
        assert frame.locator("h1").inner_text() == "Climate: lakes"


def test_a_site_with_many_answers_has_one_sheet(bundle):
    def evidence(row):
        if row in (0, 2):
            yield Exhibit(f"Evidence {row}.", pd.DataFrame({"taxon": ["Equus"]}))

    answers = pd.DataFrame({"site": ["A", "A", "B", "B", "A"], "status": "ok"})
    page = answers_page(bundle, Prediction(answers, evidence=evidence), "new.csv")
    assert re.findall(r'<section class="sheet" id="answer-(\d)">', page) == ["0", "2"]
    assert re.findall(r'<a href="#answer-(\d)">', page) == ["0", "0", "2", "2", "0"]


def test_answers_print_one_to_a_sheet(bundle, browser_page, tmp_path):
    def evidence(row):
        if row < 3:
            yield Plate("place", "Among the references.", new_figure(size_in=(7, 5))[0])
            yield Plate("traits", "Against each candidate.", new_figure(size_in=(7, 5))[0])
            yield Exhibit(
                "Nearest references.", pd.DataFrame({"id": list("abcde"), "distance": row})
            )

    answers = pd.DataFrame({"id": ["<b>T1", "T2", "T3", "T4"], "prediction": "Bos", "status": "ok"})
    prediction = Prediction(answers, evidence=evidence, model="abc123")
    (tmp_path / "a.html").write_text(answers_page(bundle, prediction, "new.csv"), encoding="utf-8")
    page = browser_page
    page.set_viewport_size(PHONE)
    page.goto((tmp_path / "a.html").as_uri())
    assert page.locator(".sheet h2").all_inner_texts() == ["<b>T1", "T2", "T3"]
    assert page.evaluate(OFF_SCREEN) == 0
    page.get_by_role("link", name="T3").click()
    assert 0 < bottom(page, "h2:text('T3')") < PHONE["height"]
    assert page.get_by_role("link", name="T4").count() == 0
    # The table, the three sheets, and the account.
    assert n_printed_pages(page) == 5
