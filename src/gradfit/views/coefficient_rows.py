"""The rows of a table of coefficients: which terms it shows, its baselines, and what it folds."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from gradfit.backends.arrays import Floats
from gradfit.design.design import Design
from gradfit.messages import Message

_LEAST_FOLDED = 3
"""A feature with fewer terms takes hardly more rows than its folded form."""
_MOST_NAMED_ROWS = 250


class CoefficientRow(NamedTuple):
    name: str
    position: int | None = None
    """Its place in theta. A row that has none has a `remark`."""
    remark: str = ""
    n_hidden: int = 0
    """How many terms it stands for."""


def coefficient_rows(design: Design, most: int | None, theta: Floats) -> list[CoefficientRow]:
    """Past `most` rows, categories are folded, the longest first.

    Numeric terms are kept, unless they run to hundreds or are a matrix's unnamed columns.
    Then those with a coefficient of zero are left out, which shows what a wide lasso chose.
    """
    rows = _rows(design, set() if most is None else _folded(design, most))
    if most is None:
        return list(rows)
    room = max(most, _MOST_NAMED_ROWS) if design.named else most
    if len(design.terms) > room:
        rows = (row for row in rows if not row.position or theta[row.position])
    shown = list(islice(rows, room))
    n_covered = sum(row.n_hidden + bool(row.position) for row in shown)
    if n_left := len(design.terms) - n_covered:
        shown.append(CoefficientRow("…", None, Message("{n} more", n=n_left), n_left))
    return shown


def _folded(design: Design, most: int) -> set[str]:
    sizes = {
        feature: design.spans[feature].stop - design.spans[feature].start
        for feature, coding in design.codings.items()
        if coding.categories
    }
    n_rows, folded = design.intercept + len(design.terms) + len(design.baselines), set()
    for feature in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if n_rows <= most or sizes[feature] < _LEAST_FOLDED:
            break
        folded.add(feature)
        n_rows -= sizes[feature] - 1 + (feature in design.baselines)
    return folded


def _rows(design: Design, folded: set[str]) -> Iterator[CoefficientRow]:
    if design.intercept:
        yield CoefficientRow(Message("(intercept)"), 0)
    unlisted = dict(design.baselines)
    for feature in design.features:
        span, coding = design.spans[feature], design.codings.get(feature)
        categories: Sequence[str] = coding.categories if coding else ()
        for category in categories:
            if category in unlisted and not (category == feature and feature in folded):
                level = unlisted.pop(category)
                yield CoefficientRow(f"{category}[{level}]", None, Message("baseline"))
        if feature in folded:
            n_terms = span.stop - span.start
            remark = Message("{n} terms", n=n_terms)
            if feature in unlisted:
                level = unlisted.pop(feature)
                remark = Message("{n} terms, against baseline {level:q}", n=n_terms, level=level)
            yield CoefficientRow(f"{feature}[…]", None, remark, n_terms)
        else:
            yield from (
                CoefficientRow(design.terms[at], at + 1) for at in range(span.start, span.stop)
            )
