"""Fit batch by batch. Moments add, so the last batch ends at the answer of one fit to all."""

import time
import warnings
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gradfit.descent.stochastic import Earlier
from gradfit.design.opening import open_training
from gradfit.design.screening import TooFewRowsError
from gradfit.errors import DataError, DataWarning
from gradfit.fitting import solve, warn_of_losses
from gradfit.fitting.posing import Problem
from gradfit.fitting.route import MOST_MOMENT_TERMS
from gradfit.model import Model
from gradfit.options import STOCHASTIC, Options
from gradfit.problem.moments import Moments
from gradfit.problem.scan import scan


@dataclass(frozen=True)
class SoFar:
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


def fit_more(so_far: SoFar | None, X: Any, y: Any, options: Options) -> SoFar:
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
            if so_far is None:
                raise
            warnings.warn(f"This batch has no usable row. {error}", DataWarning, stacklevel=3)
            return so_far
        if found.reweighted:
            raise DataError("Batch by batch, the weights must lie within 1e-30 to 1e30.")
        earlier = Earlier(so_far.moments.n_rows, so_far.n_batches) if so_far else Earlier()
        if so_far is not None:
            found = replace(found, moments=so_far.moments + found.moments)
        if options.descent in STOCHASTIC:
            initial = options.initial if so_far is None else so_far.model.theta
            options = replace(options, initial=initial, max_iter=1, tol=0)
        problem = Problem(training, found, options, stack, earlier)
        model = solve(problem, options, started)
    warn_of_losses(problem)
    return SoFar(model, found.moments, earlier.n_epochs + 1)
