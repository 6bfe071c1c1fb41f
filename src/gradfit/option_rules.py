"""The kinds of value that an option can take, and the check of each."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from gradfit.errors import DataError
from gradfit.messages import Message


@dataclass(frozen=True)
class Rule:
    kind: type
    """What the command line parses it as. A list or a dict is a flag that may be repeated."""
    wording: Message
    allows: Callable[[Any], bool]
    plain: Callable[[Any], Any] = lambda value: value
    """Brings the forms that users may give to one."""

    def checked(self, name: str, given: Any) -> Any:
        # A parameter grid makes NumPy scalars.
        value = self.plain(given.item() if getattr(given, "shape", None) == () else given)
        if not self.allows(value):
            raise DataError(
                "{name} must be {allowed}, not {value}.",
                name=name, allowed=self.wording, value=repr(value)[:60],
            )  # fmt: skip
        return value


def _number(wording: Message, within: Callable[[Any], bool], kind: type = float) -> Rule:
    def allows(value: Any) -> bool:
        is_number = isinstance(value, Integral if kind is int else Real)
        return is_number and not isinstance(value, bool) and within(value)

    return Rule(kind, wording, allows)


def whole(least: int, most: float = math.inf) -> Rule:
    wording = Message("a whole number, {least} or more", least=least)
    if most < math.inf:
        wording = Message("a whole number from {least} to {most}", least=least, most=most)
    return _number(wording, lambda value: least <= value <= most, int)


def one_of(*choices: str) -> Rule:
    wording = Message("one of {choices}", choices=", ".join(choices))
    return Rule(str, wording, lambda value: isinstance(value, str) and value in choices)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def _all_text(values: Iterable[Any]) -> bool:
    return all(isinstance(each, str) for each in values)


def _as_cells(value: Any) -> tuple[Any, ...]:
    return tuple(
        str(each).removesuffix(".0") if isinstance(each, Real) else each
        for each in _as_tuple(value)
    )


def _names_or_array(value: Any) -> Any:
    """Up to two strings are names. Any more are the rows' own labels."""
    is_short = isinstance(value, list | tuple) and 0 < len(value) <= 2 and _all_text(value)
    return _as_tuple(value) if is_short or isinstance(value, str) else value


POSITIVE = _number(Message("a positive number"), lambda value: 0 < value < math.inf)
NOT_NEGATIVE = _number(Message("a number, 0 or more"), lambda value: 0 <= value < math.inf)
FRACTION = _number(Message("at least 0 and below 1"), lambda value: 0 <= value < 1)
PROBABILITY = _number(Message("between 0 and 1, such as 0.9"), lambda value: 0 < value < 1)
PENALTY = Rule(
    str,
    Message('a number, 0 or more, or "auto"'),
    lambda value: value == "auto" if isinstance(value, str) else NOT_NEGATIVE.allows(value),
)
SWITCH = Rule(bool, Message("True or False"), lambda value: isinstance(value, bool))
TEXT = Rule(str, Message("text"), lambda value: isinstance(value, str))
NAMES = Rule(list, Message("a list of names"), _all_text, _as_tuple)
CELLS = Rule(list, Message("a list of texts or numbers"), _all_text, _as_cells)
NAMES_OR_ARRAY = Rule(
    list,
    Message("one or two names, or a label for each row"),
    lambda value: hasattr(value, "__len__"),
    _names_or_array,
)
PAIRS = Rule(
    dict,
    Message('a dict such as {"district": "north"}'),
    lambda value: isinstance(value, Mapping) and _all_text(value),
)
FOLDS = Rule(
    int,
    Message("a whole number, 2 or more, or a list of (train, test) row numbers"),
    lambda value: whole(2).allows(value) or (isinstance(value, list) and bool(value)),
)
CHECKED_WITH_THE_DATA = Rule(str, Message("any value"), lambda value: True)
