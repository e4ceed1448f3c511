"""Read whether each searched place had fossils, and when it was searched."""

import re
from collections.abc import Mapping

import pandas as pd

from paleoml.errors import PaleomlError
from paleoml.io import account
from paleoml.io.tables.reader import Table

FOSSIL_COLUMNS = ("fossil", "fossils", "fossiliferous", "fossil site", "fossil sites", "presence")
SURVEY_COLUMNS = ("survey",)
# Where a GPS unit, Google Earth or a field list keeps such a remark.
_REMARK_COLUMNS = (
    "type",
    "class",
    "category",
    "status",
    "result",
    "desc",
    "description",
    "cmt",
    "folder",
)

_NO = (
    r"no?|f|false|0([.,]0+)?|absent|absence|none|negative|barren|sterile|unfossiliferous|"
    r"(no|non|not|without)[ _-]*(a )?(fossil|localit|site)\w*( \w+)?|fossils?\W+(no|false|0|absent)"
)
_FIND = r"(fossil\w*|(in)?vertebrates?|bones?|teeth|wood|plants?|localit(y|ies)|sites?)"
_YES = (
    r"y|yes|t|true|1([.,]0+)?|present|presence|positive|fossils?\W+(yes|true|1|present)|"
    rf"(single )?{_FIND}(( ?[+&,] ?| and | ){_FIND})*( finds?| found)?"
)


def fossil_outcomes(table: Table, columns: Mapping[str, str]) -> pd.Series:
    """Each row's ``yes`` or ``no``. Other text stays, for the suite to name."""
    if "fossil" in columns:
        return _outcomes(table, table.require(columns["fossil"], "fossil"))
    if column := table.find("fossil"):
        return _outcomes(table, column)
    # These may as well list what was found, so they count only if they mark a non-locality.
    for column in filter(None, map(table.find, FOSSIL_COLUMNS + _REMARK_COLUMNS)):
        if (_outcomes(table, column) == "no").any():
            account.record(f"{table.name}: read fossil or not from {column!r}.")
            return _outcomes(table, column)
    for column in table.columns:
        if set(_outcomes(table, column).dropna()) == {"yes", "no"}:
            raise PaleomlError(
                f"{table.name} has no column 'fossil', but {column!r} holds yes and no. If that "
                "says where fossils were found, rename it to fossil; if not, add a column fossil."
            )
    account.record(f"{table.name} has no column 'fossil', so every point is a fossil site.")
    return pd.Series("yes", index=table.rows)


def survey_stages(table: Table, columns: Mapping[str, str]) -> pd.Series:
    """Each row's ``before`` or ``after``. A column that holds neither means something else."""
    column = table.role(SURVEY_COLUMNS, columns)
    if column:
        stages = table.text(column).str.lower()
        if "survey" in columns or stages.isin(["before", "after"]).any():
            return stages.fillna("before")
    return pd.Series("before", index=table.rows)


def _outcomes(table: Table, column: str) -> pd.Series:
    def outcome(text: str) -> str:
        if re.fullmatch(_NO, text, re.IGNORECASE):
            return "no"
        return "yes" if re.fullmatch(_YES, text, re.IGNORECASE) else text

    return table.text(column).map(outcome, na_action="ignore")
