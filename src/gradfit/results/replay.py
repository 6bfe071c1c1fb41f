"""A slow batch descent of a fit's own cost, to show in place of one that was over at once."""

from dataclasses import dataclass

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.moments.moments import DiagonalMoments
from gradfit.objectives.objective import Penalty
from gradfit.objectives.quadratic import Quadratic
from gradfit.objectives.scaling import Scaling
from gradfit.objectives.standardization import Standardization
from gradfit.options import Options
from gradfit.results.cost_surface import CostSurface
from gradfit.results.result import Result
from gradfit.solvers.batch import gradient_method
from gradfit.solvers.direct import Solver
from gradfit.solvers.driver import Stopping, descend
from gradfit.solvers.history import History
from gradfit.solvers.rates import spectrum

_MOST_TERMS = 500
"""Beyond this, thousands of O(p²) steps would take seconds."""
_INVISIBLE_GAP = 1e-3
"""A thousandth of the target's standard deviation is less than a pixel."""


@dataclass(frozen=True)
class Replay:
    history: History
    """Its `theta` holds centred coefficients, about the origin of the model's predictor."""
    surface: CostSurface
    learning_rate: float
    converged: bool


def replay(result: Result) -> Replay | None:
    """None if the cost is not a quadratic whose moments are at hand."""
    sample = result.training_sample
    if sample is None or isinstance(sample.moments, DiagonalMoments):
        return None
    if result.loss != "squared" or len(result.terms) > _MOST_TERMS:
        return None
    moments = sample.moments
    frame = Standardization.of(moments, result.design.intercept)
    penalty = Penalty.of(frame, result.l1, result.l2, result.standardize_penalty, result.positive)
    objective = Quadratic(frame, penalty, Solver(frame, moments, penalty).solve())
    scaling = Scaling.named("standard", frame, moments)
    curvature = spectrum(objective, scaling, 40)
    # No step goes more than a third of the way in any direction, and the whole takes dozens.
    rate = float(f"{min(0.3 / curvature.steepest, 0.1 / curvature.flattest):.2g}")
    method = gradient_method(objective, scaling, curvature, Options(learning_rate=rate))
    stopping = Stopping(_INVISIBLE_GAP, max_iter=20_000 if len(result.terms) <= 50 else 5000)
    run = descend(method, objective.evaluate(_start(frame)), stopping, scaling)
    lowest = objective.evaluate(objective.optimum.beta)
    bowl = CostSurface.of(objective, moments, scaling, lowest, run.history.theta)
    centred = frame.centred(run.history.theta.T).T
    centred[:, 0] += centred[:, 1:] @ (result.predictor.origin - frame.origin[1:])
    history = History(run.history.step, run.history.cost, centred)
    return Replay(history, bowl, rate, run.outcome == "converged")


def _start(frame: Standardization) -> Floats:
    """Zero or, if the line would then begin far out of sight, a level one near the points."""
    beta, in_sight = np.zeros(len(frame.nonconstant)), 4 * frame.y_unit
    beta[0] = frame.intercept * (frame.y_mean - np.clip(frame.y_mean, -in_sight, in_sight))
    return beta
