"""The quantity to estimate, with its units stated and checked."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from paleoml.errors import PaleomlError
from paleoml.io.tables.reader import Table
from paleoml.io.tables.sheets import column_key
from paleoml.studies.climate.config import Inputs
from paleoml.studies.climate.inputs.productivity import lieth_npp

CELSIUS, MILLIMETRES, PRODUCTIVITY = "°C", "mm", "g/m²/yr"
PLAUSIBLE = {CELSIUS: (-70, 60), MILLIMETRES: (0, 15_000), PRODUCTIVITY: (0, 10_000)}

# Spellings, as `column_key` leaves them, with the standard unit, a factor and an offset.
_UNITS = {
    r"(deg|degrees?|o)?(c|celsius)": (CELSIUS, 1, 0),
    r"(deg|degrees?|o)?(c|celsius)x?10|01(deg)?c": (CELSIUS, 0.1, 0),
    r"k|kelvin": (CELSIUS, 1, -273.15),
    r"(deg|degrees?)?(f|fahrenheit)": (CELSIUS, 5 / 9, -160 / 9),
    r"mm(per)?(a|y|yr|year)?1?": (MILLIMETRES, 1, 0),
    r"gm2(a|y|yr|year)": (PRODUCTIVITY, 1, 0),
}
_QUANTITIES = {
    r".*bio0?(1|5|6|8|9|10|11)|mat|.*temp(erature)?": CELSIUS,
    r".*bio1[2346789]|map|.*(precip(itation)?|rain(fall)?)(mm)?": MILLIMETRES,
    r"npp": PRODUCTIVITY,
}


@dataclass
class Measure:
    """A value for each row of the sites, in `units`, with the file it came from."""

    name: str
    file: str
    values: pd.Series
    units: str = ""

    @property
    def label(self) -> str:
        """The name with its units, for axes."""
        return f"{self.name} ({self.units})" if self.units else self.name

    @property
    def never_negative(self) -> bool:
        """Whether this is precipitation or productivity."""
        kind = self.units if self.units in PLAUSIBLE else usual_units(self.name)
        return kind in (MILLIMETRES, PRODUCTIVITY) and not (self.values < 0).any()


def read_target(table: Table, places: pd.DataFrame, inputs: Inputs) -> list[Measure]:
    """Read or sample the target. It comes last, after the measures that it is computed from."""

    def measure(name: str, units: str | None, option: str) -> Measure:
        if inputs.raster is None:
            column = table.require(name)
            return _converted(Measure(column, table.name, table.numbers(column)), units, option)
        if not units:
            raise PaleomlError(
                f"{inputs.raster.name} does not state the units of {name}. Give {option}, such as "
                "mm, C or, for the temperatures of WorldClim 1, C*10."
            )
        return _converted(_sampled(inputs.raster, name, places), units, option)

    if not (inputs.temperature and inputs.precipitation):
        if inputs.target.lower() == "npp" and not inputs.raster and not table.find("npp"):
            raise PaleomlError(
                f"{table.name} has no column 'npp'. To compute it, name the columns to use with "
                "--temperature and --precipitation."
            )
        return [measure(inputs.target, inputs.units, "--units")]
    units = inputs.temperature_units or (None if inputs.raster else "C")
    warmth = measure(inputs.temperature, units, "--temperature-units")
    if warmth.units != CELSIUS:
        raise PaleomlError(f"--temperature-units is {units!r}. Give C, C*10, K or F.")
    rain = measure(inputs.precipitation, MILLIMETRES, "--precipitation")
    npp = pd.Series(lieth_npp(warmth.values.clip(-300), rain.values.clip(0)), index=places.index)
    return [warmth, rain, Measure("npp", rain.file, npp, PRODUCTIVITY)]


def usual_units(name: str) -> str:
    """Give the standard units of a quantity with one of the usual names, or nothing."""
    key = column_key(name.partition("(")[0])
    return next((units for names, units in _QUANTITIES.items() if re.fullmatch(names, key)), "")


def _sampled(raster: Path, name: str, places: pd.DataFrame) -> Measure:
    from paleoml.studies.climate.inputs.rasters import sample_raster

    values = sample_raster(raster, name, places[["lon", "lat"]].to_numpy())
    return Measure(name, raster.name, pd.Series(values, index=places.index))


def _converted(measure: Measure, stated: str | None, option: str) -> Measure:
    """Convert to standard units. Other units are kept as they are written."""
    key = column_key(stated or "")
    known = [to for spellings, to in _UNITS.items() if re.fullmatch(spellings, key)]
    units, factor, offset = known[0] if known else (stated or "", 1, 0)
    if known and usual_units(measure.name) not in ("", units):
        raise PaleomlError(
            f"{measure.file}: {measure.name} is measured in {usual_units(measure.name)}, not "
            f"{stated}. Correct {option}."
        )
    values = measure.values * factor + offset
    # Degrees taken for tenths would put every site within 4 °C of freezing.
    if factor == 0.1 and values.abs().max() < 4:
        raise PaleomlError(
            f"{measure.file}: {measure.name} runs from {measure.values.min():g} to "
            f"{measure.values.max():g}, which looks like degrees, not tenths. Give {option} C."
        )
    return Measure(measure.name, measure.file, values, units)
