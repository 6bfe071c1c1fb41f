"""What a descent of a loss is given, and what it finds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.backends.blocks import Block
from gradfit.cached import cached_property
from gradfit.losses.interface import Loss, ResidualSummary
from gradfit.losses.passes import Columns, in_pieces, residuals
from gradfit.messages import Message
from gradfit.moments.moments import FullMoments
from gradfit.moments.rows import Rows
from gradfit.objectives.factor import Factor
from gradfit.objectives.normal_equations import NormalEquations
from gradfit.objectives.penalty import Penalty
from gradfit.objectives.standardization import Standardization


@dataclass(frozen=True)
class Regression:
    loss: Loss
    rows: Rows
    """Some may have a weight of zero, as those that a fold holds out do."""
    sample: Block
    """A uniform sample of them, on the host. It only guides the first steps."""
    standardization: Standardization
    penalty: Penalty
    equations: NormalEquations | None
    """Those of least squares without a penalty, unless the data is too wide for them."""

    @property
    def wide(self) -> bool:
        return self.equations is None

    @property
    def least_squares(self) -> NormalEquations:
        assert self.equations
        return self.equations

    @cached_property
    def factor(self) -> Factor:
        """It whitens the columns, and keeps steps out of redundant directions."""
        return self.least_squares.factor(self.standardization.nonconstant)

    @cached_property
    def columns(self) -> Columns:
        factor = None if self.wide else self.factor
        return Columns.of(self.rows, self.standardization, factor, self.sample.y)

    @cached_property
    def penalised(self) -> bool:
        return not self.penalty.smooth or bool(self.penalty.ridge.any())

    @cached_property
    def y_unit(self) -> float:
        """That of the gap. Outliers inflate the target's deviation, until any fit seems near."""
        sizes, deviation = (
            np.abs(self.sample.y - np.median(self.sample.y)),
            self.standardization.y_unit,
        )
        return min(deviation, 3 * float(np.median(sizes[sizes > 0]))) if sizes.any() else deviation

    def rounding(self, beta: Floats) -> float:
        """A residual below this may be rounding error."""
        return self.columns.rounding(self.standardization.centred(beta))

    def vanished(self, beta: Floats, scale: float) -> bool:
        """Whether σ is zero, as far as rounding can tell."""
        return scale <= 100 * self.rounding(beta)

    def summed(self, function: Callable[[Block], Any]) -> Any:
        """One pass. `function` is given so few rows at a time that it may copy them."""
        return self.rows.blocks.reduce(partial(in_pieces, function))

    def least_squares_fit(self, beta: Floats) -> Floats:
        """Newton's step on the squared loss, brought within any constraint."""
        fit = beta - self.factor.solve(self.least_squares.gram.gradient(beta))
        return self.penalty.shrink(fit, 0.0)

    def spread(self, beta: Floats, share: float) -> float:
        """The distance from the fit within which lies this share of the sample's untied rows."""
        centred = self.standardization.centred(beta)
        found = [residuals(*each, centred) for each in self.columns.pieces(self.sample)]
        sizes = np.abs(np.concatenate(found))
        sizes = sizes[sizes > self.columns.rounding(centred)]
        return float(np.quantile(sizes, share)) if len(sizes) else self.standardization.y_unit

    def hessian(self, moments: FullMoments | None) -> Floats:
        """From `Columns.moments`, the mean product of [the whitened columns, the block's y]."""
        origin, basis, at_origin = self._whitening
        if moments is None:
            return np.zeros((len(at_origin), len(at_origin)))
        level = ((moments.shift - origin) + moments.offset) @ basis + at_origin
        products: Floats = basis.T @ moments.cross @ basis + moments.weight * np.outer(level, level)
        return products / self.rows.moments.weight

    @cached_property
    def _whitening(self) -> tuple[Floats | float, Floats, Floats]:
        """For a row v of those moments, [whitened columns, y] = (v − origin)·basis + at_origin."""
        standardization, rank = self.standardization, self.factor.rank
        lines, raw = standardization.centred(self.factor.whitener), self.columns.whitener is None
        basis = np.zeros((len(lines) if raw else rank + 1, rank + 1))
        basis[1:, :-1], basis[0, -1] = lines[1:] if raw else np.eye(rank), 1.0
        return standardization.origin if raw else 0.0, basis, np.append(lines[0], 0)


class Point(NamedTuple):
    kind: str
    """That of the step which led here."""
    beta: Floats
    cost: float
    gradient: Floats
    """Of the cost without its l1 term."""
    residuals: ResidualSummary


class Solution(NamedTuple):
    points: list[Point]
    """From the start to the optimum."""
    gap: float
    """That of the last point."""
    stiffness: float
    """Roughly the loss's curvature there, as a multiple of the squared loss's."""
    hessian: Callable[[], Floats | Message] | None = None
    """Finds the expected Hessian on the whitened columns, or says why it has no estimate."""
    least_cost: float | None = None
    """No cost is below this, as duality proves."""
    stalled: bool = False
    """Whether the descent gave up, further from the optimum than rounding explains."""

    def duality_gap(self, cost: float) -> float | None:
        """A proven bound on how far this cost is above the lowest."""
        return None if self.least_cost is None else max(cost - self.least_cost, EPSILON * cost)

    @property
    def residuals(self) -> ResidualSummary:
        return self.points[-1].residuals

    @property
    def beta(self) -> Floats:
        return self.points[-1].beta
