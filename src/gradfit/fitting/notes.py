"""Sentences on all that a user should know about a fit."""

from collections.abc import Iterator

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.fitting.methods import Descent
from gradfit.fitting.prepare import Problem
from gradfit.fitting.redundancy import too_few_rows
from gradfit.options import STOCHASTIC, Options
from gradfit.wording import counted, listed, number, quoted

_HIGH_INFLATION = 10


def on_descent(descent: Descent, gap: float, options: Options) -> Iterator[str]:
    run = descent.run
    if run.outcome == "converged" and gap <= max(options.tolerance, 1e-8):
        return
    steps = counted(run.n_iter, "epoch" if options.descent in STOCHASTIC else "step")
    distance = f"with a gap of {gap:.2g} standard deviations of the target"
    if run.outcome == "converged":
        yield f"Rounding error stopped the descent {distance}."
    elif run.outcome != "max_iter" or options.max_iter is not None:
        yield f"The descent was stopped by {run.outcome} after {steps}, {distance}."
    elif not options.tolerance:
        yield f"With tol=0 the descent ran on to the default limit of {steps}, {distance}."
    else:
        cures = ["raise max_iter"]
        cures += ["use standard scaling"] * (options.scaling != "standard")
        cures += ["leave the method and its rate unset"] * (options.descent != "auto")
        yield (
            f"The descent did not converge: it ran out after {steps}, {distance}. "
            f"You can {', or '.join(cures)}."
        )


def on_columns(problem: Problem, beta: Floats) -> Iterator[str]:
    design, standardization, moments = problem.design, problem.standardization, problem.moments
    if not standardization.nonconstant[1:].all() and not beta[~standardization.nonconstant].any():
        names = [
            quoted(design.terms[index])
            for index in np.flatnonzero(~standardization.nonconstant[1:])[:50]
        ]
        n_constant = int(np.count_nonzero(~standardization.nonconstant[1:]))
        more = f" (of {n_constant:,} in all)" * (n_constant > len(names))
        yield f"Constant in every row, and so given a coefficient of 0: {listed(names, 50)}{more}."
    if moments.low[0] == moments.high[0]:
        yield f"The target {quoted(design.target)} is constant, so there is nothing to explain."
    if design.log_target:
        yield (
            "The target is a logarithm. Predictions and intervals are turned back into "
            f"{quoted(design.target[4:-1])}, and are medians, not means."
        )
    for name, levels in design.levels.items():
        if len(design.indicated(name)) < len(levels):
            yield f"The baseline of {quoted(name)} is {quoted(levels[0])}."
    if dates := [quoted(name) for name, column in design.columns.items() if column.kind == "date"]:
        yield f"Read as days since 1970-01-01: {listed(dates)}."


def on_objective(problem: Problem, descent: Descent, options: Options) -> Iterator[str]:
    n_rows, validation = problem.moments.n_rows, problem.validation
    if descent.huber:
        yield (
            f"Huber's loss down-weighted {descent.huber.n_outliers:,} of {counted(n_rows, 'row')}: "
            f"those more than 1.35 × {number(float(descent.huber.state[-1]), 4)} from the fit."
        )
    if validation and validation.path:
        chosen = [
            f"{n} = {getattr(validation, n):.4g}"
            for n in ("l1", "l2")
            if getattr(options, n) == "auto"
        ]
        yield (
            f"Cross-validation on {len(problem.scan.splits)} folds chose {listed(chosen)}. The "
            "held-out error is that of the best weight tried, so it is a little optimistic."
        )
    zeros = np.flatnonzero(
        (descent.run.last.beta == 0)[1:] & problem.standardization.nonconstant[1:]
    )
    if options.proximal and len(zeros):
        terms = problem.design.terms
        names = listed([quoted(terms[index]) for index in zeros])
        yield f"Set {len(zeros):,} of {counted(len(terms), 'term')} to zero: {names}."
    n_parameters = int(problem.standardization.nonconstant.sum())
    if problem.quadratic is None and n_parameters > n_rows and not options.penalised:
        yield too_few_rows(n_parameters, n_rows)


def why_no_inference(problem: Problem, options: Options) -> str | None:
    if options.penalised:
        reason = "a penalty or a constraint biases the coefficients"
    elif options.loss == "huber":
        reason = "the formulas of least squares do not hold for Huber's loss"
    elif problem.quadratic is None:
        reason = (
            f"with {len(problem.design.terms):,} terms, the descent ran on the rows and never "
            "formed the products of all pairs. The gap is an estimate"
        )
    elif problem.moments.n_rows <= problem.quadratic.optimum.factor.rank:
        reason = "the fit has a parameter for every row, and nothing is left to measure noise by"
    else:
        return None
    return f"There are no standard errors, p-values or intervals: {reason}."
