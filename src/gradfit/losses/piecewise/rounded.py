"""Passes over all rows, and Newton steps with the loss's corner rounded off within a band."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gradfit.backends.arrays import Floats, asarray_like, dot, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.parts import combine
from gradfit.losses.interface import Loss, ResidualSummary
from gradfit.losses.newton_step import newton_step
from gradfit.losses.passes import Columns, residuals, row_sums, total
from gradfit.losses.piecewise.groups import counted
from gradfit.losses.piecewise.target_quantile import constant_loss
from gradfit.losses.regression import Point, Regression

_MOST_STEPS = 25


class _Rounded(NamedTuple):
    """A point of the true cost, and the rounded cost with its derivatives."""

    point: Point
    band: float
    n_near: int
    cost: float
    gradient: Floats
    hessian: Floats


def newton_steps(
    regression: Regression, beta: Floats, n_kept: int, record: Callable[[Point], None]
) -> tuple[Floats, float]:
    """A point near the optimum, and a band around it that should hold all that change side."""
    above, below = regression.loss.steepest
    tail = min(above, below) / (above + below)
    # A band that holds more rows than lie beyond the quantile would bias the fit.
    n_wanted = min(n_kept, max(tail * regression.rows.moments.n_rows / 12, 20))
    band = regression.spread(beta, max(0.3 * tail, 0.003))
    here = _rounded(regression, "sample", beta, band)
    record(here.point)
    # A direction in which few rows are near, such as a rare level's, is given this curvature.
    floor = 0.5 * float(here.hessian.trace()) / max(len(here.hessian), 1) + 1e-300
    tied = False
    for _ in range(_MOST_STEPS):
        values, vectors = np.linalg.eigh(here.hessian)
        hessian, beta = vectors * np.maximum(values, floor) @ vectors.T, here.point.beta
        step = newton_step(regression, beta, here.gradient, hessian)
        length = float(np.linalg.norm(regression.factor.root @ step))
        if length > 10 * here.band:
            step, length = step * (10 * here.band / length), 10 * here.band
        wanted = n_wanted / max(here.n_near, 1)
        if length < here.band / 2 and (wanted > 1 / 12 or tied):
            return beta + step, here.band * (1 if tied else min(wanted * n_kept / n_wanted, 2))
        # The band narrows towards the rows wanted, but stays wider than the fit's likely error.
        band = max(here.band * min(max(4 * wanted, 1 / 5), 2), min(here.band, length / 2))
        band = here.band if tied else band
        # What the rounding adds to the cost grows as the square of the band.
        most = here.cost + (here.cost - here.point.cost) * max((band / here.band) ** 2 - 1, 0)
        for _ in range(4):
            trial = _rounded(regression, "newton", beta + step, band)
            if trial.cost <= most * (1 + 1e-13):
                break
            step, floor = step / 3, 2 * floor
        else:
            break
        # If rows do not thin out as the band narrows, they are tied, and it narrows no more.
        if band < here.band / 3:
            tied = trial.n_near * here.band > 2 * here.n_near * band
        here = trial
        record(here.point)
    return here.point.beta, here.band


def points_at(regression: Regression, kind: str, *betas: Floats) -> list[Point]:
    """One pass for them all."""
    centred = regression.standardization.centred(np.array(betas).T).T
    sums = regression.summed(partial(_sums_at, regression.columns, regression.loss, centred))
    return [point_of(regression, kind, *each) for each in zip(betas, *sums, strict=True)]


def _sums_at(columns: Columns, loss: Loss, centred: Floats, block: Block) -> Any:
    """For each row of `centred`: the loss, the weight below the fit, and the scores."""
    (above, below), sums = loss.steepest, None
    rounding = 4 * np.array([columns.rounding(each) for each in centred])[:, None]
    for rows, X in columns.pieces(block):
        values = to_host(X @ asarray_like(centred[:, 1:].T, rows.y)).T
        found = (to_host(rows.y) - centred[:, :1]) - values
        weights = np.ones(len(rows)) if rows.weights is None else to_host(rows.weights)
        slopes = (above - (above + below) * (found < 0)) * weights
        products = to_host(dot(asarray_like(slopes, rows.y), X))
        scores = np.column_stack([slopes.sum(axis=1), products])
        sums = combine(sums, (np.vecdot(found, slopes), (found < -rounding) @ weights, scores))
    return sums


def point_of(
    regression: Regression, kind: str, beta: Floats, loss: float, below: float, scores: Floats
) -> Point:
    """From the rows' sums of the loss, of the weight below the fit, and of their scores."""
    penalty, moments = regression.penalty, regression.rows.moments
    weight, n_rows = moments.weight, moments.n_rows
    gradient = penalty.ridge * beta - regression.standardization.gradient(scores / weight)
    mean_loss, share_below = float(loss) / weight, float(below) / weight
    constant = partial(constant_loss, regression)
    found = ResidualSummary(mean_loss, 1.0, n_rows, n_rows, share_below, constant)
    return Point(kind, beta, found.mean_loss + penalty.total(beta), gradient, found)


def _rounded(regression: Regression, kind: str, beta: Floats, band: float) -> _Rounded:
    centred = regression.standardization.centred(beta)
    settings = regression.columns, regression.loss.steepest, centred, band
    loss, below, scores, n_near, moments = regression.summed(partial(_block_sums, *settings))
    point = point_of(regression, kind, beta, loss, below, scores)
    # The rounded slope is linear within the band, and the moments are of its excess there.
    products, width = regression.hessian(moments), sum(regression.loss.steepest)
    cost = point.cost + products[-1, -1] * band / width
    gradient = point.gradient - products[-1, :-1] @ regression.factor.root
    return _Rounded(point, band, n_near, cost, gradient, products[:-1, :-1] * (width / 2 / band))


def _block_sums(
    columns: Columns, slopes: tuple[float, float], centred: Floats, band: float, block: Block
) -> Any:
    """The loss, the weight below the fit, the scores, and the count and moments of near rows."""
    (above, below), near = slopes, list[Block]()
    sums: Any = None
    rounding = 4 * columns.rounding(centred)
    for rows, X in columns.pieces(block):
        found = to_host(residuals(rows, X, centred))
        slope = above - (above + below) * (found < 0)
        loss, under = total(found * slope, rows), total(found < -rounding, rows)
        sums = combine(sums, (loss, under, row_sums(slope, rows, X)))
        if band and len(at := counted(np.abs(found) <= band, rows)):
            rounded = (above - below) / 2 + found[at] * ((above + below) / 2 / band)
            taken = rows.take(at)
            near.append(Block(taken.X, asarray_like(rounded - slope[at], rows.y), taken.weights))
    return *sums, sum(map(len, near)), columns.moments(Block.join(near)) if near else None
