"""Upgrades of the shape study's stored objects."""

from typing import Any

import numpy as np

from paleoml.bundle import storage
from paleoml.bundle.migrations import statuses
from paleoml.studies.shape.config import KERNELS
from paleoml.studies.shape.examining import ScanExaminer
from paleoml.studies.shape.methods.signatures import Signature
from paleoml.studies.shape.model import Identifier


def _signature(old: dict[str, Any]) -> Signature:
    return Signature(old["size"], old["descriptors"], old["ladders"])


def _identifier(old: dict[str, Any]) -> Identifier:
    """Format 1 has no atlas, and its meshes are not at hand to build one."""
    references, classifier, scales = old["references"], old["classifier"], old["form_scales"]
    sizes = np.array([each.size for each in references])
    sized = [KERNELS.index(name) for name in ("size", "loops", "voids")]
    uses_size = (classifier.weights_ + scales)[sized].any()
    # A fingerprint is three spreads and an area. The proportions hold them, relative to size.
    relative = np.array([each.descriptors["proportions"][:4] for each in references])
    rule = statuses.format_1_rule(old["calibration"], old["novelty"])
    trust = statuses.format_1_trust([], [[rule]])
    return Identifier(
        classes=old["classes"],
        names=old["names"],
        labels=old["labels"],
        fingerprints=(relative + np.log(sizes)[:, None]) * [1, 1, 1, 2],
        log_sizes=np.log(sizes) if uses_size else np.full(len(sizes), np.nan),
        examiner=ScanExaminer(references, old["features"], classifier, scales, None, np.inf),
        space=None,
        trust=trust,
        pooled_trust=trust,
        correlation=1.0,
        usual_remoteness=[],
        taxa=[],
    )


FROM_FORMAT_1: storage.Upgrades = {
    "reliability.novelty": statuses.novelty_limit,
    "shape.ladder": lambda old: storage.rebuild("shape.quantised_diagram", old),
    "shape.signature": _signature,
    "shape.identifier": _identifier,
}
