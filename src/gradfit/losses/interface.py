"""What a loss must provide.

A loss is a convex function ρ of u = r/σ, where r is the target less the prediction. The cost is
the mean of σ·ρ(r/σ), plus any penalty, and the scale σ is fitted with the parameters. That cost
is convex in both together, and a change of the target's unit only scales it. If ρ is linear on
each side of zero, σ cancels.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from gradfit.backends.arrays import Array, Floats
from gradfit.cached import cached_property
from gradfit.messages import Message
from gradfit.options import Options


class ResidualSummary(NamedTuple):
    """What is known of the residuals of a fit. Means and shares are weighted."""

    mean_loss: float
    scale: float
    n_rows: int
    n_linear: int
    """Rows at which the loss has no curvature."""
    share_below: float
    """Of the rows, those whose target is below the prediction."""
    constant_loss: Callable[[], float] | None = None
    """Finds the mean loss of the best constant. Only a piecewise linear loss has it."""


class Loss(ABC):
    """The functions of u work entry by entry, on arrays of any library and shape."""

    piecewise_linear: ClassVar[bool] = False
    """Whether it is linear on each side of zero. If not, it is quadratic between two lines."""

    def __init__(self, options: Options) -> None:  # noqa: B027
        """It keeps only its own settings, since every pass may send it to a worker."""

    @abstractmethod
    def value(self, u: Array) -> Array: ...

    @abstractmethod
    def slope(self, u: Array) -> Array:
        """It must be bounded."""

    @abstractmethod
    def curvature(self, u: Array) -> Array: ...

    @abstractmethod
    def scale_slope(self, slope: Array) -> Array:
        """ρ − u·ρ′, the cost's derivative in σ. Given ρ′ alone, it does not cancel far out."""

    def best_scale(self, residuals: Floats, shares: Floats) -> float:
        """The σ at which these residuals cost least. `shares` are their weights, and add to 1."""
        return 0.0

    def corner_width(self, residuals: Floats, shares: Floats) -> float:
        """At the best scale, a slope is the residual divided by this, and kept within bounds."""
        return self.best_scale(residuals, shares) / (self.most_curvature or 1)

    @cached_property
    def steepest(self) -> tuple[float, float]:
        """The size of the slope far above the fit, and far below it."""
        above, below = np.abs(self.slope(np.array([1e100, -1e100])))
        return float(above), float(below)

    @cached_property
    def most_curvature(self) -> float:
        return float(self.curvature(np.zeros(1))[0])

    @staticmethod
    @abstractmethod
    def label() -> Message:
        """What its mean is called."""

    def figures(self, residuals: ResidualSummary) -> dict[str, float]:
        """Those that the model keeps, as `loss_figures`."""
        return {"mean_loss": residuals.mean_loss, "scale": residuals.scale}

    @staticmethod
    def headline(figures: Mapping[str, float]) -> dict[Message, float]:
        """The figures that a summary shows in place of R² and the residuals' deviation, if any."""
        return {}

    def notes(self, residuals: ResidualSummary) -> list[Message]:
        return []
