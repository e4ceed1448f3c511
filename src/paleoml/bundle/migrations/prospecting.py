"""Upgrades of the prospecting study's stored objects."""

from paleoml.bundle.storage import Upgrades

FROM_FORMAT_1: Upgrades = {}
