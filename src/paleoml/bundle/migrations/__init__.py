"""Bring the models of earlier bundle formats up to date, as they are loaded."""

from importlib import import_module

from paleoml.bundle.storage import Upgrades


def upgrades(study: str, format_version: int) -> Upgrades:
    """What must be done to the stored objects of a bundle with this format."""
    if format_version > 1:
        return {}
    return import_module(f"{__name__}.{study}").FROM_FORMAT_1
