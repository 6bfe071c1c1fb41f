"""One reading of the data, with its penalty: what any number of descents can run on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gradfit.cached import cached_property
from gradfit.design.design import Design
from gradfit.design.training import Training
from gradfit.fitting.route import is_wide_for_a_loss
from gradfit.inference.least_squares import AbsorbedParameters
from gradfit.losses import LOSSES
from gradfit.losses.regression import Regression, Solution
from gradfit.losses.solving import solve
from gradfit.moments.moments import FullMoments, Moments
from gradfit.moments.rows import Rows
from gradfit.moments.scan import Scan
from gradfit.moments.spool import RowStore
from gradfit.moments.triangle import Triangle
from gradfit.objectives.normal_equations import NormalEquations
from gradfit.objectives.penalty import Penalty
from gradfit.objectives.standardization import Standardization
from gradfit.options import Options
from gradfit.results.penalty_path import PenaltyPath
from gradfit.solvers.stochastic import EarlierBatches

if TYPE_CHECKING:
    from gradfit.effects.absorption import Absorption


class Validation(NamedTuple):
    rmse: float
    original_rmse: float | None
    """For a log target, in the units before the logarithm."""
    path: PenaltyPath | None
    loss: float | None = None
    """The mean held-out loss, if that is not the squared one."""
    n_stalled: int = 0
    """How many of its descents gave up short of their optimum."""


@dataclass(frozen=True)
class Problem:
    training: Training
    scan: Scan
    options: Options
    l1: float = 0.0
    l2: float = 0.0
    store: RowStore | None = None
    """Without one, the rows are read from their source in every pass."""
    validation: Validation | None = None
    earlier: EarlierBatches | None = None
    triangle: Triangle | None = None
    """Batch by batch, it stands in for the rows, of which `scan` can read only the last batch."""
    reopen: Callable[[], Training | None] | None = None
    all_digits: bool = True
    absorption: "Absorption | None" = None
    """If there is one, the rows and the moments are those less the absorbed effects."""
    whole: "Problem | None" = None
    """The problem that was given, if this one stands for it with a large category absorbed."""

    @property
    def design(self) -> Design:
        return self.training.design

    @property
    def moments(self) -> Moments:
        return self.scan.moments

    @property
    def rows(self) -> Rows:
        return self.scan.rows

    @property
    def on_moments(self) -> bool:
        return isinstance(self.moments, FullMoments)

    @property
    def n_absorbed(self) -> AbsorbedParameters:
        return self.absorption.n_absorbed if self.absorption else AbsorbedParameters()

    @cached_property
    def standardization(self) -> Standardization:
        return Standardization.of(self.moments, self.design.intercept)

    @cached_property
    def penalty(self) -> Penalty:
        return self.penalty_at(self.l1, self.l2)

    def penalty_at(self, l1: float, l2: float) -> Penalty:
        standardize, positive = self.options.standardize_penalty, self.options.positive
        return Penalty.of(self.standardization, l1, l2, standardize, positive)

    @cached_property
    def equations(self) -> NormalEquations:
        """If the first pass did not take the full moments, this does."""
        moments = self.moments
        return NormalEquations(
            self.standardization,
            moments if isinstance(moments, FullMoments) else self.many_passes.full_moments(),
            self.penalty,
            self.triangle or self.rows,
            min(self.options.tol or 1.0, 1e-10),
            self.design.powers is not None,
            self.all_digits and not self.triangle,
            rounded_rows=bool(self.triangle),
            noise=self.absorption.noise if self.absorption else 0.0,
        )

    @cached_property
    def many_passes(self) -> Rows:
        """The rows, made cheap to read again and again."""
        return self.store.for_many_passes(self.rows) if self.store else self.rows

    @cached_property
    def regression(self) -> Regression:
        """What a loss other than the squared one descends on."""
        loss, sample = LOSSES[self.options.loss](self.options), self.scan.sample.rows
        standardization, plain = self.standardization, None
        if not is_wide_for_a_loss(
            self.training, self.options, self.moments.n_rows, standardization
        ):
            plain = replace(self.equations, penalty=Penalty.of(standardization, 0, 0, True, False))
        return Regression(loss, self.many_passes, sample, standardization, self.penalty, plain)

    @cached_property
    def solution(self) -> Solution:
        """That loss's optimum, from which every named method's gap is measured."""
        return solve(self.regression, np.zeros(len(self.penalty.lasso)), 1e-10)

    def fold(self, number: int) -> "Problem":
        """The same problem on the training rows of one split."""
        assert self.scan.folds
        rows = self.rows if self.on_moments and self.options.loss == "squared" else self.many_passes
        rows = self.scan.folds.training_rows(rows, number)
        scan = replace(self.scan, moments=rows.moments, rows=rows, folds=None)
        return replace(self, scan=scan, store=None, all_digits=False)
