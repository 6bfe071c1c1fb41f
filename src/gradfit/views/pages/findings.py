"""The report's first screen: how far off a prediction usually is, and what matters most."""

import math
from typing import NamedTuple

from gradfit.messages import Message
from gradfit.results.result import Result
from gradfit.views.labels import grouped, shortened
from gradfit.views.points import plain_target

_MOST_DRIVERS = 5
_LONGEST_NAME, _LONGEST_MEANING = 60, 400
_MOST_PERCENT_ERROR = 0.5
"""Past this, "about 50%" would hide how unequal the errors up and down are."""


class Driver(NamedTuple):
    name: str
    share: float
    """Its importance, over that of the first."""
    meaning: str


class Findings(NamedTuple):
    usual_error: Message
    basis: Message
    drivers: list[Driver]
    about_drivers: Message


def findings_of(result: Result) -> Findings:
    return Findings(*_accuracy(result), *_drivers(result))


def _accuracy(result: Result) -> tuple[Message, Message]:
    # An unfinished descent's held-out error is the optimum's, and not its own.
    if result.cv_rmse is not None and result.finished:
        error = result.cv_rmse
        basis = Message("That is the root-mean-square error on rows held out of the fit.")
    else:
        error = result.residual_sd
        basis = Message(
            "That is the residual standard deviation on the {n:# row|# rows} of the fit. "
            "New rows may be further off.",
            n=result.n_rows,
        )
    if not math.isfinite(error):
        return (
            Message("How far off a prediction usually is cannot be told."),
            Message("The fit has a parameter for every row, so none is left to measure that by."),
        )
    values = {"target": shortened(plain_target(result), _LONGEST_NAME)}
    if not result.design.log_target:
        values["error"] = _in_units(result, error)
    elif (share := math.expm1(min(error, 600))) <= _MOST_PERCENT_ERROR:
        values["error"] = f"{_rounded(100 * share, 1 if share < 0.1 else 2)}%"
    else:
        values["error"] = Message("a factor of {factor}", factor=_rounded(1 + share, 2))
    return Message("A prediction of {target} is usually off by about {error}.", **values), basis


def _in_units(result: Result, error: float) -> str:
    match result.design.units.get(result.target):
        case None:
            return _rounded(error, 3)
        case "%":
            return Message("{n} percentage points", n=_rounded(100 * error, 2))
        case unit:
            return f"{_rounded(error, 3)} {unit}"


def _rounded(value: float, digits: int) -> str:
    return grouped(float(f"{value:.{digits}g}"), 6)


def _drivers(result: Result) -> tuple[list[Driver], Message]:
    return [], Message("")
