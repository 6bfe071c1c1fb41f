"""The one place that chooses a route and runs it."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from gradfit.errors import ConvergenceWarning, DataWarning, DivergenceError, warn
from gradfit.fitting.build import build_model
from gradfit.fitting.methods import run
from gradfit.fitting.notes import on_divergence, on_stalled_folds
from gradfit.fitting.prepare import prepared
from gradfit.fitting.problem import Problem
from gradfit.fitting.route import is_untuned
from gradfit.language import speaking
from gradfit.messages import Caution, sentences
from gradfit.model import Model
from gradfit.moments.moments import FullMoments
from gradfit.options import Options, takes

T = TypeVar("T")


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
    with speaking(options.get("language")):
        return fit_keeping(data, y, Options.of(options), lambda problem, model: model)


def fit_keeping(
    data: Any,
    y: Any,
    options: Options,
    keep: Callable[[Problem, Model], T],
    known: FullMoments | None = None,
) -> T:
    """Fit, and give what `keep` makes of the problem and its model. `scan` takes `known`."""
    started = time.perf_counter()
    with np.errstate(all="ignore"), prepared(data, y, options, known) as problem:
        model = solve(problem, options, started)
        kept = keep(problem, model)
    warn_of_losses(problem)
    if fell_short(model, options):
        warn(model.notes[0], ConvergenceWarning)
    return kept


def solve(problem: Problem, options: Options, started: float) -> Model:
    if problem.whole and not is_untuned(options):  # In a comparison, each run has its own.
        problem = problem.whole
    descent = run(problem, options)
    model = build_model(problem, options, descent, started)
    if problem.absorption:
        from gradfit.fitting.absorbing import with_effects

        model = with_effects(model, problem, options)
    if problem.whole:
        from gradfit.fitting.eliminating import with_terms

        model = with_terms(model, problem, descent, options)
    if model.outcome == "diverged":
        raise DivergenceError(*on_divergence(descent, options), model)
    return model


def fell_short(model: Model, options: Options) -> bool:
    """Whether rounding error, or a limit that the user did not set, ended the descent early."""
    return model.outcome == "stalled" or (model.outcome == "max_iter" and options.max_iter is None)


def warn_of_losses(problem: Problem) -> None:
    notes = (*problem.training.notes, *problem.scan.row_counts.notes())
    if cautions := dict.fromkeys(note for note in notes if isinstance(note, Caution)):
        warn(sentences(cautions), DataWarning)
    for note in on_stalled_folds(problem):
        warn(note, ConvergenceWarning)
