"""Check a parsed term against what its columns hold, and work out its value in each row."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import reduce
from typing import Any

import numpy as np

from gradfit.errors import DataError
from gradfit.inputs.expressions.parsing import COMPARISONS, CONNECTIVES, Term, columns_of
from gradfit.inputs.names import (
    DECIMAL,
    TRUTHS,
    ambiguous_case,
    is_short_code,
    level_key,
    matching_key,
)
from gradfit.tables.cells.spelling import is_always_missing
from gradfit.tables.chunks import Column, Labels

_DATE = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?(?:[ T](\d\d?):(\d\d)(?::(\d\d))?)?")


def typed(
    term: Term,
    text: str,
    columns: Mapping[str, Column],
    match_case: bool | None = None,
    *,
    in_model: bool = False,
) -> Term:
    """The term as `evaluate` takes it, or an error if it does not suit these columns.

    Quoted dates become days since 1970, and a test of a text column becomes
    `("level", column, match_case, *levels)`. `text` is the term as the user wrote it. Unless it is
    `in_model`, it may compare a category that holds numbers, as `("number", column)`, and a column
    of booleans is a condition, `("truth", column)`, even if it is read as a category.
    """
    if isinstance(term, str) and not in_model:
        return ("truth", term)
    return _Typing(text, columns, match_case, in_model).of(term)


@dataclass(frozen=True)
class _Typing:
    text: str
    columns: Mapping[str, Column]
    match_case: bool | None
    in_model: bool

    def of(self, term: Term) -> Term:
        match term:
            case str() if self._kind(term) == "text":
                raise DataError(
                    "{text:q} uses {column:q} as a number, but it is a category. A category can "
                    'be compared with quoted text, as in {column} == "a", or multiply a feature.',
                    text=self.text,
                    column=term,
                )
            case ("text", quoted):
                return self._number(quoted)
            case ("in", operand, *values) if self._kind(operand) == "text":
                return ("level", operand, self.match_case, *map(self._level, values))
            case ("in", operand, *values):
                return ("in", self.of(operand), *(self._compared(each, operand) for each in values))
            case ("equal" | "not_equal" as name, *pair) if "text" in map(self._kind, pair):
                member = self.of(("in", *sorted(pair, key=lambda each: self._kind(each) != "text")))
                return member if name == "equal" else ("logical_not", member)
            case (name, left, right) if name in COMPARISONS.values():
                return (name, self._compared(left, right), self._compared(right, left))
            case (name, *operands) if name in CONNECTIVES:
                return (name, *map(self._connected, operands))
            case (name, *operands):
                return (name, *map(self.of, operands))
        return term

    def _connected(self, term: Term) -> Term:
        is_category = self._kind(term) == "text"
        return ("truth", term) if is_category and not self.in_model else self.of(term)

    def _kind(self, term: Term) -> str | None:
        return self.columns[term].kind if isinstance(term, str) else None

    def _level(self, value: Term) -> str:
        match value:
            case ("text", str(quoted)):
                return quoted
            case float():
                return repr(value)
            case ("negative", float(size)):
                return repr(-size)
        raise DataError(
            "{text:q} compares a category with something other than quoted text or a number.",
            text=self.text,
        )

    def _compared(self, value: Term, other: Term) -> Term:
        """One side of a comparison with `other`.

        A date needs quotes: without them 2024-03-05 would be a subtraction, and 2024 a day in 1975.
        """
        is_constant = not any(columns_of(other))
        if self._kind(value) == "text" and is_constant and not self.in_model:
            return ("number", value)
        if self._kind(other) != "date" or any(columns_of(value)):
            return self.of(value)
        is_quoted = isinstance(value, tuple) and value[0] == "text"
        if is_quoted and (days := _days(self._level(value))) is not None:
            return days
        raise DataError(
            "{text:q} compares the dates in {column:q} with something that is not a date. Write "
            'one in quotes, with the year first: "2024-03-05".',
            text=self.text,
            column=other,
        )

    def _number(self, quoted: str) -> float:
        if quoted.lower() in ("true", "false"):
            return float(quoted.lower() == "true")
        if re.fullmatch(r"-?\d{1,300}(\.\d+)?", quoted):
            return float(quoted)
        if (days := _days(quoted)) is not None and "date" in map(self._kind, self.columns):
            return days
        raise DataError(
            "{text:q} has the text {quoted:q} where a number is needed. If that is a column's "
            "name, put it in `backticks`.",
            text=self.text,
            quoted=quoted,
        )


def _days(quoted: str) -> float | None:
    if not (found := _DATE.fullmatch(quoted.strip())):
        return None
    year, month, day, hour, minute, second = map(int, found.groups("0"))
    try:
        since = datetime(year, month, day, hour, minute, second) - datetime(1970, 1, 1)
    except ValueError:
        return None
    return since / timedelta(days=1)


def evaluate(
    term: Term, numbers: Mapping[str, Any], labels: Mapping[str, Labels] | None = None
) -> Any:
    """A typed term's value in each row: NaN where a column is missing, infinity where undefined.

    A condition is 0 or 1. As in R and SQL, `true or missing` is 1, and `false and missing` is 0.
    """
    if isinstance(term, str):
        return numbers[term]
    with np.errstate(all="ignore"):
        values = _compute(term, numbers, labels or {})
    if (unknown := ~np.isfinite(values)).any():
        values[unknown] = math.inf
        for name in numbers.keys() & columns_of(term):
            values[unknown & np.isnan(numbers[name])] = math.nan
    return values


def _compute(term: Term, numbers: Mapping[str, Any], labels: Mapping[str, Labels]) -> Any:
    if not isinstance(term, tuple):
        return np.asarray(numbers[term], dtype=np.float64) if isinstance(term, str) else term
    if term[0] == "number":
        return _as_numbers(labels[term[1]], term[1])
    if term[0] == "truth":
        return _as_truths(term[1], numbers, labels)
    if term[0] == "level":
        return _has_level(labels[term[1]], *term[1:])
    name, operands = term[0], [_compute(each, numbers, labels) for each in term[1:]]
    if name == "in":
        values = reduce(np.logical_or, (operands[0] == each for each in operands[1:]))
    else:
        values = getattr(np, name)(*operands)
    if name == "power":  # NumPy has NaN ** 0 and 1 ** NaN as 1.
        return np.where(np.isnan(operands[0]) | np.isnan(operands[1]), math.nan, values)
    if values.dtype != bool:
        return values
    known = reduce(np.logical_and, map(np.isfinite, operands))
    if name in ("logical_and", "logical_or"):
        for each in operands:
            known = known | (np.isfinite(each) & ((each != 0) == (name == "logical_or")))
    return np.where(known, values, math.nan)


def _as_truths(column: str, numbers: Mapping[str, Any], labels: Mapping[str, Labels]) -> Any:
    if column in numbers:
        values = np.array(numbers[column], np.float64)
        is_other = (values != 0) & (values != 1) & ~np.isnan(values)
        others = [f"{value:.15g}" for value in values[is_other][:1]]
    else:
        codes, levels = labels[column].codes, labels[column].levels
        keys = [*map(level_key, levels)]
        values = np.array([TRUTHS.get(key, "nan") for key in keys], np.float64).take(codes)
        unknown = np.unique(codes[np.isnan(values)]).tolist()
        others = [levels[at] for at in unknown if not is_always_missing(keys[at])]
    if others:
        raise DataError(
            "Column {column:q} is not a condition, as it has {value:q}, which is neither true "
            "nor false. Compare it with a value, using ==, < or in.",
            column=column,
            value=others[0],
        )
    return values


def _as_numbers(labels: Labels, column: str) -> Any:
    values = np.full(len(labels.levels), math.nan)
    for at in np.unique(labels.codes).tolist():
        if DECIMAL.fullmatch(key := matching_key(labels.levels[at])):
            values[at] = float(key)
        elif not is_always_missing(key):
            raise DataError(
                "The category {column:q} cannot be compared by size, as it has the text {text:q}. "
                "Use ==, != or in.",
                column=column,
                text=labels.levels[at],
            )
    return values.take(labels.codes)


def _has_level(labels: Labels, column: str, match_case: bool | None, *levels: str) -> Any:
    wanted = {matching_key(level, bool(match_case)) for level in levels}
    keys = [matching_key(text, bool(match_case)) for text in labels.levels]
    for code in filter(is_short_code, wanted if match_case is None else ()):
        found = {
            matching_key(labels.levels[at], True) for at, key in enumerate(keys) if key == code
        }
        if len(found) > 1 and not found <= set(levels):
            raise ambiguous_case(column, sorted(found))
    return np.array([key in wanted for key in keys], dtype=np.float64).take(labels.codes)
