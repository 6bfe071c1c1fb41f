"""Huber's loss with its scale fitted jointly, as Owen poses it.

ρ(u) = 1 + u² where |u| ≤ 1.35, and 1 + 2·1.35|u| − 1.35² elsewhere.
"""

from gradfit.backends.arrays import Array, as_float, namespace
from gradfit.losses.interface import Loss, ResidualSummary
from gradfit.messages import Message

THRESHOLD = 1.35


class Huber(Loss):
    def value(self, u: Array) -> Array:
        slope = self.slope(u)
        return u * slope + self.scale_slope(slope)

    def slope(self, u: Array) -> Array:
        return 2 * namespace(u).clip(u, -THRESHOLD, THRESHOLD)

    def curvature(self, u: Array) -> Array:
        return 2 * as_float(abs(u) <= THRESHOLD)

    def scale_slope(self, slope: Array) -> Array:
        return 1 - slope * slope / 4

    @staticmethod
    def label() -> Message:
        return Message("Huber's loss")

    def notes(self, residuals: ResidualSummary) -> list[Message]:
        note = Message(
            "Huber's loss down-weighted {n} of {n_rows:# row|# rows}: those more than 1.35 × "
            "{scale:.4g} from the fit.",
            n=residuals.n_linear, n_rows=residuals.n_rows, scale=residuals.scale,
        )  # fmt: skip
        return [note]
