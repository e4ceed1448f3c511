from dataclasses import fields

import pandas as pd

from paleoml.report.comparing import write_comparison
from paleoml.tracking.comparison import TrackedRun


def run(name, dataset, data, score, seed):
    scores = pd.DataFrame(
        [("lda", "saved", score, 0.3, 2 * score - 1), ("commonest", "baseline", 0.5, 0, 0)],
        columns=["method", "role", "score", "sd", "skill"],
    )
    values = {field.name: "" for field in fields(TrackedRun)} | {
        "run_id": name,
        "study": "taxonomy",
        "dataset": dataset,
        "simulated": dataset.startswith("simulated"),
        "saved": "lda",
        "metric": "accuracy",
        "data": data,
        "parameters": {"train.seed": seed, "train.folds": "5"},
        "scores": scores,
    }
    return TrackedRun(**values)


def test_runs_are_grouped_by_data_set_with_real_ones_first(tmp_path, browser_page):
    runs = [
        run("s", "simulated-leaves", "files 1", 0.99, "0"),
        run("a", "teeth", "files 2", 0.7, "1"),
        run("b", "teeth-again", "files 2", 0.9, "2"),
        run("c", "teeth", "files 3", 0.8, "2"),
    ]
    _, html = write_comparison(runs, tmp_path)
    page = browser_page
    page.goto(html.as_uri())
    assert page.locator("h2").all_inner_texts() == [
        "Taxonomy: teeth, teeth-again",
        "Taxonomy: simulated-leaves simulated",
    ]
    settings = page.locator("table", has_text="train.seed")
    assert settings.inner_text().split() == ["Setting", "b", "c", "a", "train.seed", "2", "2", "1"]
    assert settings.locator(".differs").all_inner_texts() == ["1"]
    assert "used different data" in page.inner_text(".notice")
