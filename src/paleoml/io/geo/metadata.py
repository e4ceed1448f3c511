"""Read what a Landsat or Sentinel-2 product's metadata says of its sensor and scaling."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from paleoml.io.geo import sensors
from paleoml.io.geo.companions import metadata_files

# One pattern serves Landsat's three forms: KEY = 1, "KEY": "1" and <KEY>1</KEY>.
_LANDSAT_FIELD = re.compile(r'\b([A-Z][A-Z\d_]+)(?:"?\s*[=:]\s*"?|>)([^\s",<]+)')
_LANDSAT_SENSORS = {"OLI": sensors.OLI, "TM": sensors.TM, "ETM": sensors.TM}


@dataclass(frozen=True)
class Metadata:
    """The fields of the file `name`, each with all of its values in the file's order."""

    name: str = ""
    sensor: str | None = None
    fields: dict[str, list[str]] = field(default_factory=dict)

    def scaling(self, number: str | None, is_surface: bool) -> tuple[float, float] | None:
        """The scale and offset that turn a band's stored values into reflectance."""
        try:
            if self.sensor == sensors.SENTINEL:
                scale = 1 / float(self.fields.get("QUANTIFICATION_VALUE", ["10000"])[0])
                return scale, scale * float(self.fields.get("ADD_OFFSET", ["0"])[0])
            scales = self.fields[f"REFLECTANCE_MULT_BAND_{number}"]
            offsets = self.fields[f"REFLECTANCE_ADD_BAND_{number}"]
            # A Level 2 product gives its own values first, and then those of its Level 1 source.
            if self.fields.get("PROCESSING_LEVEL", [""])[0].startswith("L2"):
                return float(scales[0]), float(offsets[0])
            if is_surface:
                return None
            sun = math.sin(math.radians(float(self.fields["SUN_ELEVATION"][0])))
            return float(scales[0]) / sun, float(offsets[0]) / sun
        except (KeyError, ValueError, ZeroDivisionError):
            return None


def read_metadata(image: Path, band_file: Path) -> Metadata:
    """The metadata of the product that `band_file` of `image` is from. Empty if there is none."""
    files = metadata_files(image)
    named_alike = [file for file in files if band_file.name.startswith(file.stem[: -len("MTL")])]
    # Bands that were renamed can still be told apart from those of another product.
    if not named_alike and len({file.stem for file in files}) != 1:
        return Metadata()
    file = (named_alike or files)[0]
    text = file.read_text(encoding="utf-8", errors="replace")
    fields: dict[str, list[str]] = {}
    if file.name.upper().startswith("MTD_"):
        pattern = r"<(?:BOA_|RADIO_)?(ADD_OFFSET|QUANTIFICATION_VALUE)[^_>]*(?:_id[^>]*)?>([^<]+)"
        for key, value in re.findall(pattern, text):
            fields.setdefault(key, []).append(value)
        return Metadata(file.name, sensors.SENTINEL, fields)
    for key, value in _LANDSAT_FIELD.findall(text):
        fields.setdefault(key, []).append(value)
    instrument = re.split(r"[_+]", fields.get("SENSOR_ID", [""])[0])[0]
    ids = [*fields.get("LANDSAT_SCENE_ID", []), file.name, *fields.get("SPACECRAFT_ID", [])]
    return Metadata(
        file.name, _LANDSAT_SENSORS.get(instrument) or sensors.named_sensor(ids), fields
    )
