"""Sentences on all that a user should know about a fit."""

from collections.abc import Iterator

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.fitting.methods import Descent
from gradfit.fitting.notes.redundancy import too_few_rows
from gradfit.fitting.problem import Problem
from gradfit.messages import Caution, Message, sentences
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.optimum import Optimum
from gradfit.options import STOCHASTIC, Options
from gradfit.solvers.driver import Run, rounded_down

# Past this, a rate that is safe for the largest column takes hundreds of steps on the smallest.
_UNSCALED_DISPARITY = 100


def on_descent(run: Run, gap: float, options: Options) -> Iterator[Message]:
    if run.outcome == "converged" and gap <= max(options.tolerance, 1e-8):
        return
    steps = Message("{n:# step|# steps}", n=run.n_iter)
    if options.descent in STOCHASTIC:
        steps = Message("{n:# epoch|# epochs}", n=run.n_iter)
    distance = Message("{gap:.2g} standard deviations of the target", gap=gap)
    if options.loss != "squared":  # Its unit is less than that where the target has outliers.
        distance = Message("{gap:.2g} times the target's usual spread", gap=gap)
    if run.outcome == "diverged":
        yield Message("The descent diverged, and was stopped after {steps}.", steps=steps)
    elif run.outcome in ("converged", "stalled"):
        yield Message(
            "Rounding error stopped the descent with a gap of {distance}.",
            distance=distance,
        )
    elif run.outcome != "max_iter" or options.max_iter is not None:
        yield Message(
            "The descent was stopped by {rule} after {steps}, with a gap of {distance}.",
            rule=run.outcome, steps=steps, distance=distance,
        )  # fmt: skip
    elif not options.tolerance:
        yield Message(
            "With tol=0 the descent ran on to the default limit of {steps}, with a gap of "
            "{distance}.",
            steps=steps, distance=distance,
        )  # fmt: skip
    else:
        said = [
            Message(
                "The descent did not converge: it ran out after {steps}, with a gap of {distance}. "
                "You can raise max_iter.",
                steps=steps, distance=distance,
            )
        ]  # fmt: skip
        if options.scaling != "standard":
            said.append(Message("Standard scaling would need fewer steps."))
        if options.descent != "auto":
            said.append(Message("The fastest way is to leave the method and its rate unset."))
        yield sentences(said)


def on_divergence(descent: Descent, options: Options) -> tuple[Message, float]:
    """What happened and what to try, and a rate that is safe."""
    method = descent.method
    assert method.safe_rate
    safe = rounded_down(method.safe_rate())
    grew = Message(
        "The cost grew at learning_rate={rate:g}, and the descent was stopped at step {step}.",
        rate=method.learning_rate, step=descent.run.n_iter,
    )  # fmt: skip
    if options.scaling == "none" and descent.scaling.disparity > _UNSCALED_DISPARITY:
        advice = Message(
            "The cause is that the columns are unscaled: a rate that is safe for the largest, such "
            'as {safe:g}, hardly moves the other parameters. Use scaling="standard", the default.',
            safe=safe,
        )
    elif method.rate_limit:
        advice = Message(
            "On this data it must be below {limit:.3g}, and {safe:g} works. Leave the rate unset "
            "to have it chosen.",
            limit=method.rate_limit, safe=safe,
        )  # fmt: skip
    else:
        advice = Message(
            "On this data {safe:g} works. Leave the rate unset to have it chosen.", safe=safe
        )
    return sentences([grew, advice]), safe


