"""Least squares as its moments give it, and as the rows do where moments are too coarse."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.cached import cached_property
from gradfit.moments.moments import FullMoments
from gradfit.objectives.factor import Factor, Remeasure, RowPasses, factorise
from gradfit.objectives.gram import Gram
from gradfit.objectives.penalty import Penalty
from gradfit.objectives.scaling import ScaledObjective, Scaling
from gradfit.objectives.standardization import Standardization

CHEAP_CELLS = 1 << 17
"""Up to this size, a pass takes a millisecond or two, and buys 13 digits in every parameter."""
_PRECISE = 1e-12


class _Pass(NamedTuple):
    centred: Floats
    mean_square: float
    gradient: Floats
    precise: bool


@dataclass(frozen=True)
class NormalEquations:
    """They know the gradient at any point, and nothing of the optimum."""

    standardization: Standardization
    moments: FullMoments
    penalty: Penalty
    rows: RowPasses | None = None
    tolerance: float = 1e-10
    has_powers: bool = False
    all_digits: bool = True
    """Whether small data gets 13 digits in every parameter, beyond what `tolerance` asks."""
    rounded_rows: bool = False
    """Whether `rows` is a summary, whose own rounding no pass can undo."""
    noise: Floats | float = 0.0
    """Each column's error beyond its own rounding, if it was worked out from others."""
    known: Gram | None = None
    """The Hessian and the target's products, if equations with the same ridge have them."""
    _factors: dict[bytes, Factor] = field(default_factory=dict, init=False)
    _passes: list[_Pass] = field(default_factory=list, init=False)

    @cached_property
    def cheap(self) -> bool:
        return self.all_digits and self.moments.n_rows * len(self.moments.low) <= CHEAP_CELLS

    @cached_property
    def squared(self) -> Gram:
        if self.known:
            return self.known
        hessian, linear = self.standardization.normal_equations(self.moments)
        hessian.flat[:: len(linear) + 1] += self.penalty.ridge
        return Gram(hessian, linear)

    @cached_property
    def gram(self) -> Gram:
        penalty, standardization, squared = self.penalty, self.standardization, self.squared
        if not penalty.smooth and penalty.bounds(standardization):
            return squared
        factor = self.factor(standardization.nonconstant)
        if factor.error < _PRECISE and not factor.null.size:
            return squared
        # A slope along a flat direction is rounding, which conjugate steps would follow for ever.
        linear = squared.linear - factor.null @ (squared.linear @ factor.null)
        return Gram(squared.hessian, linear, factor.root)

    def with_penalty(self, penalty: Penalty, tolerance: float) -> "NormalEquations":
        same_ridge = np.array_equal(penalty.ridge, self.penalty.ridge)
        known = self.squared if same_ridge else None
        return replace(self, penalty=penalty, tolerance=tolerance, known=known)

    def factor(self, free: NDArray[np.bool_]) -> Factor:
        """Of the Hessian's rows and columns for the `free` parameters."""
        if (key := free.tobytes()) not in self._factors:
            remeasure, most_inflation = None, 1e12
            if self.rows is not None:
                remeasure = Remeasure(
                    self.rows, self.standardization, self.penalty.ridge, self.noise
                )
                most_inflation = 1e4 if self.cheap else 1e6
            self._factors[key] = factorise(self.squared.hessian, free, most_inflation, remeasure)
        return self._factors[key]

    def curvature(self, direction: Floats) -> Floats:
        return self.gram.curvature(direction)

    def gradient(self, beta: Floats) -> Floats:
        """From the moments or, once their rounding is a notable part of it, from the rows."""
        gram, standardization = self.gram, self.standardization
        gradient = gram.gradient(beta)
        if gram.root is None or self.rows is None or not self.penalty.smooth:
            return gradient
        if np.abs(gradient[1:]).max() > 1e-12 * standardization.y_unit:
            return gradient
        factor = self.factor(standardization.nonconstant)
        near = self.tolerance / 10 / factor.error
        gradient = self.from_rows(standardization.centred(beta), self.cheap, near)[1]
        return gradient + self.penalty.ridge * beta

    def scaled(self, scaling: Scaling) -> ScaledObjective:
        """With the scaling multiplied in, where that is cheap and cancels few digits."""
        gram, scale = self.gram, scaling.scale
        if gram.root is not None:
            return scaling.applied(self)
        hessian, linear = gram.hessian, gram.linear
        if not scaling.is_beta:
            if len(scale) > 200 or (np.abs(scaling.mean) > 30 * scale).any():
                return scaling.applied(self)
            hessian, linear = (
                scaling.gradient(scaling.gradient(hessian).T),
                scaling.gradient(linear),
            )
        product = hessian.dot
        return ScaledObjective(lambda scaled: product(scaled) - linear, product)

    def from_rows(self, centred: Floats, precise: bool, near: float) -> tuple[float, Floats]:
        """The mean squared residual, and its half's gradient in `beta`, from a pass.

        A pass that was made within a gap of `near` serves, as the Hessian carries it over.
        """
        standardization = self.standardization
        for made in reversed(self._passes):
            away = standardization.beta(centred - made.centred)
            if made.precise >= precise and standardization.gap(away) <= near:
                change = self.curvature(away) - self.penalty.ridge * away
                change *= standardization.nonconstant
                mean_square = made.mean_square + float((2 * made.gradient + change) @ away)
                return mean_square, made.gradient + change
        assert self.rows is not None
        mean_square, sums = self.rows.gradient(standardization.origin[1:], centred, precise=precise)
        gradient = standardization.gradient(sums)
        self._passes[:-3] = []
        self._passes.append(_Pass(centred, mean_square, gradient, precise))
        return mean_square, gradient
