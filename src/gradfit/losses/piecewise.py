"""The exact descent of a loss that is linear on each side of zero.

It fits a sample, and takes Newton steps on all rows with the loss's corner rounded off, ever less.
Then it folds the rows far from the fit into two, as Portnoy and Koenker do, solves what is left
exactly, and checks the side of every row. If any has changed, it folds fewer and solves again.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gradfit import progress
from gradfit.backends.arrays import Floats, asarray_like, stack_rows, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.parts import combine
from gradfit.backends.regressors import densified, like_rows, scale_rows
from gradfit.losses.density import density_hessian
from gradfit.losses.groups import Grouping, Groups, counted
from gradfit.losses.interface import Residuals
from gradfit.losses.interior_point import Program, Vertex, minimise
from gradfit.losses.newton_step import newton_step
from gradfit.losses.passes import Columns, residuals, row_sums, total
from gradfit.losses.regression import Point, Regression, Solution
from gradfit.losses.target_quantile import constant_loss
from gradfit.messages import Message

_MOST_NEWTON_STEPS, _MOST_ROUNDS = 40, 30
_MOST_GROUP_CELLS = 1 << 23
_MOST_DENSIFIED_CELLS = 1 << 20


class _Smoothed(NamedTuple):
    """What one pass finds at a point, with the corner rounded off within `band` of zero."""

    point: Point
    band: float
    n_near: int
    gradient: Floats
    hessian: Floats
    cost: float
    """Rounded off, as are the gradient and the Hessian."""


class PiecewiseDescent:
    """A `warm` start is near the optimum, and the first steps from it are not recorded."""

    def __init__(self, regression: Regression, beta: Floats, warm: bool) -> None:
        self._regression, self._start, self._cold = regression, beta, not warm
        self._standardization = standardization = regression.standardization
        self._above, self._below = regression.loss.steepest
        origin = standardization.origin[1:]
        # A column that is mostly zeros is not moved, so that sparse rows stay sparse.
        moved = (np.abs(origin) > standardization.scale[1:]) | (not regression.rows.sparse)
        self._shift = origin * moved
        n_rows, rank = regression.rows.moments.n_rows, regression.factor.rank
        self._n_kept = int(max(1000, 10 * rank, 0.8 * math.sqrt(n_rows * rank)))
        self._points: list[Point] = []
        self.scale_slope = math.nan
        """At the optimum, the cost's derivative in σ."""

    def solve(self) -> Solution:
        regression, beta = self._regression, self._start
        if self._cold:
            self._points.append(self._at("start", beta).point)
        if regression.rows.moments.n_rows > 4 * self._n_kept:
            latest = self._first_guess() if self._cold else beta
            beta, band = self._newton_steps(latest)
        else:
            latest = beta = self._median() if self._cold else beta
            band = math.inf
        proved = self._finish(beta, band, latest)
        beta = self._points[-1].beta
        # Without a proof, the length of the last step is all that is known of the gap.
        before = self._points[-2].beta if len(self._points) > 1 else self._start
        lengths = self._standardization.gap(np.array([beta - before, 1e-7 * beta]))
        gap = 0.0 if proved else max(*lengths, 1e-7)
        stiffness = (self._above + self._below) / (4 * self._spread(beta, 0.5))
        return Solution(self._points, gap, stiffness, partial(density_hessian, regression, beta))

    def _median(self) -> Floats:
        beta = np.zeros(len(self._start))
        beta[0] = np.median(self._regression.sample.y) * self._standardization.intercept
        return beta

    def _spread(self, beta: Floats, share: float) -> float:
        """The distance from the fit within which lies this share of the sample's untied rows."""
        columns, centred = self._regression.columns, self._standardization.centred(beta)
        found = [residuals(*each, centred) for each in columns.slabs(self._regression.sample)]
        sizes = np.abs(np.concatenate(found))
        sizes = sizes[sizes > columns.rounding(centred)]
        return float(np.quantile(sizes, share)) if len(sizes) else self._standardization.y_unit

    def _first_guess(self) -> Floats:
        """The sample's fit or, if it has too few rows for that, the least-squares fit."""
        regression, centre = self._regression, self._median()
        if len(regression.sample) < 4 * regression.factor.rank:
            return regression.least_squares_fit(self._start)
        grouping = self._grouping(centre, math.inf, [], centre, len(regression.sample), 0)
        groups, _ = grouping.gathered(regression.sample)
        assert groups
        # A trace of ridge holds the terms that the sample lacks.
        ridge = 1e-6 / self._spread(centre, 0.5)
        return self._solved(groups, centre, ridge)[0][-1]

    def _newton_steps(self, beta: Floats) -> tuple[Floats, float]:
        """A point near the optimum, and a band around it that should hold all that change side."""
        regression = self._regression
        tail = min(self._above, self._below) / (self._above + self._below)
        # A band that holds more rows than lie beyond the quantile would bias the fit.
        n_wanted = min(self._n_kept, max(tail * regression.rows.moments.n_rows / 12, 20))
        here = self._recorded(self._at("sample", beta, self._spread(beta, max(0.3 * tail, 0.003))))
        # A direction in which few rows are near, such as a rare level's, is given this curvature.
        floor = 0.5 * float(here.hessian.trace()) / max(len(here.hessian), 1) + 1e-300
        tied = False
        for _ in range(_MOST_NEWTON_STEPS):
            values, vectors = np.linalg.eigh(here.hessian)
            hessian, beta = vectors * np.maximum(values, floor) @ vectors.T, here.point.beta
            step = newton_step(regression, beta, here.gradient, hessian)
            length = float(np.linalg.norm(regression.factor.root @ step))
            if length > 10 * here.band:
                step, length = step * (10 * here.band / length), 10 * here.band
            wanted = n_wanted / max(here.n_near, 1)
            if length < here.band / 2 and (wanted > 1 / 12 or tied):
                wanted *= self._n_kept / n_wanted
                return beta + step, here.band * (min(wanted, 2) if wanted > 1 / 12 else 1)
            band = max(here.band * min(max(4 * wanted, 1 / 5), 2), min(here.band, length / 2))
            band = here.band if tied else band
            # What the rounding adds to the cost grows as the square of the band.
            most = here.cost + (here.cost - here.point.cost) * max((band / here.band) ** 2 - 1, 0)
            for _ in range(4):
                trial = self._at("newton", beta + step, band)
                if trial.cost <= most * (1 + 1e-13):
                    break
                step, floor = step / 3, 2 * floor
            else:
                break
            # If rows do not thin out as the band narrows, they are tied, and it narrows no more.
            if band < here.band / 3:
                tied = trial.n_near * here.band > 2 * here.n_near * band
            here = self._recorded(trial)
        return here.point.beta, here.band

    def _finish(self, anchor: Floats, band: float, latest: Floats) -> bool:
        """Whether the last point is proved to be the optimum."""
        regression, standardization = self._regression, self._standardization
        rows, trials, capacity = regression.rows, list[Floats](), 4 * self._n_kept + 1
        most = max(capacity, _MOST_GROUP_CELLS * rows.moments.n_rows // max(rows.n_cells, 1))
        for number in range(_MOST_ROUNDS):
            grouping = self._grouping(anchor, band, trials, latest, capacity, number)
            near, far = rows.blocks.reduce(grouping.gathered)
            near = near and near.merged()
            groups = self._with_far(near, far)
            path, vertex = self._solved(groups, anchor)
            if math.isinf(band) and self._cold and not number:
                for beta in path[:-1]:
                    self._recorded(self._at("interior", beta))
            trial, n_far = path[-1], 0
            if self._size(anchor) > 100 * self._size(trial):
                anchor = latest = trial  # Residuals from so far away had too few digits.
                continue
            if vertex:
                n_groups = len(near.keys) if near else 0
                sides = np.r_[vertex.sides[:n_groups], np.int8(1), np.int8(-1)]
                sides[-2:][far[:, 0] > 0] = vertex.sides[n_groups : len(groups.keys)]
                known = groups.keys[:n_groups], groups.dropped_bits, sides
                check = partial(grouping.misplaced, *known, standardization.centred(trial))
                n_near, n_far, above, below, under = rows.blocks.reduce(check)
                if not n_near + n_far:
                    self._add_optimum(
                        trial, self._above * above + self._below * below, under, vertex, groups
                    )
                    return True
            self._recorded(self._at("interior", trial))
            capacity = min(2 * capacity, most)
            if not vertex and math.isinf(band):
                if number >= 2:
                    break
                anchor = latest = trial
            elif vertex and n_far <= self._n_kept:
                trials.append(latest := trial)
            else:
                share = 1 - far[:, 0].sum() / rows.moments.weight + 0.005 * 2**number
                band = max(2 * band, self._spread(anchor, share)) if share < 1 else math.inf
        return False

    def _size(self, beta: Floats) -> float:
        return float(np.abs(beta).sum()) + self._regression.columns.y_size

    def _grouping(
        self,
        anchor: Floats,
        band: float,
        trials: list[Floats],
        latest: Floats,
        capacity: int,
        seed: int,
    ) -> Grouping:
        centred, scale = self._standardization.centred, self._standardization.scale[1:]
        return Grouping(
            self._regression.columns,
            self._shift,
            centred(anchor),
            band,
            tuple(map(centred, trials)),
            centred(latest),
            capacity,
            np.random.default_rng(seed).uniform(1, 2, len(scale)) / scale,
            self._reach(),
        )

    def _reach(self) -> Floats | None:
        """The fit is less sure at a rare level, so its rows are kept from further away."""
        standardization, moments = self._standardization, self._regression.rows.moments
        origin, scale = standardization.origin[1:], standardization.scale[1:]
        low, high = moments.low[1:], moments.high[1:]
        rare = (standardization.mean[1:] - low < scale / 10) & (high > low)
        slopes = 3 * rare / scale / math.sqrt(len(scale))
        return np.r_[(origin - low) @ slopes, slopes] if rare.any() else None

    def _with_far(self, near: Groups | None, far: Floats) -> Groups:
        far = far[far[:, 0] > 0]
        rows = far[:, :-1] + far[:, :1] * np.r_[0.0, self._regression.columns.origin - self._shift]
        rows = like_rows(rows, near.rows) if near else rows
        folded = Groups(np.zeros(len(far), np.uint64), rows, far[:, -1], far[:, 0], 1 << 62)
        return folded if near is None else near.joined(folded)

    def _add_optimum(
        self, beta: Floats, loss: float, below: float, vertex: Vertex, groups: Groups
    ) -> None:
        """Its gradient is the subgradient that proves it optimal."""
        regression, moments = self._regression, self._regression.rows.moments
        slopes = (
            vertex.slopes[: len(groups.keys)] / groups.weights * (moments.weight / moments.n_rows)
        )
        scores = slopes @ groups.rows
        scores[1:] -= scores[0] * (regression.columns.origin - self._shift)
        self._points.append(self._point("interior", beta, loss, below, scores))
        self.scale_slope = (
            float(regression.loss.scale_slope(slopes) @ groups.weights) / moments.weight
        )

    def _point(self, kind: str, beta: Floats, loss: float, below: float, scores: Floats) -> Point:
        """From sums over the rows."""
        regression, penalty = self._regression, self._regression.penalty
        weight, n_rows = regression.rows.moments.weight, regression.rows.moments.n_rows
        gradient = penalty.ridge * beta - self._standardization.gradient(scores / weight)
        constant = partial(constant_loss, regression)
        found = Residuals(loss / weight, 1.0, n_rows, n_rows, below / weight, constant)
        return Point(kind, beta, found.mean_loss + penalty.total(beta), gradient, found)

    def _solved(
        self, groups: Groups, centre: Floats, more_ridge: float = 0.0
    ) -> tuple[list[Floats], Vertex | None]:
        """Each `beta` on the way to the optimum of groups whose residuals are those at `centre`."""
        regression, standardization = self._regression, self._standardization
        penalty, moving, moments = (
            regression.penalty,
            standardization.nonconstant,
            regression.rows.moments,
        )
        basis = (
            np.eye(len(moving))[:, moving] if regression.penalised else regression.factor.whitener
        )
        lines = standardization.centred(basis)
        lines[0] += (self._shift - regression.columns.origin) @ lines[1:]
        weights = groups.weights * (moments.n_rows / moments.weight)
        weight, matrix = weights.sum(), scale_rows(groups.rows.copy(), 1 / groups.weights)

        # An l1 term is a row whose target is zero. A slope of the loss's whole range, against a
        # negative coefficient, outweighs any gradient of a standardised column.
        cornered = np.flatnonzero(moving[1:] & (not penalty.smooth)) + 1
        lasso, steepest = penalty.lasso[cornered], 2 * (self._above + self._below)
        lasso = weight * np.minimum(lasso, steepest)
        corners = np.zeros((len(cornered), len(moving)))
        corners[np.arange(len(cornered)), cornered] = standardization.scale[cornered]
        matrix = stack_rows([matrix, like_rows(corners, matrix)])
        whole = (
            regression.columns.whitener is not None
            or math.prod(matrix.shape) <= _MOST_DENSIFIED_CELLS
        )
        whole = whole or isinstance(matrix, np.ndarray)
        program = Program(
            (lines.T @ densified(matrix).T).T if whole else matrix,
            None if whole else lines,
            np.r_[groups.residuals / groups.weights, -centre[cornered]],
            np.r_[self._above * weights, lasso + penalty.positive * weight * steepest],
            np.r_[self._below * weights, lasso],
            weight * (penalty.ridge @ basis + more_ridge),
            weight * (penalty.ridge * centre) @ basis,
            regression.columns.rounding(standardization.centred(centre)),
        )
        points, vertex = minimise(program)
        path = [centre + basis @ z for z in [*points, *([vertex.z] if vertex else [])]] or [centre]
        if vertex:
            zero = vertex.sides[len(weights) :] == 0
            zero |= np.abs(path[-1][cornered]) <= program.rounding
            path[-1][cornered[zero]] = 0.0
            path[-1][np.abs(path[-1]) <= program.rounding / 100] = 0.0
        return [penalty.shrink(beta, 0.0) for beta in path], vertex

    def _recorded(self, found: _Smoothed) -> _Smoothed:
        """A point joins the history only if it lowers the cost."""
        progress.report(Message("Descending"), len(self._points), None)
        if not self._points or found.point.cost < self._points[-1].cost:
            self._points.append(found.point)
        return found

    def _at(self, kind: str, beta: Floats, band: float = 0.0) -> _Smoothed:
        regression, standardization = self._regression, self._standardization
        centred = standardization.centred(beta)
        slopes = self._above, self._below
        sums = regression.rows.blocks.reduce(
            partial(_block_sums, regression.columns, slopes, centred, band)
        )
        loss, below, scores, n_near, moments = sums
        point = self._point(kind, beta, loss, below, scores)
        gradient = point.gradient
        if not band:
            return _Smoothed(point, band, 0, gradient, np.empty((0, 0)), point.cost)
        # The rounded slope is linear within the band, and the moments are of its excess there.
        products, width = regression.hessian(moments), sum(slopes)
        smoothed = gradient - products[-1, :-1] @ regression.factor.root
        cost = point.cost + products[-1, -1] * band / width
        hessian = products[:-1, :-1] * (width / 2 / band)
        return _Smoothed(point, band, n_near, smoothed, hessian, cost)


def _block_sums(
    columns: Columns, slopes: tuple[float, float], centred: Floats, band: float, block: Block
) -> Any:
    """The loss, the weight below the fit, the scores, and the count and moments of near rows."""
    (above, below), sums, near = slopes, None, list[Block]()
    rounding = 4 * columns.rounding(centred)
    for rows, X in columns.slabs(block):
        found = to_host(residuals(rows, X, centred))
        slope = above - (above + below) * (found < 0)
        loss, under = total(found * slope, rows), total(found < -rounding, rows)
        sums = combine(sums, (loss, under, row_sums(slope, rows, X)))
        if band and len(at := counted(np.abs(found) <= band, rows)):
            rounded = (above - below) / 2 + found[at] * ((above + below) / 2 / band)
            taken = rows.take(at)
            near.append(Block(taken.X, asarray_like(rounded - slope[at], rows.y), taken.weights))
    if sums is None:
        return None
    return *sums, sum(map(len, near)), columns.moments(Block.join(near)) if near else None
