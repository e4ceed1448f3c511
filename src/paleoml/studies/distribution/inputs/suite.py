"""What an occurrence table must satisfy."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from paleoml.errors import listed
from paleoml.io.occurrences.places import PLACE
from paleoml.io.occurrences.reader import UNIDENTIFIED, Occurrences
from paleoml.io.tables.rows import named_rows
from paleoml.io.values.ages import EARTH_MA
from paleoml.io.values.names import suggest_spellings
from paleoml.studies.distribution.inputs.data import LATEST_MA, Data
from paleoml.validation.rules import Between, Checked, Filled, Finding, Rule

MIN_SITES, MIN_TAXA, MIN_OCCURRENCES = 3, 3, 12


def check(data: Data) -> Iterator[Checked | Finding]:
    """Check each row's site, position and ages, then the matrix that is left after filtering."""
    found = data.occurrences
    places, localities = found.places[PLACE[:4]], found.places["locality"]
    # In a plain list, a blank among named sites is a slip. Databases leave many sites unnamed.
    is_named_list = found.layout == "long" and localities.notna().any()
    names = localities if is_named_list else found.places["site"].astype("str").fillna(localities)
    places = places.assign(site=names.astype(object))
    places["max_age - min_age"] = (places["max_age"] - places["min_age"]).round(9)
    yield Checked(found.file, places, _place_rules(found))
    yield from _conflicts(found)
    yield from _size(found)
    yield from _names(found)


def _place_rules(found: Occurrences) -> list[Rule]:
    degrees = "Give decimal degrees, and check that longitude and latitude are not swapped."
    in_ma = "Give ages in millions of years before the present, or leave them empty."
    return [
        Filled(
            "site",
            remedy="Name the site on every row. A row without one is not used.",
            severity="warning" if found.layout == "Darwin Core" else "error",
        ),
        Between("lon", -180, 180, remedy=degrees),
        Between("lat", -90, 90, remedy=degrees),
        Between("max_age", LATEST_MA, EARTH_MA, remedy=in_ma),
        Between("min_age", LATEST_MA, EARTH_MA, remedy=in_ma),
        Between(
            "max_age - min_age",
            low=0,
            problem="means that the minimum and maximum ages are swapped",
            remedy="Put the older age, the larger number, in max_age.",
        ),
    ]


def _conflicts(found: Occurrences) -> Iterator[Finding]:
    """Name rows that disagree with their site, which may be two sites under one name."""
    places = found.places
    first = places.groupby("site", observed=True)[PLACE].transform("first")
    for columns, slack, what, used in (
        (["lon", "lat"], 0.1, "position", "The first position"),
        (["max_age", "min_age"], 1e-6, "age", "The widest range"),
    ):
        differs = ((places[columns] - first[columns]).abs() > slack).any(axis=1)
        if differs.any():
            yield Finding(
                found.file,
                f"in {named_rows(places.index[differs])} the {what} differs from the site's first "
                f"row ({listed(places['site'][differs].unique(), 4)}).",
                f"{used} is used. If these are different sites, give them different names.",
                "warning",
            )


def _size(found: Occurrences) -> Iterator[Finding]:
    (n_sites, n_taxa), n_occurrences = found.certainty.shape, found.certainty.nnz
    if n_sites < MIN_SITES or n_taxa < MIN_TAXA or n_occurrences < MIN_OCCURRENCES:
        reasons = found.entries["reason"].value_counts().drop("")
        dropped = [f"{count} because: {reason}" for reason, count in reasons.items() if count]
        yield Finding(
            found.file,
            f"only {n_sites} sites, {n_taxa} taxa and {n_occurrences} occurrences are usable"
            + (f" (records left out: {'; '.join(dropped)})." if dropped else "."),
            f"At least {MIN_SITES} sites, {MIN_TAXA} taxa and {MIN_OCCURRENCES} occurrences are "
            "needed. Add records, loosen the filters, or check the column 'site'.",
        )
    elif n_occurrences == n_sites * n_taxa:
        yield Finding(
            found.file,
            "every taxon is present at every site, so nothing can be missing.",
            "If a column marks the absences with 0, name it: --set columns.abundance=NAME",
            "warning",
        )


def _names(found: Occurrences) -> Iterator[Finding]:
    counts = pd.Series(np.bincount(found.certainty.indices, minlength=len(found.taxa)), found.taxa)
    ordered = counts.sort_values(ascending=False, kind="stable").index.tolist()
    pairs = [
        f"{name!r} ({counts[name]} sites) may be {likely!r} ({counts[likely]})"
        for name, likely in suggest_spellings(ordered).items()
    ]
    if pairs:
        yield Finding(
            found.file,
            f"some names are one letter apart: {listed(pairs, 20)}.",
            "They were kept apart. Correct the spelling if they are one taxon.",
            "warning",
        )
    if (share := (found.entries["reason"] == UNIDENTIFIED).mean()) > 0.25:
        yield Finding(
            found.file,
            f"{share:.0%} of the records stop short of the rank {found.rank!r}.",
            "They are left out of the matrix. A higher --rank would use more of them.",
            "warning",
        )
