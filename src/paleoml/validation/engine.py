"""Run a study's rules with Great Expectations, and put each failure into words."""

import sys
from collections.abc import Iterable
from typing import Any

import great_expectations as gx
import great_expectations.expectations as gxe
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from paleoml.errors import listed
from paleoml.validation import rules
from paleoml.validation.outcome import Check, ValidationReport
from paleoml.validation.rules import Checked, ColumnRule, Finding, Rule

_LARGEST = sys.float_info.max
_EVERY_FAILING_ROW = {"result_format": "COMPLETE", "return_unexpected_index_query": False}


def run_suite(items: Iterable[Checked | Finding]) -> ValidationReport:
    """Check every table, and gather the findings."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("inputs").add_dataframe_asset("table")
    whole_table = asset.add_batch_definition_whole_dataframe("whole")
    report = ValidationReport()
    for item in items:
        if isinstance(item, Finding):
            report.findings.append(item)
            continue
        for rule, result in _validate(item, whole_table):
            report.checks.append(Check(item.file, _describe(rule), bool(result.success)))
            if not result.success:
                problem = _problem(rule, result, item)
                report.findings.append(Finding(item.file, problem, rule.remedy, rule.severity))
    return report


def _validate(checked: Checked, whole_table: Any) -> list[tuple[Rule, Any]]:
    """One call for the table, because each call hashes it."""
    used = {rule.column for rule in checked.rules if isinstance(rule, ColumnRule)}
    frame = checked.frame.loc[:, checked.frame.columns.isin(used)].reset_index(drop=True)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), object))
    # An empty selection of columns would have no length to check.
    frame = frame.assign(**{"paleoml row": frame.index})
    expectations = [_expectation(rule) for rule in checked.rules]
    for number, expectation in enumerate(expectations):
        expectation.meta = {"rule": number}
    batch = whole_table.get_batch({"dataframe": frame})
    suite = gx.ExpectationSuite(name="inputs", expectations=expectations)
    results = batch.validate(suite, result_format=_EVERY_FAILING_ROW).results
    by_rule = {result.expectation_config.meta["rule"]: result for result in results}
    return [(checked.rules[number], by_rule[number]) for number in sorted(by_rule)]


def _expectation(rule: Rule) -> Any:
    match rule:
        case rules.MinRows(count=count):
            return gxe.ExpectTableRowCountToBeBetween(min_value=count)
        case rules.Filled(column=column):
            return gxe.ExpectColumnValuesToNotBeNull(column=column)
        case rules.Between(column=column, low=low, high=high):
            return gxe.ExpectColumnValuesToBeBetween(
                column=column,
                min_value=-_LARGEST if low is None else float(low),
                max_value=_LARGEST if high is None else float(high),
            )
        case rules.Unique(column=column):
            return gxe.ExpectColumnValuesToBeUnique(column=column)
        case rules.OneOf(column=column, allowed=allowed):
            values = pd.Series(list(allowed)).tolist()
            return gxe.ExpectColumnValuesToBeInSet(column=column, value_set=values)
        case rules.Varies(column=column, count=count):
            return gxe.ExpectColumnUniqueValueCountToBeBetween(column=column, min_value=count)
    raise TypeError(f"{type(rule).__name__} has no expectation.")


def _demand(rule: Rule) -> str:
    """What a rule asks for, worded to follow "is" or "is not"."""
    match rule:
        case rules.Filled():
            return "filled in"
        case rules.Between(low=None, high=None):
            return "a finite number"
        case rules.Between(low=low, high=None):
            return f"a finite number of at least {low:g}"
        case rules.Between(low=None, high=high):
            return f"a finite number of at most {high:g}"
        case rules.Between(low=low, high=high):
            return f"between {low:g} and {high:g}"
        case rules.Unique():
            return "unique"
        case rules.OneOf(allowed=allowed):
            return f"one of {listed(sorted(map(str, allowed)), 4)}"
        case rules.Varies(count=count):
            return f"varied, with at least {count} values"
    raise TypeError(f"{type(rule).__name__} has no wording.")


def _describe(rule: Rule) -> str:
    if isinstance(rule, ColumnRule):
        return f"{rule.column} is {_demand(rule)}"
    assert isinstance(rule, rules.MinRows)
    return f"at least {rule.count} rows"


def _problem(rule: Rule, result: Any, checked: Checked) -> str:
    frame, unit = checked.frame, checked.unit
    if isinstance(rule, rules.MinRows):
        return f"it has {_count(len(frame), unit)}, and needs at least {rule.count}."
    assert isinstance(rule, ColumnRule)
    if rule.column not in frame:
        return f"there is no column {rule.column!r}."
    if not result.result:
        return f"{rule.column} has values of the wrong kind: it must be {_demand(rule)}."
    if isinstance(rule, rules.Varies):
        found = _count(result.result["observed_value"], "different value")
        return f"{rule.column} {rule.problem or f'has {found}, and needs {rule.count}'}."
    failing = frame[rule.column].iloc[result.result["unexpected_index_list"]]
    where = f"{_plural(unit) if len(failing) > 1 else unit} {listed(failing.index)}"
    if isinstance(rule, rules.Filled):
        return f"{where}: {rule.column} {rule.problem or 'is empty'}."
    values = listed(map(_shown, failing.drop_duplicates().tolist()), 5)
    why = rule.problem or f"is not {_demand(rule)}"
    return f"{where}: {rule.column} is {values}, which {why}."


def _shown(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else repr(value)


def _plural(noun: str) -> str:
    if noun.endswith("taxon"):
        return noun[:-2] + "a"
    if noun.endswith("y"):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("sh", "ss")) else "s")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun if number == 1 else _plural(noun)}"
