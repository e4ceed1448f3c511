"""The quantity to estimate, with its units stated and checked."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from paleoml.errors import PaleomlError
from paleoml.io import account
from paleoml.io.tables.reader import Table
from paleoml.io.tables.sheets import column_key
from paleoml.io.values import units
from paleoml.studies.climate.config import Target
from paleoml.studies.climate.methods.productivity import lieth_npp

CELSIUS, MILLIMETRES, PRODUCTIVITY = "°C", "mm", "g/m²/yr"
PLAUSIBLE = {CELSIUS: (-70, 60), MILLIMETRES: (0, 15_000), PRODUCTIVITY: (0, 10_000)}

# WorldClim 1 and CHELSA 1.2 keep temperatures as whole tenths of a degree.
_TENTHS = "C*10"
_TENTHS_SPELLED = re.compile(r"(deg|degrees?|o)?(c|celsius)x?10|01(deg)?c")
_TENTHS_IN_HEADER = re.compile(r"(?<![a-z])c ?[x×*] ?10\b|\b0[.,]1 ?°? ?c\b", re.IGNORECASE)
_QUANTITIES = {
    r".*bio0?(1|5|6|8|9|10|11)|mat|.*temp(erature)?": CELSIUS,
    r".*bio1[2346789]|map|.*(precip(itation)?|rain(fall)?)": MILLIMETRES,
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


def read_target(table: Table, places: pd.DataFrame, given: Target) -> list[Measure]:
    """Read or sample the target. It comes last, after the measures that it is computed from."""

    def measure(name: str, stated: str | None, option: str, wanted: str = "") -> Measure:
        if given.raster is None:
            return _standardised(_column(table, name, stated), option, wanted)
        if not stated:
            raise PaleomlError(
                f"{given.raster.name} does not state the units of {name}. Give {option}, such as "
                "mm, C or, for the temperatures of WorldClim 1, C*10."
            )
        return _standardised(_sampled(given.raster, name, places, stated), option, wanted)

    if not (given.temperature and given.precipitation):
        if given.target.lower() == "npp" and not given.raster and not table.find("npp"):
            raise PaleomlError(
                f"{table.name} has no column 'npp'. To compute it, name the columns to use with "
                "--temperature and --precipitation."
            )
        return [measure(given.target, given.units, "--units")]
    stated = given.temperature_units or (None if given.raster else CELSIUS)
    warmth = measure(given.temperature, stated, "--temperature-units", CELSIUS)
    rain = measure(given.precipitation, MILLIMETRES, "its header", MILLIMETRES)
    account.record(
        f"{rain.file}: npp was computed from {warmth.label} and {rain.label}, which runs from "
        f"{rain.values.min():,.0f} to {rain.values.max():,.0f}. A header such as 'rain (cm)' "
        "states another unit."
    )
    npp = pd.Series(lieth_npp(warmth.values.clip(-300), rain.values.clip(0)), index=places.index)
    return [warmth, rain, Measure("npp", rain.file, npp, PRODUCTIVITY)]


def usual_units(name: str) -> str:
    """Give the standard units of a quantity with one of the usual names, or nothing."""
    key = column_key(name.partition("(")[0])
    return next((unit for names, unit in _QUANTITIES.items() if re.fullmatch(names, key)), "")


def _column(table: Table, name: str, stated: str | None) -> Measure:
    """Read a column. The unit that the file states wins over the option's."""
    column = table.require(name)
    own = _TENTHS if _TENTHS_IN_HEADER.search(column) else table.unit(column)
    name = column.partition("(")[0].strip() if own == _TENTHS else units.split_header(column)[0]
    return Measure(name, table.name, table.numbers(column), own or stated or "")


def _sampled(raster: Path, name: str, places: pd.DataFrame, stated: str) -> Measure:
    from paleoml.studies.climate.inputs.rasters import sample_raster

    lonlat = places[["lon", "lat"]].dropna()
    if lonlat.empty:
        raise PaleomlError(f"To sample {raster.name}, the sites need the columns lon and lat.")
    values = pd.Series(sample_raster(raster, name, lonlat.to_numpy()), index=lonlat.index)
    return Measure(name, raster.name, values.reindex(places.index), stated)


def _standardised(measure: Measure, option: str, wanted: str) -> Measure:
    """Convert temperatures, precipitation and productivity. Others keep their own units."""
    values, stated = measure.values, measure.units
    if not stated:
        return measure
    unit = units.parse(stated)
    if _TENTHS_SPELLED.fullmatch(column_key(stated)):
        # Degrees taken for tenths would put every site within 4 °C of freezing.
        if values.abs().max() < 40:
            raise PaleomlError(
                f"{measure.file}: {measure.name} runs from {values.min():g} to {values.max():g}, "
                f"which looks like degrees, not tenths. Give {option} C."
            )
        account.record(f"{measure.file}: {measure.name} was converted from tenths to °C.")
        values, unit = values / 10, CELSIUS
    if not unit and not wanted:
        return measure
    wanted = wanted or usual_units(measure.name) or (CELSIUS if unit in ("°F", "K") else unit)
    try:
        converted = units.convert(values.to_numpy(), unit or stated, wanted)
    except PaleomlError:
        raise PaleomlError(
            f"{measure.file}: {measure.name} is measured in {wanted}, not {stated}. "
            f"Correct {option}."
        ) from None
    if unit != wanted:
        account.record(f"{measure.file}: {measure.name} was converted from {unit} to {wanted}.")
    return Measure(measure.name, measure.file, pd.Series(converted, index=values.index), wanted)
