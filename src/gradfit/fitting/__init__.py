"""The one place that chooses a route and runs it."""

import time
import warnings
from typing import Any

import numpy as np

from gradfit.errors import ConvergenceWarning, DataWarning
from gradfit.fitting.build import build_model
from gradfit.fitting.methods import run
from gradfit.fitting.prepare import Problem, prepared
from gradfit.messages import Caution
from gradfit.model import Model
from gradfit.options import Options, takes


@takes(Options)
def fit(data: Any, y: Any = None, **options: Any) -> Model:
    """Fit a linear model by gradient descent.

    `data` is a table: a path or a list of paths, a dict of columns, or a frame. With `y`, it may
    be a matrix of shape (rows, features) instead, dense, sparse, on a GPU or in Dask. It is never
    modified. No option is needed.

    Raises `DataError` for bad data or options, and `DivergenceError` for a rate that is too large.

    >>> model = fit({"area": [50, 70, 90, 120], "price": [110, 150, 190, 250]}, target="price")
    >>> model.equation()
    'price = 10 + 2·area'
    """
    started = time.perf_counter()
    settings = Options.of(options)
    with np.errstate(all="ignore"), prepared(data, y, settings) as problem:
        model = solve(problem, settings, started)
    warn_of_losses(problem)
    if fell_short(model, settings):
        warnings.warn(model.notes[0], ConvergenceWarning, stacklevel=2)
    return model


def solve(problem: Problem, options: Options, started: float) -> Model:
    return build_model(problem, options, run(problem, options), started)


def fell_short(model: Model, options: Options) -> bool:
    """Whether a limit that the user did not set, or a stall far out, ended the descent."""
    if model.outcome == "converged":
        return model.gap > max(options.tolerance, 0.01)
    return model.outcome == "max_iter" and options.max_iter is None


def warn_of_losses(problem: Problem) -> None:
    counts = problem.scan.row_counts
    cautions = [n for n in (*problem.training.notes, *counts.notes()) if isinstance(n, Caution)]
    if losses := list(dict.fromkeys([*cautions, *counts.losses()])):
        warnings.warn(" ".join(losses), DataWarning, stacklevel=3)
