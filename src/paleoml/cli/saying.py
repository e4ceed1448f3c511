"""What several commands print."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paleoml.bundle.reading import Bundle
    from paleoml.validation.outcome import ValidationReport


def say_read(report: "ValidationReport") -> None:
    """How the files were read, and what validation warns of."""
    say_each("Read", report.account)
    say_each("Warning", report.warnings)


def passed_text(report: "ValidationReport") -> str:
    counts = f"expectations: {len(report.checks)}, warnings: {len(report.warnings)}"
    return f"The data passed validation ({counts})."


def say_each(kind: str, items: Iterable[object]) -> None:
    for item in items:
        print(f"{kind}: {item}")


def say_trained(bundle: "Bundle") -> None:
    from paleoml.report.wording import metric_label, score_text

    manifest = bundle.manifest
    simulated = " on simulated data" if manifest.simulated else ""
    print(f"{bundle.name}: saved {manifest.method}.")
    if manifest.score_of("saved"):
        print(f"  Held-out {metric_label(manifest.metric)}{simulated} (mean ± SD over folds):")
    for score in (
        manifest.score_of("saved"),
        manifest.best_published(),
        manifest.score_of("baseline"),
    ):
        if score is not None:
            print(f"    {score_text(score)}  {score.method} ({score.role})")
    if manifest.warning:
        print(f"Warning: {manifest.warning}")
    for sentence in manifest.promise:
        print(f"  {sentence}")
    print(f"Wrote {bundle.folder}; its report is {bundle.folder / 'report.html'}")
