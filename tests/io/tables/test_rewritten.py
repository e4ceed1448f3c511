"""A table rewritten in any supported way, or in several at once, gives the same result."""

import csv
import io
import random

import numpy as np
import openpyxl
import pytest

from paleoml.io import account
from paleoml.io.tables.reader import read_table

SITES = ["Córcoles", "La Grive, pit 2", 'The "Hole"', "Göriach; upper", "007", "None", "O'Neill"]
NAMES = ["site", "lat", "age", "length", "mass"]


def truth(rng):
    return [
        {
            "site": rng.choice(SITES),
            "lat": rng.randrange(-80 * 3600, 80 * 3600, 9) / 3600,
            "age": rng.randrange(1, 2000) / 100,
            # The first row settles which mark is decimal, as a real column's other values do.
            "length": rng.randrange(101, 400, 10) / 10 if at == 0 or rng.random() > 0.2 else None,
            "mass": rng.randrange(900, 90_000) + (0.5 if at == 0 else 0),
        }
        for at in range(rng.randint(4, 12))
    ]


def sexagesimal(degrees, form):
    minutes, seconds = divmod(round(abs(degrees) * 3600), 60)
    side, sign = ("S", "-") if degrees < 0 else ("N", "")
    return form.format(*divmod(minutes, 60), seconds, side=side, sign=sign)


def rewritten(records, rng):
    thousands, decimal = rng.choice([("", "."), ("", ","), (",", "."), (".", ","), (" ", ",")])
    length_unit, per_mm = rng.choice([("mm", 1), ("cm", 0.1), ("µm", 1000)])
    age_unit, per_ma = rng.choice([("Ma", 1), ("kyr", 1e3), ("cal yr BP", 1e6)])
    place = rng.choice(["{} ({})", "{} [{}]", "row", "cells"])
    angle = rng.choice([None, "{}°{}'{}\"{side}", "{side} {} {} {}", "{sign}{}:{}:{}"])
    gap = rng.choice(["", "NA", "?", "-999", "n/a"])

    def number(value, unit=""):
        if value is None:
            return gap
        text = f"{value:,.4f}".rstrip("0").rstrip(".")
        text = text.translate({ord(","): thousands, ord("."): decimal})
        return f"{text} {unit}".strip() if place == "cells" else text

    header = [rng.choice([str, str.upper, " {} ".format])(name) for name in NAMES]
    if "{" in place:
        header[2:4] = place.format(header[2], age_unit), place.format(header[3], length_unit)
    rows = [header, *[["", "", age_unit, length_unit, ""]] * (place == "row")]
    for record in records:
        lat, length = record["lat"], record["length"]
        rows.append(
            [
                record["site"],
                sexagesimal(lat, angle) if angle else number(lat),
                number(record["age"] * per_ma, age_unit),
                number(length and length * per_mm, length_unit),
                number(record["mass"]),
            ]
        )
        rows += rng.choices([[], [[]], [["# checked"]], [header]], [12, 1, 1, 1])[0]
    rows += rng.choice([[], [["Total", "", "", "", number(sum(r["mass"] for r in records))]]])
    order = [0, *rng.sample(range(1, 5), 4)]
    rows = [[row[at] for at in order] if len(row) == 5 else row for row in rows]
    return rng.choice([[], [["Teeth, 2020"], []], [["# a site list"]] * 3]) + rows


def save(rows, path, rng):
    if rng.random() < 0.15:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
        return
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n", "\r"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(rows)
    path.write_bytes(text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))


@pytest.mark.parametrize("seed", range(60))
def test_a_rewritten_table_gives_the_same_values(tmp_path, seed):
    rng = random.Random(seed)
    records = truth(rng)
    save(rewritten(records, rng), tmp_path / "t", rng)
    with account.reading():
        table = read_table(tmp_path / "t", expect=NAMES)
    site, lat, age, length, mass = map(table.require, NAMES)
    assert table.text(site).tolist() == [record["site"] for record in records]
    values = [
        table.degrees(lat, "lat"),
        table.ages_ma(age),
        table.quantities(length, "mm"),
        table.numbers(mass),
    ]
    expected = np.array([[record[name] for record in records] for name in NAMES[1:]], dtype=float)
    np.testing.assert_allclose(values, expected, atol=1e-9)
