"""The direct solution, by factorisation: the check on every descent that runs on moments."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.cached import cached_property
from gradfit.objectives.normal_equations import NormalEquations
from gradfit.objectives.optimum import Optimum
from gradfit.objectives.quadratic import Quadratic
from gradfit.solvers import active_set
from gradfit.solvers.lawson_hanson import steps_on_root
from gradfit.solvers.refinement import Face


@dataclass(frozen=True)
class DirectCheck:
    """The driver's `Measure`. It solves when it is first asked, as a descent may never ask."""

    equations: Callable[[], NormalEquations]
    guess: Floats | None = None

    @cached_property
    def quadratic(self) -> Quadratic:
        return Quadratic(self.equations(), direct_solution(self.equations(), self.guess))

    def __call__(self, betas: Floats) -> tuple[Floats, Floats, float]:
        return *self.quadratic.measure(betas), self.quadratic.rounding


def direct_solution(equations: NormalEquations, guess: Floats | None = None) -> Optimum:
    """With an l1 penalty or a constraint, a search finds the signs first. `guess` shortens it."""
    penalty, gram, nonconstant = (
        equations.penalty,
        equations.gram,
        equations.standardization.nonconstant,
    )
    beta = np.zeros(len(nonconstant))
    if not penalty.smooth:
        beta = active_set.minimise(gram, penalty, nonconstant, beta if guess is None else guess)
        beta = [beta, *steps_on_root(equations, beta)][-1]
    face = Face.at(equations, beta)
    solved = beta + face.step(beta)
    keeps_signs = penalty.smooth or (solved * beta)[1:].min() >= 0
    optimum, errors = face.by_moments(solved if keeps_signs else beta)
    if face.needs_rows(optimum, errors):
        *_, optimum = face.refined(optimum.beta, optimum.mean_square)
    if equations.rounded_rows:
        error = face.pass_error(optimum.beta, optimum.mean_square, n_rows=1)
        optimum = replace(optimum, error=optimum.error + error)
    if penalty.smooth:
        return optimum
    gradient = np.where(face.free, -face.l1_subgradient, gram.gradient(optimum.beta)) * nonconstant
    # The cost is level only across columns that are in use, or about to be.
    at_bound = np.abs(np.abs(gradient) - penalty.lasso) <= 1e-10 * equations.standardization.y_unit
    tied = (face.free | at_bound) & nonconstant
    factor = replace(optimum.factor, null=equations.factor(tied).null)
    return replace(optimum, factor=factor, gradient=gradient)
