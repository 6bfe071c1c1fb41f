"""Read hypotheses such as `area = 2 * age` and `district[north] - district[south] = 0`.

A term's name can hold any sign, as `area*rooms` does, so the longest name that fits is taken first.
"""

import difflib
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.design.design import Design
from gradfit.errors import DataError
from gradfit.inputs.names import column_finder

_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_INTERCEPTS = ("(intercept)", "intercept")
_MOST_DEPTH = 32


def parse_restrictions(
    design: Design, hypotheses: Sequence[str]
) -> tuple[list[str], Floats, Floats]:
    """The features that are named whole, and the equations as weights·theta = values."""
    if not hypotheses or not all(isinstance(each, str) and each.strip() for each in hypotheses):
        raise DataError('Give each hypothesis as text, such as "area = 0" or a feature\'s name.')
    features: list[str] = []
    rows: list[Floats] = []
    find, names = column_finder(design.spans), _Names(design)
    crossed = {frozenset(map(_plain, each)): name for name, each in design.interactions.items()}
    for text in hypotheses:
        name = re.sub(r"\s*==?\s*0\s*$", "", text).strip("` ")
        whole = find(name) or crossed.get(frozenset(_plain(name).split(":")))
        # With powers, `x = 0` is about the term x alone, where `x` is about all its powers.
        if whole is not None and (name == text.strip("` ") or whole not in design.terms):
            features.append(whole)
        else:
            rows += _Parser(text, names).equations()
    matrix = np.array(rows).reshape(len(rows), len(design.terms) + 2)
    return list(dict.fromkeys(features)), matrix[:, :-1], -matrix[:, -1]


def _plain(text: str) -> str:
    """Without spaces or backticks, and with full-width signs as ordinary ones."""
    return re.sub(r"[\s`]", "", unicodedata.normalize("NFKC", text)).replace("−", "-")


class _Names:
    """Finds the parameter that a text starts with."""

    def __init__(self, design: Design) -> None:
        self.design, self.size = design, len(design.terms) + 1
        self._exact: dict[str, list[int]] = {}
        self._folded: dict[str, list[int]] = {}
        for position, term in enumerate(design.terms, 1):
            self._exact.setdefault(_plain(term), []).append(position)
            self._folded.setdefault(_plain(term).casefold(), []).append(position)
        for name in _INTERCEPTS if design.intercept else ():
            self._folded.setdefault(name, [0])
        self._longest = max(map(len, self._folded), default=0)

    def at_start_of(self, text: str) -> tuple[int, int] | None:
        """Its position in theta, and the length of its name."""
        for end in range(min(len(text), self._longest), 0, -1):
            if text[end : end + 1] not in "+-*/=),":
                continue
            found = self._exact.get(text[:end]) or self._folded.get(text[:end].casefold(), [])
            if len(found) > 1:
                alike = [self.design.terms[position - 1] for position in found]
                raise DataError(
                    "{name:q} could be {alike:qor}. Rename one of them, and fit again.",
                    name=text[:end],
                    alike=alike,
                )
            if found:
                return found[0], end
        return None


class _Parser:
    """A value is a vector: the weight of each parameter, and then a number to add."""

    def __init__(self, text: str, names: _Names) -> None:
        self.text, self.names, self.rest = text, names, _plain(text)

    def equations(self) -> list[Floats]:
        """Each as a value that must be zero. `a = b = c` is two, and so is `a = 0, b = 0`."""
        found = []
        with np.errstate(all="ignore"):
            while True:
                sides = [self._sum(0)]
                while self._accept("==") or self._accept("="):
                    sides.append(self._sum(0))
                found += [sides[0] - each for each in sides[1:]] or sides
                if not self._accept(","):
                    break
        if self.rest:
            raise self._unreadable()
        if not all(each[:-1].any() and np.isfinite(each).all() for each in found):
            raise DataError(
                "The hypothesis {text:q} says nothing about the terms, or divides by zero.",
                text=self.text,
            )
        return found

    def _sum(self, depth: int) -> Floats:
        total = self._product(depth)
        while self.rest.startswith(("+", "-")):
            total = total + self._product(depth)
        return total

    def _product(self, depth: int) -> Floats:
        value = self._factor(depth)
        while (divides := self._accept("/")) or self._accept("*"):
            other = self._factor(depth)
            if other[:-1].any() and (divides or value[:-1].any()):
                raise DataError(
                    "The hypothesis {text:q} is not linear. A term may be multiplied or divided "
                    "only by a number.",
                    text=self.text,
                )
            if other[:-1].any():
                value, other = other, value
            value = value / other[-1] if divides else value * other[-1]
        return value

    def _factor(self, depth: int) -> Floats:
        if depth > _MOST_DEPTH:
            raise self._unreadable()
        value = np.zeros(self.names.size + 1)
        if found := self.names.at_start_of(self.rest):
            value[found[0]], self.rest = 1.0, self.rest[found[1] :]
        elif number := _NUMBER.match(self.rest):
            value[-1], self.rest = float(number[0]), self.rest[number.end() :]
        elif (negative := self._accept("-")) or self._accept("+"):
            value = self._factor(depth + 1) * (-1 if negative else 1)
        elif self._accept("("):
            value = self._sum(depth + 1)
            if not self._accept(")"):
                raise self._unreadable()
        else:
            raise self._unreadable()
        return value

    def _accept(self, sign: str) -> bool:
        found, self.rest = self.rest.startswith(sign), self.rest.removeprefix(sign)
        return found

    def _unreadable(self) -> DataError:
        design, name = self.names.design, re.split(r"[-+*/=,](?![^\[]*\])", self.rest)[0]
        for category, level in design.baselines.items():
            if name.casefold() == _plain(f"{category}[{level}]").casefold():
                return DataError(
                    "{level:q} is the baseline of {category:q}, so it has no term: the other "
                    "levels are measured from it. Write 0 in its place.",
                    level=level,
                    category=category,
                )
        close = difflib.get_close_matches(name[:200], design.terms, 8, 0.5)
        return DataError(
            "Cannot read the hypothesis {text:q}, from {rest:q} on. Write a linear equation in the "
            "model's terms, such as {terms:qor}, or give one feature's name alone.",
            text=self.text,
            rest=self.rest or self.text.rstrip()[-1:],
            terms=close or design.terms[:4],
        )
