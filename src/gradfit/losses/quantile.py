"""The pinball loss, whose minimum is a quantile τ: ρ(u) = τ·u above zero, and (τ − 1)·u below."""

import math
from collections.abc import Mapping

from gradfit.backends.arrays import Array, as_float
from gradfit.losses.interface import Loss, ResidualSummary
from gradfit.messages import Message
from gradfit.options import Options


class Quantile(Loss):
    piecewise_linear = True

    def __init__(self, options: Options) -> None:
        self.level = options.quantile or 0.5

    def value(self, u: Array) -> Array:
        return u * self.slope(u)

    def slope(self, u: Array) -> Array:
        return self.level - as_float(u < 0)

    def curvature(self, u: Array) -> Array:
        return 0 * u

    def scale_slope(self, slope: Array) -> Array:
        return 0 * slope

    @staticmethod
    def label() -> Message:
        return Message("pinball loss")

    def figures(self, residuals: ResidualSummary) -> dict[str, float]:
        """The pseudo-R² is Koenker and Machado's."""
        constant = residuals.constant_loss() if residuals.constant_loss else 0.0
        return {
            "quantile": self.level,
            "mean_loss": residuals.mean_loss,
            "pseudo_r2": 1 - residuals.mean_loss / constant if constant else math.nan,
            "share_below": residuals.share_below,
        }

    @staticmethod
    def headline(figures: Mapping[str, float]) -> dict[Message, float]:
        labels = {
            "quantile": Message("quantile"),
            "pseudo_r2": Message("pseudo-R²"),
            "mean_loss": Message("mean pinball loss"),
            "share_below": Message("share below the fit"),
        }
        return {label: figures[name] for name, label in labels.items() if name in figures}
