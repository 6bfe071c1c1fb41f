"""A minimum of least squares, and how well it is known."""

from dataclasses import dataclass

from gradfit.backends.arrays import Floats
from gradfit.objectives.factor import Factor


@dataclass(frozen=True)
class Optimum:
    """The lowest point, and the factorisation of the Hessian for the parameters in use."""

    beta: Floats
    centred: Floats
    remainder: Floats | None
    """What must be added to `centred` to go beyond float64, if a precise pass found it."""
    mean_square: float
    """Of the residuals."""
    error: float
    """The gap that may remain between this and the true optimum."""
    factor: Factor
    gradient: Floats | None = None
    """Of the smooth cost, where an l1 penalty or a constraint holds it in balance."""
