"""How well a model predicts some rows, in the target's own units."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gradfit.analysis.median import Histogram, median
from gradfit.analysis.summing import summed
from gradfit.backends.arrays import Floats, to_host
from gradfit.backends.blocks import Block
from gradfit.grid import Grid
from gradfit.inputs.records import Records
from gradfit.language import Worded, in_own_language
from gradfit.messages import Message
from gradfit.moments.moments import DiagonalMoments, Moments, moments_of
from gradfit.results.drawn_rows import open_as_fitted
from gradfit.results.fitted_values import fitted, optimum_values
from gradfit.results.intervals import Interval, half_widths, relative_weights
from gradfit.results.prediction import warn_of
from gradfit.results.result import Result
from gradfit.table import strict_json
from gradfit.tables import Reading
from gradfit.wording import encodable, number, paragraph


@dataclass(frozen=True, repr=False)
class Score(Worded):
    """Every row counts alike, whatever its weight, so that any two models can be compared."""

    n_rows: int
    r2: float
    """Against the mean of these rows. It is NaN if their target is constant."""
    rmse: float
    mae: float
    median_percent_error: float
    """The median of 100·|error / actual|."""
    coverage: float | None
    """The share of rows within their 95% prediction interval, if the model has intervals."""
    notes: tuple[Message, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {name: strict_json(each) for name, each in vars(self).items() if name != "language"}

    @in_own_language
    def __repr__(self) -> str:
        figures = [
            (Message("R²"), self.r2, 4, ""),
            (Message("Root mean square error"), self.rmse, 6, ""),
            (Message("Mean absolute error"), self.mae, 6, ""),
            (Message("Median percent error"), self.median_percent_error, 3, "%"),
        ]
        rows = [(name, number(x, n) + unit) for name, x, n, unit in figures if math.isfinite(x)]
        if self.coverage is not None:
            rows.append((Message("Within the 95% interval"), f"{self.coverage:.1%}"))
        grid = Grid([Message("Score on {n:# row|# rows}", n=self.n_rows), ""], rows)
        return "\n\n".join([grid.text(), *(encodable(paragraph(note)) for note in self.notes)])


def score(result: Result, data: Any, y: Any, reading: Reading) -> Score:
    """One pass. The median takes another if there are more than a few million rows."""
    rows = open_as_fitted(result, data, y, reading)
    (moments, squares, absolutes, n_covered, ratios), notes = summed(rows, partial(_sums, result))
    warn_of(notes)
    n_rows = moments.n_rows
    ratio = median(ratios, n_rows, lambda bins: summed(rows, partial(_ratios, result, bins))[0])
    return Score(
        n_rows,
        1 - squares / total if (total := float(moments.squares[0])) else math.nan,
        math.sqrt(squares / n_rows),
        absolutes / n_rows,
        100 * ratio,
        n_covered / n_rows if result.has_prediction_intervals else None,
        tuple(notes),
    )


def _errors(result: Result, block: Block) -> tuple[Floats, Floats]:
    """The actual values and the absolute errors."""
    actual, predicted = to_host(block.y), to_host(fitted(result, block))
    if result.design.log_target:
        actual, predicted = np.exp(actual), np.exp(predicted)
    return actual, np.abs(actual - predicted)


def _relative(actual: Floats, errors: Floats) -> Floats:
    with np.errstate(divide="ignore"):  # Any error is infinitely many times an actual zero.
        return np.divide(errors, np.abs(actual), out=np.zeros(len(errors)), where=errors > 0)


def _ratios(result: Result, bins: Histogram, _: Records, block: Block) -> Histogram:
    return bins.of(_relative(*_errors(result, block)))


def _sums(result: Result, _: Records, block: Block) -> tuple[Moments, float, float, int, Histogram]:
    actual, errors = _errors(result, block)
    moments = moments_of(DiagonalMoments, Block(np.empty((len(actual), 0)), actual))
    assert moments is not None
    ratios = Histogram().of(_relative(actual, errors))
    return moments, float(errors @ errors), float(errors.sum()), _n_covered(result, block), ratios


def _n_covered(result: Result, block: Block) -> int:
    if (inference := result.inference) is None or not result.has_prediction_intervals:
        return 0
    interval, distances = Interval(), np.abs(to_host(block.y - optimum_values(result, block)))
    # Most rows lie within the interval of the noise alone. Only the others need the covariance.
    noise = inference.sigma / np.sqrt(to_host(relative_weights(inference, block)))
    beyond = np.flatnonzero(distances > inference.critical(interval.level) * noise)
    half_width = to_host(half_widths(result, block.take(beyond), interval)) if len(beyond) else 0.0
    return len(block) - int(np.count_nonzero(distances[beyond] > half_width))
