"""The report's first screen: how far off a prediction usually is, and what matters most."""

import math
from typing import NamedTuple

import numpy as np

from gradfit.analysis.drivers import drivers, part_names
from gradfit.analysis.meanings import in_unit
from gradfit.messages import Message, sentences
from gradfit.results.result import Result
from gradfit.views.labels import quantile_of, rounded, shortened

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
    if (quantile := quantile_of(result)) is not None and result.loss_figures:
        share = result.loss_figures["share_below"]
        return (
            Message("About {share:.0%} of the rows lie below their prediction.", share=share),
            Message(
                "The model predicts the {quantile:g} quantile, and not the mean.", quantile=quantile
            ),
        )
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
    if not result.design.log_target:
        unit = result.design.units.get(result.target)
        size = in_unit(float(f"{error:.3g}"), unit, is_difference=True)
    elif (share := math.expm1(min(error, 600))) <= _MOST_PERCENT_ERROR:
        size = f"{rounded(100 * share, 1 if share < 0.1 else 2)}%"
    else:
        size = Message("a factor of {factor}", factor=rounded(1 + share, 2))
    return Message("A prediction is usually off by about {error}.", error=size), basis


def _drivers(result: Result) -> tuple[list[Driver], Message]:
    about = Message(
        "A bar is how far the feature usually moves a prediction. These are associations in the "
        "data, and not causes."
    )
    if result.importance is None:  # A file of format 1.
        return [], about
    table, n_features = drivers(result, _MOST_DRIVERS), len(part_names(result.design)) - 1
    sizes = np.nan_to_num(table["importance"])
    shares = sizes / (sizes.max(initial=0) or 1)
    found = [
        Driver(shortened(name, _LONGEST_NAME), share, shortened(meaning, _LONGEST_MEANING))
        for name, share, meaning in zip(table["feature"], shares, table["meaning"], strict=True)
    ]
    if len(table) < n_features:
        more = Message("These are the first {k} of {n} features.", k=len(table), n=n_features)
        about = sentences([more, about])
    return found, about
