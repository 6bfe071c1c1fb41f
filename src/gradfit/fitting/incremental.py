"""Fit batch by batch. Moments add, so the last batch ends at the answer of one fit to all."""

import time
import warnings
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gradfit.design.screening import TooFewRowsError
from gradfit.design.training_input import open_training
from gradfit.errors import DataError, DataWarning
from gradfit.fitting import solve, warn_of_losses
from gradfit.fitting.prepare import Problem
from gradfit.fitting.route import MOST_MOMENT_TERMS
from gradfit.model import Model
from gradfit.moments.moments import Moments
from gradfit.moments.scan import scan
from gradfit.options import STOCHASTIC, Options
from gradfit.solvers.stochastic import EarlierBatches


@dataclass(frozen=True)
class PartialFitState:
    """A model, and all that must be remembered of its rows to go on from it."""

    model: Model
    moments: Moments
    n_batches: int = 1


def needs_all_rows(options: Options) -> list[str]:
    """The settings that cannot work one batch at a time."""
    settings = {
        "degree": options.degree > 1,
        "missing='mean'": options.missing == "mean",
        "covariance='robust'": options.covariance == "robust",
        "loss='huber'": options.loss == "huber",
        "cv": bool(options.folds),
    }
    return [name for name, is_set in settings.items() if is_set]


def fit_more(state: PartialFitState | None, X: Any, y: Any, options: Options) -> PartialFitState:
    """Add a batch of a matrix. A stochastic method takes one epoch on it, from where it was."""
    started = time.perf_counter()
    if refused := needs_all_rows(options):
        raise DataError(f"{refused[0]} needs all the rows at once. Use fit, or leave it unset.")
    with np.errstate(all="ignore"), ExitStack() as stack:
        training = open_training(X, y, options)
        if len(training.design.terms) > MOST_MOMENT_TERMS:
            raise DataError(
                f"Fitting batch by batch keeps the products of all pairs of columns, and takes "
                f"{MOST_MOMENT_TERMS:,} columns at most. Use fit."
            )
        try:
            found = scan(training, options, diagonal=False, least_rows=1)
        except TooFewRowsError as error:
            if state is None:
                raise
            warnings.warn(f"This batch has no usable row. {error}", DataWarning, stacklevel=3)
            return state
        if found.reweighted:
            raise DataError("Batch by batch, the weights must lie within 1e-30 to 1e30.")
        earlier = (
            EarlierBatches(state.moments.n_rows, state.n_batches) if state else EarlierBatches()
        )
        if state is not None:
            found = replace(found, moments=state.moments + found.moments)
        if options.descent in STOCHASTIC:
            initial = options.initial if state is None else state.model.theta
            options = replace(options, initial=initial, max_iter=1, tol=0)
        problem = Problem(training, found, options, stack, earlier)
        model = solve(problem, options, started)
    warn_of_losses(problem)
    return PartialFitState(model, found.moments, earlier.n_epochs + 1)
