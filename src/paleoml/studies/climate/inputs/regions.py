"""Areas written as conditions on the columns of the sites, such as ``lon >= 26 and lat < 0``."""

import operator
import re
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_CONDITION = re.compile(r"([^<>=]+?)\s*(<=|>=|<|>)\s*([+-]?\d+(?:\.\d+)?)")


def parse_area(text: str) -> list[tuple[str, str, float]]:
    """Split an area into its conditions.

    >>> parse_area("lon >= 26 and lat < -1")
    [('lon', '>=', 26.0), ('lat', '<', -1.0)]
    """
    conditions = []
    for part in re.split(r"\s+and\s+", text.strip().replace("−", "-"), flags=re.IGNORECASE):
        if not (match := _CONDITION.fullmatch(part)):
            raise ValueError(
                f"{part!r} is not a condition. Write them like 'lat >= -25 and lat <= 25'."
            )
        conditions.append((match[1], match[2], float(match[3])))
    return conditions


def within(areas: Sequence[str], column: Callable[[str], Any]) -> Any:
    """Mark the sites in any of the areas. `column` gives a column's values by its name."""

    def inside(area: str) -> Any:
        met = (_COMPARISONS[sign](column(name), bound) for name, sign, bound in parse_area(area))
        return reduce(operator.and_, met)

    return reduce(operator.or_, map(inside, areas))
