"""Upgrades of the prospecting study's stored objects."""

from typing import Any

from paleoml.bundle.storage import Upgrades, rebuild


def _model(attributes: dict[str, Any]) -> Any:
    """Drop the sites' positions. A local bundle has them in its tables, with their test."""
    kept = {name: value for name, value in attributes.items() if name != "sites"}
    return rebuild("prospecting.model", kept | {"guessing": None, "fieldwork": None})


FROM_FORMAT_1: Upgrades = {"prospecting.model": _model}
