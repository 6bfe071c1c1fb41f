"""Names and numbers, as pictures, pages and the summary write them."""

import math
import re
from collections.abc import Callable

import numpy as np

from gradfit.messages import Message
from gradfit.results.result import Result
from gradfit.wording import number, printable, width

NumberStyle = Callable[[float, int], str]
"""It writes a value to so many significant digits."""


def shortened(text: str, room: int = 40) -> str:
    """At most `room` cells wide. The middle goes, since `district[north]` differs at its end.

    >>> shortened("a rather long name", 9)
    'a ra…name'
    """
    text = printable(text)
    if len(text) <= room and width(text) <= room:
        return text
    kept = (room - 1) // 2
    while width(cut := f"{text[:kept]}…{text[len(text) - kept :]}") > room:
        kept -= 1
    return cut


def amount(value: float, digits: int = 12) -> str:
    """A number as an axis shows it. Twelve digits hide the rounding error in a round number.

    >>> amount(250000.0), amount(1999.0), amount(0.1 + 0.2), amount(-2.5e10)
    ('250,000', '1999', '0.3', '−2.5e10')
    """
    if value != 0 and not 1e-4 <= abs(value) < 1e7:
        return scientific(value, digits)
    rounded = float(f"{value:.{digits}g}") + 0.0
    text = format(rounded, ",.15g" if abs(rounded) >= 10_000 else ".15g")  # It may be a year.
    return text.replace("-", "−")


def scientific(value: float, digits: int) -> str:
    text = np.format_float_scientific(value, digits - 1, trim="-", exp_digits=1)
    return text.replace(".e", "e").replace("+", "").replace("-", "−")


def grouped(value: float, digits: int) -> str:
    """With thousands separators, as every figure on a page has them.

    >>> grouped(14601.2, 4), grouped(-26569.14, 6), grouped(2394.74, 6)
    ('14,601', '-26,569.1', '2,394.74')
    """
    return re.sub(r"^-?\d{4,}", lambda whole: f"{int(whole[0]):,}", number(value, digits))


def rounded(value: float, digits: int) -> str:
    """As `grouped`, but with the last digits of a whole number rounded too: 14,600."""
    return grouped(float(f"{value:.{digits}g}"), 6)


def with_unit(result: Result, name: str, room: int = 40) -> str:
    """A column's name and its unit. Percentages were read as fractions, and have none."""
    unit = result.design.units.get(name, "%")
    return shortened(
        name if unit == "%" else Message("{name} ({unit})", name=name, unit=unit), room
    )


def absorbed_sizes(result: Result) -> dict[str, int]:
    """How many levels each absorbed factor has."""
    absorbed = result.design.absorbed
    return dict(zip(absorbed.names, map(int, absorbed.sizes), strict=True)) if absorbed else {}


def loss_headline(result: Result) -> dict[Message, float]:
    """The figures that stand in place of R², for a loss that R² does not suit."""
    if not result.loss_figures:
        return {}
    from gradfit.losses import LOSSES

    return LOSSES[result.loss].headline(result.loss_figures)


def held_out_loss(result: Result) -> Message:
    from gradfit.losses import LOSSES

    return Message("held-out {loss}", loss=LOSSES[result.loss].label())


def quantile_of(result: Result) -> float | None:
    """The quantile that the model predicts, if it is a quantile regression."""
    return (result.loss_figures or {}).get("quantile")


def r2_name(result: Result) -> Message:
    return Message("R²") if result.design.intercept else Message("uncentred R²")


def r2_text(value: float | None) -> str:
    """An R² near 1 gets the digits that tell it from 1."""
    if value is None or math.isnan(value):
        return ""
    return number(value, 8 if value > 0.9999 else 4)


def p_value(value: float | None) -> str:
    if value is None or math.isnan(value):
        return ""
    return "<0.001" if value < 0.001 else number(value, 2)
