"""The files of a plan, to take into the field."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from paleoml.core.results import Writer
from paleoml.io.geo import exports
from paleoml.io.geo.exports import Outline
from paleoml.io.tables.exports import write_csv
from paleoml.modelling.guessing import NO_BETTER
from paleoml.studies.prospecting.mapping import SceneMap
from paleoml.studies.prospecting.model import ProspectingModel
from paleoml.studies.prospecting.outputs import webmap
from paleoml.studies.prospecting.planning import Plan, outline_of

_LONGEST_CELL = 32_767  # characters, in a spreadsheet


@dataclass(frozen=True)
class FieldKit:
    """A plan, with all that its files show beside it.

    Attributes
    ----------
    places, walked
        As in `paleoml.studies.prospecting.planning.plan_survey`.
    image_warning
        What is wrong with the image, if anything is.
    """

    plan: Plan
    scene_map: SceneMap
    model: ProspectingModel
    places: pd.DataFrame
    walked: NDArray[np.intp]
    image_warning: str = ""

    @property
    def warning(self) -> str:
        """What must be said wherever the plan goes. It is empty when the plan is ``ok``."""
        return f"{self.model.warning} {self.image_warning}".strip()

    @cached_property
    def table(self) -> pd.DataFrame:
        """The patches, with their status and its reason."""
        if self.model.is_scouting:
            status, reason = "unknown", "no site is known yet"
        elif self.model.guessing is None:
            status, reason = "uncertain", "do not rely on it: the model was never tested"
        elif not self.model.guessing.beaten:
            status, reason = "uncertain", f"do not rely on it: {NO_BETTER}"
        elif self.image_warning:
            status, reason = "uncertain", "do not rely on it: the image is unlike the training one"
        else:
            status, reason = "ok", ""
        return self.plan.table.assign(status=status, reason=reason)

    @cached_property
    def walked_outline(self) -> Outline:
        """The walked ground, in pixel positions."""
        if not len(self.walked):
            return []
        return outline_of(*np.divmod(self.walked, self.scene_map.grid.width))

    def files(self, model_hash: str = "", report: str = "") -> dict[str, Writer]:
        """What writes each file, by its name. `report` is the address that the map links to."""
        table = self.table.assign(model=model_hash) if model_hash else self.table
        described = table.assign(description=list(map(_description, table.itertuples())))
        outlines = exports.outlines_in_wgs84(self.plan.outlines, self.scene_map.grid)
        texts = map(exports.outline_text, outlines)
        cells = [text if len(text) <= _LONGEST_CELL else "" for text in texts]
        about = self.warning or "Patches to survey, best first."
        about += f" Model {model_hash}." if model_hash else ""
        return {
            "patches.csv": lambda path: write_csv(table.assign(outline=cells), path),
            "patches.geojson": lambda path: exports.write_geojson(path, table, outlines),
            "patches.gpx": lambda path: exports.write_gpx(path, described, outlines, about),
            "patches.kml": lambda path: exports.write_kml(path, described, outlines, about),
            "map.html": lambda path: webmap.write_map(path, self, described, report),
        }

    def write_walked(self, path: Path) -> None:
        """Write the walked ground as GeoJSON."""
        outlines = exports.outlines_in_wgs84([self.walked_outline], self.scene_map.grid)
        exports.write_geojson(path, pd.DataFrame({"name": ["walked"]}), outlines)


def _description(patch: Any) -> str:
    if hasattr(patch, "cluster"):
        return f"Scouting stop in cluster {patch.cluster}"
    parts = [f"Rank {patch.rank}", f"{patch.area_ha:g} ha", f"peak score {patch.peak_score:.3f}"]
    if patch.finds_inside:
        parts.append(f"holds {patch.finds_inside}")
    elif patch.nearest_site:
        parts.append(f"{patch.nearest_site_m} m from {patch.nearest_site}")
    if patch.empty_searches_inside:
        parts.append(f"searched in vain at {patch.empty_searches_inside}")
    # A GPS unit shows only the first few words.
    warning = f"{patch.reason.capitalize()}. " if patch.reason else ""
    return warning + ", ".join(parts)
