"""The fields of the report's form: what each starts at, what it offers, and its range."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradfit.design.levels import value_of
from gradfit.inputs.expressions import Term
from gradfit.messages import Message
from gradfit.results.ranges import training_range
from gradfit.results.result import Result
from gradfit.views.labels import grouped, shortened, with_unit
from gradfit.wording import number, width

MOST_LEVELS = 3000
LONGEST_LABEL = 200
_NARROW_CELLS = 16
_UNBROKEN_DATE = str.maketrans("T-", "\u00a0\u2011")


@dataclass(frozen=True)
class Field:
    label: str
    kind: str
    """The `type` of an input element, or `select`."""
    value: str = ""
    hint: str = ""
    levels: tuple[str | None, ...] = ()
    """What a `select` offers, whose values are the positions here. None is any other text."""
    reading: dict[str, Any] | None = None
    """For form.js: the decimal mark, the unit and the training range of a number."""

    @property
    def options(self) -> list[str]:
        return [
            Message("(any other)")
            if level is None
            else shortened(level, LONGEST_LABEL) or Message("(empty)")
            for level in self.levels
        ]

    @property
    def wide(self) -> bool:
        longest = max(map(width, [self.label, *self.options]))
        return self.kind == "datetime-local" or longest > _NARROW_CELLS


def field_of(result: Result, column: str) -> Field:
    is_text = result.design.inputs[column].kind == "text"
    return _choice(result, column) if is_text else _number(result, column)


def _commonest_first(result: Result, category: str) -> list[int]:
    """Its levels' positions. Their shares are known only if it is a feature by itself."""
    design = result.design
    n_levels = len(design.levels[category])
    if category not in design.spans:
        return list(range(n_levels))
    coding, shares = design.codings[category], result.predictor.mean[design.spans[category]]
    by_level = np.where(coding.offsets >= 0, np.r_[shares, 0][coding.offsets], 1 - shares.sum())
    return [int(level) for level in np.argsort(-by_level, kind="stable")]


def _categories_of(result: Result, column: str) -> list[str]:
    return [name for name, source in result.design.sources.items() if source == column]


def _choice(result: Result, column: str) -> Field:
    design, label = result.design, shortened(column, LONGEST_LABEL)
    if not (categories := _categories_of(result, column)):
        terms = (*design.formulas, *design.sources.values())
        named = dict.fromkeys(level for term in terms for level in _compared_with(term, column))
        return Field(label, "select", "0", levels=(*named, None))
    levels = design.levels[categories[0]]
    most = len(levels) if len(design.terms) < MOST_LEVELS else MOST_LEVELS // len(design.levels)
    commonest = _commonest_first(result, categories[0])[:most]
    offered, hint = sorted(commonest), ""
    if most < len(levels):
        hint = Message("the {k} commonest of {n} levels", k=most, n=len(levels))
    start = str(offered.index(commonest[0]))
    return Field(label, "select", start, hint, tuple(levels[at] for at in offered))


def _compared_with(term: Term, column: str) -> Iterator[str]:
    match term:
        case ("level", name, _, *levels):
            yield from levels if name == column else ()
        case (_, *operands):
            for operand in operands:
                yield from _compared_with(operand, column)


def _number(result: Result, name: str) -> Field:
    column, label = result.design.inputs[name], with_unit(result, name, LONGEST_LABEL)
    reading: dict[str, Any] = {"decimal": column.decimal, "unit": column.unit or ""}
    if (values := training_range(result, name)) is None:
        return Field(label, "date" if column.kind == "date" else "text", reading=reading)
    low, mean, high = values.tolist()
    reading |= {"low": low, "high": high}
    start = _start(result, name, low, mean, high)
    if column.kind == "date":
        whole = low.is_integer() and high.is_integer()
        moments = np.round(np.array([start, low, high]) * 86_400).astype("datetime64[s]")
        value, *ends = np.datetime_as_string(moments, "D" if whole else "s").tolist()
        kind = "date" if whole else "datetime-local"
        ends = [end.translate(_UNBROKEN_DATE) for end in ends]
    else:
        digits = 12 if high - low < 1e-3 * abs(high) else 6
        factor, sign = (100, "%") if column.unit == "%" else (1, "")
        marks = str.maketrans(".,", ",.") if column.decimal == "," else {}
        style = number if 1000 <= low <= high < 3000 else grouped  # A year has no separator.
        ends = [style(factor * each, digits).translate(marks) + sign for each in (low, high)]
        kind, value = "text", f"{factor * start:.15g}{sign}".translate(marks)
    hint = Message("{low} to {high}", low=ends[0], high=ends[1])
    return Field(label, kind, value, hint, reading=reading)


def _start(result: Result, column: str, low: float, mean: float, high: float) -> float:
    """A round value near the mean or, if the column is made a category, its commonest level."""
    design = result.design
    for category in _categories_of(result, column):
        if level := design.levels[category][_commonest_first(result, category)[0]]:
            return value_of(level)
    decimals = 1 - int(np.floor(np.log10(high - low))) if high > low else 15
    if low.is_integer() and high.is_integer() and design.inputs[column].unit != "%":
        decimals = min(decimals, 0)  # Probably a count, or 0 and 1 for no and yes.
    return min(max(round(mean, decimals), low), high)
