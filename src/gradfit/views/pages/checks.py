"""The report's worst rows and checks, from the rows that its pictures draw."""

from typing import NamedTuple

import numpy as np

from gradfit.analysis.diagnostics import diagnose_block
from gradfit.errors import DataError
from gradfit.grid import Grid
from gradfit.messages import Message, sentences
from gradfit.results.drawn_rows import training_sample_of
from gradfit.results.fitted_values import fitted
from gradfit.results.result import Result
from gradfit.views.labels import grouped, p_value, quantile_of
from gradfit.views.points import FitPoints

_MOST_ROWS = 5
_MOST_CHECKED_TERMS = 1000
"""The checks take time with the cube of this."""


class Checks(NamedTuple):
    rows: Grid
    about_rows: Message
    tests: Grid | None
    about_tests: Message
    n_failed: int


def checks_of(result: Result) -> Checks:
    points = FitPoints.of(result)
    rows, about_rows = _worst_rows(points)
    return Checks(rows, about_rows, *_tests(points))


def _worst_rows(points: FitPoints) -> tuple[Grid, Message]:
    """They show no cell but the target's, since a report is shared with others."""
    result, actual = points.result, points.actual
    predicted = np.asarray(fitted(result, points.rows))
    worst = np.argsort(-np.abs(actual - predicted), kind="stable")[:_MOST_ROWS]
    actual, predicted = actual[worst], predicted[worst]
    if result.design.log_target:
        actual, predicted = np.exp(actual), np.exp(np.minimum(predicted, 600))
    columns = {
        Message("actual"): [grouped(each, 6) for each in actual],
        Message("predicted"): [grouped(each, 6) for each in predicted],
        Message("actual − predicted"): [grouped(each, 4) for each in actual - predicted],
    }
    if (numbers := points.row_numbers) is not None:
        columns = {Message("row"): [f"{each:,}" for each in numbers[worst]], **columns}
    about = Message(
        "The rows that the model misses by the most, counted from the first row of data."
    )
    sample = training_sample_of(result)
    if sample.extremes is None and len(points.rows) < sample.n_rows:
        about = Message("The worst of a sample of {k} rows.", k=len(points.rows))
    return Grid(list(columns), list(zip(*columns.values(), strict=True)), ()), about


def _tests(points: FitPoints) -> tuple[Grid | None, Message, int]:
    result, sample = points.result, training_sample_of(points.result)
    rows, numbers = sample.sample.rows, points.row_numbers
    left_out = Message("The tests are left out, since this model has too many terms for its rows.")
    if result.fixed_effects and not result.fixed_effects.leverage:
        return None, Message("The tests are not made for a model with so many absorbed levels."), 0
    if quantile_of(result) is not None:  # Its errors lie mostly to one side, which would fail them.
        return None, Message("The tests are not made for a model of a quantile."), 0
    if len(result.terms) > _MOST_CHECKED_TERMS:
        return None, left_out, 0
    whole = len(rows) == sample.n_rows
    in_order = whole and numbers is not None and bool((np.diff(numbers) > 0).all())
    try:
        diagnosis = diagnose_block(result, rows, 0, in_order, sample.own)
    except DataError:
        return None, left_out, 0
    questions = {
        "breusch_pagan": Message("Are the errors of even size? (Breusch-Pagan)"),
        "durbin_watson": Message("Is each error unrelated to the one before? (Durbin-Watson)"),
        "reset": Message("Is the shape of the relation right? (RESET)"),
    }
    checks, lines = diagnosis.checks, []
    for name, statistic, p, advice in zip(*(checks[each] for each in checks), strict=True):
        finding = Message("It cannot be told.") if np.isnan(p) else Message("No sign of trouble.")
        figure = grouped(statistic, 3) if np.isfinite(statistic) else ""
        lines.append([questions[name], figure, p_value(p), advice or finding])
    header = [Message("check"), Message("statistic"), Message("p"), Message("finding")]
    about = Message("Tested on all {n:# row|# rows}.", n=len(rows))
    if not whole:
        about = Message(
            "Tested on a random sample of {k} of the {n} rows. gradfit diagnose tests them all.",
            k=len(rows),
            n=sample.n_rows,
        )
    about = sentences([about, *diagnosis.notes])
    return Grid(header, lines, (0, 3)), about, sum(map(bool, checks["advice"]))
