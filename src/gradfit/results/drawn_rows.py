"""Rows with their target, read for a fitted model: those of the fit, or those of `data`."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from gradfit.backends.arrays import Floats, on_host, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.centring import weighted
from gradfit.backends.threads import quietly
from gradfit.design.design import Design
from gradfit.design.new_rows import open_with_target
from gradfit.design.training import Training
from gradfit.errors import DataError
from gradfit.moments.moments import Moments
from gradfit.moments.scan import Scan, scan
from gradfit.objectives.standardization import Standardization
from gradfit.options import Options
from gradfit.results.fitted_values import fitted
from gradfit.results.result import Result, TrainingSample
from gradfit.tables import Reading

_MOST_TERMS_WITH_PRODUCTS = 500
_MOST_EXTREMES = 50


def open_as_fitted(result: Result, data: Any, y: Any, reading: Reading, **more: Any) -> Training:
    """Rows with their target. Summary rows are dropped or kept as they were in the fit."""
    totals = (result.settings or {}).get("totals", "drop")
    return open_with_target(result.design, data, y, reading, totals=totals, **more)


def missing_rule(design: Design) -> Literal["drop", "mean"]:
    return "drop" if design.fill is None else "mean"


def with_drawn_rows(
    result: Result, data: Any, y: Any, reading: Reading, *, extremes: bool = True
) -> Result:
    """The result with a sample of `data`, if that is given.

    A sample misses the outliers that a picture is there to show, so a pass finds the `extremes`.
    """
    if data is None:
        if y is not None or reading != Reading():
            raise DataError("y and the reading options go with data=. Give that too.")
        return quietly(_with_own_extremes, result) if extremes else result
    training = open_as_fitted(result, data, y, reading, identify=True)
    found = quietly(_scanned, training, len(result.terms) > _MOST_TERMS_WITH_PRODUCTS)
    r2, worst = _r2_and_extremes(result, found)
    # They are taken to be the rows of the fit if they are as many and are fitted as well.
    own = found.moments.n_rows == result.n_rows and _is_same_r2(r2, result.r2)
    sample = TrainingSample(
        found.sample, found.moments, r2, reopen=lambda: training, own=own, extremes=worst
    )
    return replace(result, training_sample=sample)


def training_sample_of(result: Result) -> TrainingSample:
    if result.training_sample is None:
        raise DataError(
            "A saved model holds no rows, so this picture has no points to draw. Give them with "
            "data= (--data on the command line)."
        )
    return result.training_sample


def _with_own_extremes(result: Result) -> Result:
    """It reads the fit's rows again. If they are gone or have changed, it finds no extremes."""
    sample = result.training_sample
    if sample is None or sample.reopen is None or sample.extremes:
        return result
    with suppress(DataError):
        if training := sample.reopen():
            found = _scanned(training, diagonal=True)
            if training.design.terms == result.terms and _alike(found.moments, sample.moments):
                r2, worst = _r2_and_extremes(result, found)
                if _is_same_r2(r2, sample.r2):
                    # This sample, unlike that of the fit, knows the numbers of its rows.
                    sample = replace(sample, sample=found.sample, extremes=worst)
                    return replace(result, training_sample=sample)
    return replace(result, training_sample=replace(sample, reopen=None))


def _scanned(training: Training, diagonal: bool) -> Scan:
    return scan(training, Options(missing=missing_rule(training.design)), diagonal=diagonal)


def _is_same_r2(one: float, other: float) -> bool:
    return math.isclose(1 - one, 1 - other, rel_tol=1e-6, abs_tol=1e-12)


def _alike(one: Moments, other: Moments) -> bool:
    return one.n_rows == other.n_rows and np.allclose(one.squares, other.squares, 1e-9, 0)


@dataclass(frozen=True)
class _Extremes:
    rows: Block
    sizes: Floats

    def __add__(self, other: "_Extremes") -> "_Extremes":
        return _largest(Block.join([self.rows, other.rows]), np.r_[self.sizes, other.sizes])


def _largest(rows: Block, sizes: Floats) -> _Extremes:
    most = min(len(sizes), _MOST_EXTREMES)
    kept = np.argpartition(-sizes, most - 1)[:most]
    kept = kept[np.argsort(-sizes[kept], kind="stable")]
    return _Extremes(rows.take(kept).apply(on_host), sizes[kept])


def _r2_and_extremes(result: Result, found: Scan) -> tuple[float, Block]:
    # It is sent to Dask workers, which need no sample and no covariance.
    light = replace(result, training_sample=None, inference=None)
    squares, extremes = found.rows.blocks.reduce(partial(_residuals, light)) or (0.0, None)
    assert extremes
    variance = Standardization.of(found.moments, result.design.intercept).y_variance
    return 1 - squares / found.moments.weight / variance if variance else math.nan, extremes.rows


def _residuals(result: Result, block: Block) -> tuple[float, _Extremes] | None:
    if not len(block):
        return None
    residuals = block.y - fitted(result, block)
    squares = float(weighted(residuals, block) @ residuals)
    return squares, _largest(block, np.abs(to_host(residuals)))
