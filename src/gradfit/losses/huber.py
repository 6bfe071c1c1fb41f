"""Huber's loss with its scale fitted jointly, as Owen poses it.

ρ(u) = 1 + u² where |u| ≤ 1.35, and 1 + 2·1.35|u| − 1.35² elsewhere.
"""

import math

from gradfit.backends.arrays import Array, Floats, as_float, namespace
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

    def best_scale(self, residuals: Floats, shares: Floats) -> float:
        """σ² is the mean of min(r², 1.35²σ²). Any other choice of rows to clip gives more."""
        squares = residuals * residuals
        order = squares.argsort()
        shares = shares[order]
        room = 1 - THRESHOLD**2 * (1 - shares.cumsum())
        first = room.searchsorted(1e-9)
        return math.sqrt(((shares * squares[order]).cumsum()[first:] / room[first:]).min())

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
