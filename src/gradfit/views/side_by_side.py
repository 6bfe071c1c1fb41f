"""Several models in one table, a column for each, as in a journal article."""

import math
from collections.abc import Sequence
from dataclasses import replace

from gradfit.grid import Grid
from gradfit.messages import Message
from gradfit.results.result import Result
from gradfit.views.labels import absorbed_sizes
from gradfit.views.summary import Summary, kind_of_errors
from gradfit.wording import number

_STARRED = (0.05, 0.01, 0.001)


def side_by_side(models: Sequence[tuple[str, Result]], all: bool = False) -> Grid:
    summaries = [Summary(result, None) if all else Summary(result) for _, result in models]
    terms, figures = [_terms(each) for each in summaries], [_figures(each) for each in summaries]
    rows = []
    for name in dict.fromkeys(name for each in terms for name in each):
        values, errors = zip(*(each.get(name, ("", "")) for each in terms), strict=True)
        rows += [[name, *values], *[["", *errors]] * any(errors)]
    if len({(result.target, result.n_rows) for _, result in models}) > 1:
        for each in figures:  # They are comparable only on one target and the same rows.
            each.pop(Message("AIC"), None)
            each.pop(Message("BIC"), None)
    footer: list[list[str]] = [
        [name, *(each.get(name, "") for each in figures)]
        for name in dict.fromkeys(name for each in figures for name in each)
    ]
    if any(error for each in terms for _, error in each.values()):
        footer.append([Message("Standard errors in brackets. * p<0.05, ** p<0.01, *** p<0.001")])
    return Grid([Message("term"), *(name for name, _ in models)], rows, footer=footer)


def _terms(summary: Summary) -> dict[str, tuple[str, str]]:
    """Each row's coefficient and standard error. An unfinished descent's have no error."""
    result = summary.result
    errors, p_values = result.theta_stderr, result.p_values

    def cells(at: int) -> tuple[str, str]:
        value = number(float(result.theta[at]), 4)
        if errors is None or p_values is None or math.isnan(errors[at]) or not result.finished:
            return value, ""
        stars = "".join("*" for level in _STARRED if p_values[at] < level)
        return value + stars, f"({number(float(errors[at]), 4)})"

    return {
        row.name: (row.remark, "") if row.position is None else cells(row.position)
        for row in summary.rows
    }


def _figures(summary: Summary) -> dict[str, str]:
    result = summary.result
    figures: dict[str, str] = {Message("target"): result.target}
    if absorbed := absorbed_sizes(result):
        figures[Message("absorbed")] = ", ".join(absorbed)
    if not result.finished:  # The held-out error and the tests would be the optimum's.
        own = Summary(replace(result, cv_rmse=None, cv_rmse_original=None, cv_loss=None)).quality()
        return figures | dict(own) | {Message("descent"): Message("unfinished")}
    figures.update(summary.quality())
    figures.update(summary.details())
    if result.loss != "squared":
        figures[Message("loss")] = result.loss
    return figures | {Message("standard errors"): kind_of_errors(result)}
