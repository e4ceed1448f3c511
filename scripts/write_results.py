"""Rewrite the README's table of results from the bundles that ``make`` trained."""

import re
from pathlib import Path

import paleoml
from paleoml.bundle.manifest import MethodScore

ROOT = Path(__file__).resolve().parents[1]
HEADER = "| Study | Data and measure | paleoml | Published method | Baseline |"
ROWS = {
    "climate/turkana": "Productivity from African mammals' teeth; R²",
    "climate/swap-diatoms": "Lake pH from diatoms; R²",
    "distribution/miocene-europe": "Taxa missing from Miocene sites; recall at 10",
    "prospecting/gorongosa": "Gorongosa's sites that lie in the best 4.49% of the map",
    "shape/finch-skulls": "Genus of 68 finch skulls, from scans; accuracy",
    "shape/turtle-shells": "Species of 992 turtle shells, from landmarks; accuracy",
    "taxonomy/theropod-teeth": "Genus of theropod teeth; accuracy",
}


def score_text(score: MethodScore | None, as_count: bool) -> str:
    """A mean with its spread. Where each fold is one site, found or not, it is a count."""
    if score is None or score.mean is None:
        return ""
    if as_count:
        return f"{sum(score.folds):.2g} of {len(score.folds)}"
    spread = f" ± {score.sd:.2f}" if score.sd and score.sd >= 0.005 else ""
    return f"{score.mean:.2f}{spread}".replace("-", "−")


def row(model: str, subject: str) -> str:
    """One data set's line of the table."""
    manifest = paleoml.load(ROOT / "models" / model).manifest
    scores = (manifest.score_of("saved"), manifest.best_published(), manifest.score_of("baseline"))
    texts = [score_text(score, manifest.study == "prospecting") for score in scores]
    return f"| [{manifest.study}](docs/{manifest.study}.md) | {subject} | {' | '.join(texts)} |"


if __name__ == "__main__":
    lines = [HEADER, "|---" * 5 + "|", *(row(*item) for item in ROWS.items())]
    readme = ROOT / "README.md"
    table = re.compile(rf"{re.escape(HEADER)}\n(\|.*\n)*")
    text = table.sub(lambda _: "\n".join(lines) + "\n", readme.read_text(encoding="utf-8"))
    readme.write_text(text, encoding="utf-8")
