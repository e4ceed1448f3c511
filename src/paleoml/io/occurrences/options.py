"""The options that settle how an occurrence table is read. ``--help`` loads this module."""

from typing import Literal

from pydantic import Field

from paleoml.core.config import Section


class ReadingOptions(Section):
    """What a user may say where the reader's guess is wrong, or where it cannot make one."""

    layout: Literal["auto", "sites-in-rows", "taxa-in-rows"] = Field(
        default="auto", description="Which way a matrix of sites and taxa is turned."
    )
    values: Literal["auto", "abundances", "certainties"] = Field(
        default="auto", description="What fractions in the table's cells stand for."
    )
    age_unit: Literal["auto", "Ma", "ka", "years"] = Field(
        default="auto", description="The unit of ages that state none."
    )
    as_taxon: list[str] = Field(
        default=[], description="A column that is a taxon, although its values suggest otherwise."
    )
    pool: bool = Field(
        default=False, description="Pool all rows with one site name, whatever their age or depth."
    )
