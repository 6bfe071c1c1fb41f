"""From a start to the proved optimum: first guess, Newton steps, then rounds of exact solving."""

import math
from functools import partial

import numpy as np

from gradfit import progress
from gradfit.backends.arrays import Floats
from gradfit.losses.piecewise.density import density_hessian
from gradfit.losses.piecewise.groups import Grouping, Groups
from gradfit.losses.piecewise.interior_point import Vertex
from gradfit.losses.piecewise.program import optimum_of
from gradfit.losses.piecewise.rounded import newton_steps, point_of, points_at
from gradfit.losses.regression import Point, Regression, Solution
from gradfit.messages import Message

_MOST_ROUNDS = 30
_LEAST_KEPT = 1000
_MOST_GROUP_CELLS = 1 << 23


class PiecewiseDescent:
    """A `warm` start is near the optimum, and the first steps from it are not recorded."""

    def __init__(self, regression: Regression, beta: Floats, warm: bool) -> None:
        self._regression, self._start, self._cold = regression, beta, not warm
        n_rows, rank = regression.rows.moments.n_rows, regression.factor.rank
        # The number of rows that the last Newton step can put on the wrong side grows like this.
        self._n_kept = int(max(_LEAST_KEPT, 10 * rank, 0.8 * math.sqrt(n_rows * rank)))
        self._points: list[Point] = []
        self.scale_slope = math.nan
        """At the optimum, the cost's derivative in σ."""

    def solve(self) -> Solution:
        regression, beta = self._regression, self._start
        if self._cold:
            self._record(*points_at(regression, "start", beta))
        if regression.rows.moments.n_rows > 4 * self._n_kept:
            latest = self._first_guess() if self._cold else beta
            beta, band = newton_steps(regression, latest, self._n_kept, self._record)
        else:
            latest = beta = self._median() if self._cold else beta
            band = math.inf
        proved = self._finish(beta, band, latest)
        beta = self._points[-1].beta
        # Without a proof, the length of the last step is all that is known of the gap.
        before = self._points[-2].beta if len(self._points) > 1 else self._start
        lengths = regression.standardization.gap(np.array([beta - before, 1e-7 * beta]))
        gap = 0.0 if proved else max(*lengths, 1e-7)
        stiffness = sum(regression.loss.steepest) / (4 * regression.spread(beta, 0.5))
        hessian = partial(density_hessian, regression, beta)
        return Solution(self._points, gap, stiffness, hessian, stalled=not proved)

    def _median(self) -> Floats:
        beta = np.zeros(len(self._start))
        beta[0] = np.median(self._regression.sample.y) * self._regression.standardization.intercept
        return beta

    def _first_guess(self) -> Floats:
        """The sample's fit or, if it has too few rows for that, the least-squares fit."""
        regression, centre, sample = self._regression, self._median(), self._regression.sample
        if len(sample) < 4 * regression.factor.rank:
            return regression.least_squares_fit(self._start)
        groups, _ = Grouping.of(regression, [centre, centre], math.inf, len(sample)).gathered(
            sample
        )
        assert groups
        # A trace of ridge holds the terms that the sample lacks.
        return optimum_of(regression, groups, centre, 1e-6 / regression.spread(centre, 0.5))[0][-1]

    def _finish(self, anchor: Floats, band: float, latest: Floats) -> bool:
        """Whether the last point is proved to be the optimum."""
        regression, rows = self._regression, self._regression.rows
        trials, capacity = [latest], 4 * self._n_kept + 1
        most = max(capacity, _MOST_GROUP_CELLS * rows.moments.n_rows // max(rows.n_cells, 1))
        for number in range(_MOST_ROUNDS):
            grouping = Grouping.of(regression, [anchor, *trials], band, capacity, number)
            near, far = regression.summed(grouping.gathered)
            groups = grouping.with_far(near and near.merged(), far)
            (*before, trial), vertex = optimum_of(regression, groups, anchor)
            if math.isinf(band) and self._cold and not number and before:
                self._record(*points_at(regression, "interior", *before))
            if np.abs(anchor).sum() > 100 * (np.abs(trial).sum() + regression.columns.y_size):
                anchor, trials = trial, [trial]  # Residuals from so far away had too few digits.
                continue
            n_far = self._n_misplaced(grouping, groups, far, trial, vertex) if vertex else math.inf
            if n_far is None:
                return True
            self._record(*points_at(regression, "interior", trial))
            capacity = min(2 * capacity, most)
            if n_far <= self._n_kept:
                trials.append(trial)
            elif math.isfinite(band):
                share = 1 - far[:, 0].sum() / rows.moments.weight + 0.005 * 2**number
                band = max(2 * band, regression.spread(anchor, share)) if share < 1 else math.inf
            elif number < 2:
                anchor, trials = trial, [trial]
            else:
                break
        return False

    def _n_misplaced(
        self, grouping: Grouping, groups: Groups, far: Floats, beta: Floats, vertex: Vertex
    ) -> int | None:
        """How many far rows changed side. If no row did, it records the optimum and gives None."""
        regression, columns = self._regression, self._regression.columns
        n_near_groups = len(groups.keys) - np.count_nonzero(far[:, 0])
        sides = np.r_[vertex.sides[:n_near_groups], np.int8(1), np.int8(-1)]
        sides[-2:][far[:, 0] > 0] = vertex.sides[n_near_groups:]
        known = groups.keys[:n_near_groups], groups.dropped_bits, sides
        check = partial(grouping.misplaced, *known, regression.standardization.centred(beta))
        n_near, n_far, *sizes, below = regression.summed(check)
        if n_near + n_far:
            return int(n_far)
        # Its gradient is the subgradient that proves it optimal.
        scores, loss = vertex.slopes @ groups.rows, float(np.dot(regression.loss.steepest, sizes))
        scores[1:] -= scores[0] * (columns.origin - columns.shift)
        self._points.append(point_of(regression, "interior", beta, loss, below, scores))
        scale_slopes = regression.loss.scale_slope(vertex.slopes)
        self.scale_slope = float(np.average(scale_slopes, weights=groups.weights))
        return None

    def _record(self, *points: Point) -> None:
        """A point joins the history only if it lowers the cost."""
        progress.report(Message("Descending"), len(self._points), None)
        for point in points:
            if not self._points or point.cost < self._points[-1].cost:
                self._points.append(point)