def on_columns(problem: Problem, beta: Floats) -> Iterator[Message]:
    design, moving, moments = problem.design, problem.standardization.nonconstant, problem.moments
    if absorption := problem.absorption:
        yield from absorption.notes
        yield from _on_explained(problem, absorption.explained)
        moving, moments = moving | absorption.explained, absorption.moments
    if not moving[1:].all() and not beta[~moving].any():
        yield Message(
            "Constant in every row, and so given a coefficient of 0: {terms:q50}.",
            terms=_named(problem, ~moving, 50),
        )
    if moments.low[0] == moments.high[0]:
        yield Message(
            "The target {target:q} is constant, so there is nothing to explain.",
            target=design.target,
        )
    if design.log_target:
        yield Message(
            "The target is a logarithm. Predictions and intervals are turned back into {name:q}, "
            "and are medians, not means.",
            name=design.target[4:-1],
        )
    if dates := [name for name, column in design.columns.items() if column.kind == "date"]:
        yield Message("Read as days since 1970-01-01: {names:q}.", names=dates)


def _on_explained(problem: Problem, explained: np.ndarray) -> Iterator[Message]:
    if explained[1:].any():
        yield Message(
            "The absorbed effects explain {terms:q50} completely. Such a term gets a coefficient "
            "of 0 and no standard error, and its part of a prediction is in the effects.",
            terms=_named(problem, explained, 50),
        )
    if explained[0]:
        yield Message(
            "The absorbed effects explain the target {target:q} completely, so nothing is left "
            "for the features.",
            target=problem.design.target,
        )


def on_objective(problem: Problem, descent: Descent, options: Options) -> Iterator[Message]:
    moving, validation = problem.standardization.nonconstant, problem.validation
    if descent.residuals:
        yield from problem.regression.loss.notes(descent.residuals)
    if validation and validation.path and problem.scan.folds:
        chosen = [n for n in ("l1", "l2") if getattr(options, n) == "auto"]
        yield Message(
            "Cross-validation on {n} folds chose {weights}. The held-out error is that of the best "
            "weight tried, so it is a little optimistic.",
            n=len(problem.scan.folds.splits),
            weights=[f"{name} = {getattr(problem, name):.4g}" for name in chosen],
        )
    yield from on_stalled_folds(problem)
    if options.proximal and (zeros := (descent.run.beta == 0) & moving)[1:].any():
        yield Message(
            "Set {n} of {n_terms:# term|# terms} to zero: {terms:q}.",
            n=int(zeros[1:].sum()), n_terms=len(zeros) - 1, terms=_named(problem, zeros, 8),
        )  # fmt: skip
    if isinstance(descent.objective, OnRows) and not options.penalised:
        n_parameters, n_rows = int(moving.sum()), problem.moments.n_rows
        if n_parameters > n_rows:
            yield too_few_rows(n_parameters, n_rows)


def on_stalled_folds(problem: Problem) -> Iterator[Message]:
    if problem.validation and problem.validation.n_stalled:
        yield Caution(
            "In cross-validation, {n:# descent|# descents} stopped short of the optimum. The "
            "held-out figures, and any weight chosen by them, rest on the points reached.",
            n=problem.validation.n_stalled,
        )


def why_no_inference(problem: Problem, optimum: Optimum | None, options: Options) -> Message | None:
    if options.penalised:
        return Message(
            "There are no standard errors, p-values or intervals: a penalty or a constraint biases "
            "the coefficients."
        )
    if optimum is None:
        return Message(
            "There are no standard errors, p-values or intervals: with {n} terms, the descent ran "
            "on the rows and never formed the products of all pairs.",
            n=len(problem.design.terms),
        )
    if problem.moments.n_rows <= optimum.factor.rank + problem.n_absorbed.total:
        return Message(
            "There are no standard errors, p-values or intervals: the fit has a parameter for "
            "every row, and nothing is left to measure noise by."
        )
    return None


def _named(problem: Problem, marked: np.ndarray, most: int) -> list[str | Message]:
    """The first of the marked terms, so that a saved note does not hold a million names."""
    places = np.flatnonzero(marked[1:])
    if len(places) <= most:
        return [problem.design.terms[at] for at in places]
    names = [problem.design.terms[at] for at in places[: most - 1]]
    return [*names, Message("{n} more", n=len(places) - len(names))]
