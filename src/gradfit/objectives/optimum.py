"""The direct solution of a quadratic cost."""

from dataclasses import dataclass

from gradfit.backends.arrays import Floats
from gradfit.objectives.factor import Factor


@dataclass(frozen=True)
class Optimum:
    """The lowest point, and the factorisation of the Hessian that found it."""

    beta: Floats
    centred: Floats
    remainder: Floats | None
    """What must be added to `centred` to go beyond float64, if a precise pass found it."""
    mean_square: float
    """Of the residuals."""
    error: float
    """The gap that may remain between this and the true optimum."""
    factor: Factor
    slope: Floats | None = None
    """The gradient of the smooth cost, which an l1 penalty or a constraint holds in balance."""
    remeasured: bool = False
