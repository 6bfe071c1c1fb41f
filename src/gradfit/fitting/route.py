"""Moments or rows: choose by what each would cost."""

import numpy as np

from gradfit.backends.arrays import Array
from gradfit.backends.blocks import Block
from gradfit.design.training import Training
from gradfit.errors import DataError
from gradfit.moments.moments import FullMoments
from gradfit.moments.several_targets import moments_by_target
from gradfit.objectives.standardization import Standardization
from gradfit.options import Options

MOST_MOMENT_TERMS = 8000
"""At this width the moments take half a gigabyte, and their factors as much again each."""
_ALWAYS_MOMENTS = 1000
_USUAL_STEPS, _MOST_PATIENCE = 75, 2000
# Seconds on two cores; only their ratios matter.
_PASS, _PER_CELL, _PER_SPARSE_ENTRY = 1e-4, 2e-10, 1e-9
_PER_PRODUCT, _PER_SPARSE_PRODUCT, _PER_FACTOR_ENTRY = 6e-12, 2e-9, 2e-11


def category_to_eliminate(training: Training, options: Options) -> str | None:
    """A category that holds most of the terms, where they are too many for the moments.

    Only the default descent on plain least squares does this. Any other is what the user asked for.
    """
    design = training.design
    if not design.levels or len(design.terms) <= _ALWAYS_MOMENTS or design.absorbed:
        return None
    usual = options.loss == "squared" and options.errors == "classical" and design.intercept
    if not (usual and is_untuned(options)) or options.penalised or options.folds:
        return None
    crossed = {name for variables in design.interactions.values() for name in variables}
    sizes = {
        name: len(levels) - 1
        for name, levels in design.levels.items()
        if name in design.spans and name not in crossed
    }
    name = max(sizes, key=sizes.__getitem__, default="")
    if not name or len(design.terms) - sizes[name] > min(sizes[name], _ALWAYS_MOMENTS):
        return None
    is_slow = sizes[name] > 2 * _ALWAYS_MOMENTS or steps_on_rows(training, options, training.n_rows)
    return name if is_slow else None


def is_untuned(options: Options) -> bool:
    """Whether the user has left the method, the start and the end of the descent open."""
    rules = options.initial, options.min_step, options.target_cost, options.max_iter
    return options.descent == "auto" and all(each is None for each in rules)


def steps_on_rows(training: Training, options: Options, n_rows: int | None) -> float:
    """How many steps on the rows cost as much as the moments; 0 means: use the moments now.

    Moments also bring standard errors and the exact answer, so they are taken whenever they are
    cheap, even if the rows would be cheaper still.
    """
    n_terms = len(training.design.terms)
    fits = _moments_fit(n_terms, options)
    if options.errors != "classical":
        if fits:
            return 0
        raise DataError(
            "{option} needs the products of every pair of terms, and {n} terms are too many for "
            "that. Use fewer, or leave it unset.",
            option="covariance" if options.cluster is None else "cluster", n=n_terms,
        )  # fmt: skip
    if options.loss != "squared":
        is_wide = is_wide_for_a_loss(training, options, n_rows or 10 * n_terms)
        return float("inf") if is_wide else 0
    if not fits:
        return float("inf")
    wider_than_tall = n_rows is not None and n_rows <= n_terms
    if n_terms <= (300 if wider_than_tall else _ALWAYS_MOMENTS if training.sparse else 2000):
        return 0
    if options.folds and options.l1:  # It uses few of the columns, so its working sets are cheap.
        return float("inf")
    n_rows = n_rows or 10 * n_terms
    if training.sparse:
        per_row = training.entries_per_row
        step, products = _PER_SPARSE_ENTRY * per_row, _PER_SPARSE_PRODUCT * per_row**2
    else:
        step, products = _PER_CELL * n_terms, _PER_PRODUCT * n_terms**2
    # Redundant columns, which wide data always has, take an eigenvalue decomposition.
    factor = _PER_FACTOR_ENTRY * n_terms**3 * (20 if wider_than_tall else 1)
    factor *= 4 if options.l2 == "auto" and not wider_than_tall else 1  # So does a ridge's path.
    # Each fold has its own descent and its own factor, but one pass takes the moments of all.
    steps = (products * n_rows / (options.folds or 1) + factor) / (step * n_rows + _PASS)
    return min(steps, _MOST_PATIENCE) if steps > _USUAL_STEPS else 0


def is_wide_for_a_loss(
    training: Training,
    options: Options,
    n_rows: int,
    standardization: Standardization | None = None,
) -> bool:
    """Whether a loss other than the squared one does better without the products of all pairs."""
    n_terms = len(training.design.terms)
    if not _moments_fit(n_terms, options):
        return True
    if options.errors != "classical":
        return False
    # Without an intercept, columns far from zero are nearly redundant, and must be whitened.
    if standardization and (standardization.deviation < standardization.scale / 1000).sum() > 1:
        return False
    if n_terms >= (n_rows if options.penalised else max(n_rows, 300)):
        return True
    # A lasso uses few of many terms, but very tall rows are better folded.
    is_selective = bool(options.l1) and n_rows <= 20 * n_terms
    return n_terms > _ALWAYS_MOMENTS and (training.sparse or is_selective)


def _moments_fit(n_terms: int, options: Options) -> bool:
    n_copies = options.folds or 1
    return n_terms <= MOST_MOMENT_TERMS and n_terms**2 * n_copies <= 2 * MOST_MOMENT_TERMS**2


def shared_moments(X: Array, y: Array, options: Options) -> list[FullMoments] | None:
    """For each column of `y`, from one pass, if each fit's first pass would take just those."""
    if y.ndim < 2 or y.shape[1] < 2 or options.folds or options.degree > 1:
        return None
    n_rows, n_columns = X.shape
    if n_columns + y.shape[1] > min(n_rows, _ALWAYS_MOMENTS) or options.missing == "mean":
        return None
    weights = None if options.weights is None else np.asarray(options.weights, dtype=np.float64)
    if len(y) != n_rows or (weights is not None and weights.shape != (n_rows,)):
        return None
    return moments_by_target(Block(X, np.asarray(y, dtype=np.float64), weights))
