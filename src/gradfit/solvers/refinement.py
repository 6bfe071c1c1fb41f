"""Preconditioned steps, with further passes and higher precision only where an estimate asks.

Both the direct solution and the default descent end with these, each from its own point.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.objectives.factor import Factor
from gradfit.objectives.normal_equations import NormalEquations
from gradfit.objectives.optimum import Optimum

_MOST_PASSES = 8
_PRECISE_SHARE = 2.0**-20
"""Of a float64 pass's rounding error, what a precise pass leaves."""


class Face(NamedTuple):
    """The parameters in use, with their signs fixed. Over them, even a lasso is quadratic."""

    equations: NormalEquations
    free: NDArray[np.bool_]
    factor: Factor
    l1_subgradient: Floats | float

    @classmethod
    def at(cls, equations: NormalEquations, beta: Floats) -> "Face":
        free, penalty = equations.standardization.nonconstant, equations.penalty
        if penalty.smooth:
            return cls(equations, free, equations.factor(free), 0.0)
        in_use = beta != 0
        in_use[0] = free[0]
        return cls(equations, in_use, equations.factor(in_use), penalty.lasso * np.sign(beta))

    def step(self, beta: Floats) -> Floats:
        """Newton's step, with the gradient that the moments give."""
        return self.factor.solve(-self.l1_subgradient - self.equations.gram.gradient(beta))

    def by_moments(self, beta: Floats) -> tuple[Optimum, Floats]:
        """A point where the moments' gradient is zero, and the error that each entry may have."""
        equations, factor = self.equations, self.factor
        standardization = equations.standardization
        slope = equations.gram.linear + equations.penalty.ridge * beta
        if not equations.penalty.smooth:
            slope += self.l1_subgradient
        mean_square = max(standardization.y_variance - float(slope[1:].dot(beta[1:])), 0.0)
        # Each moment is off by about one rounding, and the inverse magnifies that.
        rounding = EPSILON * standardization.size(beta)
        errors, error = (
            factor.sensitivity * rounding,
            factor.most_sensitivity * rounding / standardization.y_unit,
        )
        centred = standardization.centred(beta)
        return Optimum(beta, centred, None, mean_square, error, factor), errors

    def needs_rows(self, rough: Optimum, errors: Floats) -> bool:
        equations = self.equations
        standardization, cheap = equations.standardization, equations.cheap
        if equations.rows is None or not standardization.y_variance:
            return False
        if self._cancels(rough.beta, rough.mean_square) or rough.error > equations.tolerance:
            return True
        return cheap and (equations.has_powers or self.lacks_digits(rough.centred, errors))

    def _cancels(self, beta: Floats, mean_square: float) -> bool:
        allowed = (1e-12 if self.equations.cheap else 1e-8) * mean_square
        return EPSILON * self.equations.standardization.size(beta) ** 2 > allowed

    def lacks_digits(self, centred: Floats, errors: Floats) -> bool:
        """Whether these errors in `beta` leave any parameter fewer than 13 correct digits."""
        standardization = self.equations.standardization
        origin, errors = standardization.origin, errors / standardization.scale
        if np.count_nonzero(errors[1:] > 1e-13 * np.abs(centred[1:])):
            return True
        intercept_error = EPSILON * abs(centred[0]) + np.abs(origin).dot(errors)
        return bool(intercept_error > 1e-13 * abs(centred[0] - origin.dot(centred)))

    def refined(self, beta: Floats, mean_square: float) -> Iterator[Optimum]:
        """Iterative refinement: steps whose gradient comes from the rows, not from the moments."""
        equations, factor = self.equations, self.factor
        standardization, ridge = equations.standardization, equations.penalty.ridge
        centred, moved = standardization.centred(beta), math.inf
        # Ordinary powers and far intercepts cancel, so the small case aims well beyond float64.
        wanted, n_rows = equations.tolerance / 10, equations.moments.n_rows
        precise = equations.has_powers
        if equations.cheap:
            wanted = self.pass_error(beta, mean_square, n_rows)
            errors = np.full(len(beta), wanted * standardization.y_unit)
            precise |= self._cancels(beta, mean_square) or self.lacks_digits(centred, errors)
            wanted = 1e-21 if precise else 2 * wanted
        for _ in range(_MOST_PASSES):
            precise = precise or self.pass_error(beta, mean_square, n_rows) > wanted
            near = min(wanted / (factor.error or 1), 1e-6)
            mean_square, gradient = equations.from_rows(centred, precise, near)
            step = -factor.solve(gradient + ridge * beta + self.l1_subgradient)
            if not equations.penalty.smooth and ((beta + step) * beta)[1:].min(initial=0) < 0:
                step *= 0  # It would leave the face, so an entry is zero but for rounding.
            image = factor.root @ step
            mean_square += float(2 * gradient @ step + image @ image - (ridge * step) @ step)
            correction = standardization.centred(step)
            before, centred = centred, centred + correction
            remainder = (before - centred) + correction if precise else None
            last, moved = moved, float(standardization.gap(step))
            beta, mean_square = standardization.beta(centred), max(mean_square, 0.0)
            stuck = moved > last / 2
            error = moved if stuck else moved * factor.error
            noise = self.pass_error(beta, mean_square, n_rows) * (_PRECISE_SHARE if precise else 1)
            yield Optimum(beta, centred, remainder, mean_square, error + noise, factor)
            if stuck or error <= wanted:
                return

    def pass_error(self, beta: Floats, mean_square: float, n_rows: int) -> float:
        inflation = float(self.factor.inflation.sum())
        return self.equations.standardization.pass_error(beta, mean_square, inflation, n_rows)
