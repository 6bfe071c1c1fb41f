"""A slow batch descent of a fit's own cost, to show if the fit took very few steps."""

from dataclasses import dataclass

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.moments.moments import FullMoments
from gradfit.objectives.normal_equations import NormalEquations
from gradfit.objectives.penalty import Penalty
from gradfit.objectives.scaling import Scaling
from gradfit.objectives.standardization import Standardization
from gradfit.options import Options
from gradfit.results.cost_surface import CostSurface
from gradfit.results.result import Result
from gradfit.solvers.batch import gradient_method
from gradfit.solvers.direct import DirectCheck
from gradfit.solvers.driver import Stopping, descend
from gradfit.solvers.history import History
from gradfit.solvers.rates import spectrum
from gradfit.solvers.steps import Steps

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
    moments = result.training_sample and result.training_sample.moments
    if not isinstance(moments, FullMoments):
        return None
    if result.loss != "squared" or result.fixed_effects or len(result.terms) > _MOST_TERMS:
        return None
    standardization = Standardization.of(moments, result.design.intercept)
    penalty = Penalty.of(
        standardization, result.l1, result.l2, result.standardize_penalty, result.positive
    )
    equations = NormalEquations(standardization, moments, penalty)
    scaling = Scaling.named("standard", standardization, moments)
    objective, start = equations.scaled(scaling), _start(standardization)
    curvature = spectrum(objective.curvature, standardization.nonconstant, 40)
    # No step then goes over a third of the way in any direction, so there are dozens to show.
    rate = float(f"{min(0.3 / curvature.steepest, 0.1 / curvature.flattest):.2g}")
    settings = standardization, penalty, scaling, curvature, Options(learning_rate=rate)
    method = gradient_method(objective, *settings, start, cheap=True)
    most = 20_000 if len(result.terms) <= 50 else 5000
    check = DirectCheck(lambda: equations)
    stopping = Stopping(_INVISIBLE_GAP, most, standardization.y_unit)
    run = descend(method, Steps("start", start[None]), check, stopping, scaling)
    best = check.quadratic.nearest(run.beta)
    lowest = (best, *check.quadratic.at_optimum(best))
    surface = CostSurface.of(standardization, penalty, moments, scaling, run.path, lowest)
    centred = standardization.centred(run.path.beta.T).T
    centred[:, 0] += centred[:, 1:] @ (result.predictor.origin - standardization.origin[1:])
    history = History(run.path.step, run.path.cost, centred)
    return Replay(history, surface, rate, run.outcome == "converged")


def _start(standardization: Standardization) -> Floats:
    """Zero or, if that line would be far outside the picture, a flat line near the points."""
    beta, in_sight = np.zeros(len(standardization.nonconstant)), 4 * standardization.y_unit
    beta[0] = standardization.intercept * (
        standardization.y_mean - np.clip(standardization.y_mean, -in_sight, in_sight)
    )
    return beta
