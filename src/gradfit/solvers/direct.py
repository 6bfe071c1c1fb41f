"""The exact optimum, with further passes and higher precision only where an estimate asks."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.moments.moments import Moments
from gradfit.moments.rows import Rows
from gradfit.objectives import active_set
from gradfit.objectives.factor import Remeasure, factorise
from gradfit.objectives.objective import Penalty
from gradfit.objectives.optimum import Optimum
from gradfit.objectives.standardization import Standardization

CHEAP_CELLS = 1 << 17
"""Up to this size, a pass takes a millisecond or two, and buys 13 digits in every parameter."""
_MOST_PASSES = 8


@dataclass(frozen=True)
class Solver:
    """Finds the optimum of these moments. Without `rows`, their own accuracy is the limit."""

    standardization: Standardization
    moments: Moments
    penalty: Penalty
    rows: Rows | None = None
    tolerance: float = 1e-10
    has_powers: bool = False

    @property
    def _cheap(self) -> bool:
        return self.moments.n_rows * len(self.standardization.nonconstant) <= CHEAP_CELLS

    def solve(self) -> Optimum:
        hessian, pull = self.standardization.normal_equations(self.moments)
        hessian.flat[:: len(pull) + 1] += self.penalty.ridge
        if self.penalty.smooth:
            return self._stationary(hessian, pull, self.standardization.nonconstant, 0.0)
        # With the signs of the optimum known, the rest is least squares on the columns in use.
        beta = active_set.minimise(hessian, pull, self.penalty, self.standardization.nonconstant)
        in_use = beta != 0
        in_use[0] = self.standardization.intercept
        optimum = self._stationary(hessian, pull, in_use, self.penalty.lasso * np.sign(beta))
        if (optimum.beta[1:] * beta[1:] < 0).any():  # Redundant columns allow other signs.
            optimum = replace(
                optimum, beta=beta, centred=self.standardization.centred(beta), remainder=None
            )
        slope = np.where(in_use, -self.penalty.lasso * np.sign(beta), hessian @ beta - pull)
        factor = factorise(hessian, self.standardization.nonconstant, 1e12)
        if factor.null.size:
            # The penalty is level only across the columns that are in use, or on the verge of it.
            verge = np.abs(slope) - self.penalty.lasso
            tied = (
                in_use | (np.abs(verge) <= 1e-10 * self.standardization.y_unit)
            ) & self.standardization.nonconstant
            null = factorise(hessian, tied, 1e12).null if tied[1:].any() else factor.null[:, :0]
            factor = replace(factor, null=null)
        return replace(optimum, factor=factor, slope=slope * self.standardization.nonconstant)

    def _stationary(
        self,
        hessian: Floats,
        pull: Floats,
        nonconstant: NDArray[np.bool_],
        l1_subgradient: Floats | float,
    ) -> Optimum:
        """Where H·beta − pull + l1_subgradient is zero in the `nonconstant` entries, and the others are zero."""
        standardization, ridge, cheap = self.standardization, self.penalty.ridge, self._cheap
        if self.rows is None:
            factor = factorise(hessian, nonconstant, 1e12)
        else:
            remeasure = Remeasure(self.rows, standardization, ridge)
            factor = factorise(hessian, nonconstant, 1e4 if cheap else 1e6, remeasure)
        beta = factor.solve(pull - l1_subgradient)
        coefficients = beta[1:]
        mean_square = standardization.y_variance - float(
            (pull + ridge * beta + l1_subgradient)[1:] @ coefficients
        )

        # Each moment is off by about one rounding, and the inverse magnifies that.
        size = math.sqrt(coefficients @ coefficients) + math.sqrt(standardization.y_variance)
        errors = np.sqrt(factor.inflation * factor.inflation.sum()) * (EPSILON * size)
        error = float(errors.max()) / standardization.y_unit
        optimum = Optimum(
            beta, standardization.centred(beta), None, max(mean_square, 0.0), error, factor
        )
        if self.rows is None or not standardization.y_variance:
            return optimum
        cancelled = EPSILON * size * size > (1e-12 if cheap else 1e-8) * mean_square
        if cancelled or error > self.tolerance or (cheap and self._lacks_digits(optimum, errors)):
            return self._refined(self.rows, optimum, l1_subgradient)
        return optimum

    def _lacks_digits(self, optimum: Optimum, errors: Floats) -> bool:
        """Whether any reported parameter may have fewer than 13 correct digits."""
        origin, line = self.standardization.origin, optimum.centred
        errors = errors / self.standardization.scale
        if self.has_powers or (errors[1:] > 1e-13 * np.abs(line[1:])).any():
            return True
        intercept_error = EPSILON * abs(line[0]) + np.abs(origin) @ errors
        return bool(intercept_error > 1e-13 * abs(line[0] - origin @ line))

    def _refined(self, rows: Rows, optimum: Optimum, l1_subgradient: Floats | float) -> Optimum:
        """Iterative refinement: steps whose gradient comes from the rows, not from the moments."""
        standardization, factor, ridge = self.standardization, optimum.factor, self.penalty.ridge
        line, moved = optimum.centred, math.inf
        # Ordinary powers and far intercepts cancel, so the small case aims well beyond float64.
        wanted = 1e-21 if self._cheap else self.tolerance / 10
        precise = self._cheap or self.has_powers or self._plain_pass_error(optimum) > wanted
        for passes_left in reversed(range(_MOST_PASSES)):
            origin = standardization.origin[1:]
            mean_square, pulls = rows.gradient(origin, line, precise=precise)
            gradient = standardization.gradient(pulls)
            step = -factor.solve(gradient + ridge * standardization.beta(line) + l1_subgradient)
            last, moved = moved, standardization.gap(step)
            if moved * factor.error <= wanted or moved > last / 2 or not passes_left:
                break
            line = line + standardization.centred(step)
        image = factor.root @ step
        mean_square += float(2 * gradient @ step + image @ image - (ridge * step) @ step)
        correction = standardization.centred(step)
        final = line + correction
        remainder = (line - final) + correction if precise else None
        error = moved * factor.error
        beta = standardization.beta(final)
        return Optimum(beta, final, remainder, max(mean_square, 0.0), error, factor, None, True)

    def _plain_pass_error(self, optimum: Optimum) -> float:
        """What a float64 pass would leave. Its roundings mostly average out over the rows."""
        inflation = float(optimum.factor.inflation.sum())
        size = float(np.linalg.norm(optimum.beta[1:])) + self.standardization.y_unit
        noise = math.sqrt(inflation) * size + inflation * math.sqrt(optimum.mean_square)
        return 10 * EPSILON * noise / math.sqrt(self.moments.n_rows) / self.standardization.y_unit
