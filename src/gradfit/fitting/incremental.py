"""Fit batch by batch, so that the last batch ends at the answer of one fit to all."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gradfit.backends.blocks import Block
from gradfit.design.screening import TooFewRowsError
from gradfit.design.training_input import open_training
from gradfit.errors import DataError, DataWarning, warn
from gradfit.fitting import solve, warn_of_losses
from gradfit.fitting.problem import Problem
from gradfit.fitting.route import MOST_MOMENT_TERMS
from gradfit.messages import Message
from gradfit.model import Model
from gradfit.moments.moments import FullMoments, full_moments
from gradfit.moments.scan import scan
from gradfit.moments.spool import RowStore
from gradfit.moments.triangle import Triangle
from gradfit.options import STOCHASTIC, Options
from gradfit.solvers.stochastic import EarlierBatches

_MOST_KEPT_CELLS = 1 << 22


@dataclass(frozen=True)
class PartialFitState:
    """A model, and what must be remembered of its rows to go on from it."""

    model: Model
    moments: FullMoments | None
    triangle: Triangle | None = None
    """None if the moments have lost nothing."""
    rows: Block | None = None
    """In place of moments, where a fit on wide data took none. They are never pickled."""
    n_batches: int = 1

    @classmethod
    def after_fit(cls, problem: Problem, model: Model) -> "PartialFitState":
        moments, rows = problem.moments, problem.rows
        if needs_all_rows(problem.options) or problem.scan.weight_unit != 1:
            return cls(model, None)
        if isinstance(moments, FullMoments):
            equations, lossy = problem.equations, model.r2 > 1 - 1e-7
            if equations.gram.root is not None:
                lossy |= equations.factor(problem.standardization.nonconstant).inflation.max() > 1e6
            return cls(model, moments, Triangle.of(moments, rows.blocks) if lossy else None)
        if rows.n_cells > _MOST_KEPT_CELLS or len(model.terms) > MOST_MOMENT_TERMS:
            return cls(model, None)
        return cls(model, None, rows=Block.join(list(rows.blocks)).apply(lambda each: each.copy()))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"rows": None}

    def summary(self) -> tuple[FullMoments, Triangle]:
        if self.rows and (moments := full_moments(self.rows)):
            return moments, Triangle.of(moments, [self.rows])
        if self.moments is None:
            raise DataError(
                "partial_fit cannot go on from this fit, which kept no products of its columns. "
                "Start with partial_fit instead, or fit all the rows."
            )
        return self.moments, self.triangle or Triangle.of_moments(self.moments)


def needs_all_rows(options: Options) -> list[str]:
    """The options whose values cannot work one batch at a time."""
    settings = {
        "degree": options.degree > 1,
        "missing": options.missing == "mean",
        "covariance": options.errors != "classical",
        "loss": options.loss != "squared",
        "cv": bool(options.folds),
    }
    return [name for name, is_set in settings.items() if is_set]


def fit_more(state: PartialFitState | None, X: Any, y: Any, options: Options) -> PartialFitState:
    """Add a batch of a matrix. A stochastic method takes one epoch on it, from where it was."""
    started = time.perf_counter()
    with np.errstate(all="ignore"), ExitStack() as stack:
        training = open_training(X, y, options)
        if len(training.design.terms) > MOST_MOMENT_TERMS:
            raise DataError(
                "Fitting batch by batch keeps the products of all pairs of columns, and takes {n} "
                "columns at most. Use fit.",
                n=MOST_MOMENT_TERMS,
            )
        try:
            found = scan(training, options, diagonal=False, least_rows=1)
        except TooFewRowsError as error:
            if state is None:
                raise
            warn(Message("This batch has no usable row. {why}", why=error.message), DataWarning)
            return state
        if found.weight_unit != 1:
            raise DataError("Batch by batch, the weights must lie within 1e-30 to 1e30.")
        moments = found.moments
        assert isinstance(moments, FullMoments)
        triangle, earlier = Triangle.of(moments, found.rows.blocks), EarlierBatches()
        if state is not None:
            moments_before, triangle_before = state.summary()
            moments, triangle = moments_before + moments, triangle_before + triangle
            earlier = EarlierBatches(moments_before.n_rows, state.n_batches)
        if options.descent in STOCHASTIC:
            initial = options.initial if state is None else state.model.theta
            options = replace(options, initial=initial, max_iter=1, tol=0)
        problem = Problem(
            training,
            replace(found, moments=moments),
            options,
            float(options.l1),
            float(options.l2),
            RowStore(stack, in_memory=True, seed=options.seed),
            earlier=earlier,
            triangle=triangle if state else None,
        )
        model = solve(problem, options, started)
    warn_of_losses(problem)
    return PartialFitState(model, moments, triangle, n_batches=earlier.n_epochs + 1)
