"""The cost over two parameters, with the others held at the optimum: what a path is drawn on."""

from dataclasses import dataclass

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.moments.moments import DiagonalMoments, Moments
from gradfit.objectives.objective import Objective, Point
from gradfit.objectives.scaling import Scaling


@dataclass(frozen=True, eq=False)
class CostSurface:
    """Everything is in the parameters of the scaled columns, in which the method stepped."""

    axes: tuple[int, ...]
    """Which entries of theta vary: two, or fewer if the model has no more that can move."""
    path: Floats
    """One row for each entry of the history."""
    optimum: Floats
    lowest: float
    hessian: Floats
    slope: Floats
    lasso: Floats

    @classmethod
    def of(
        cls,
        objective: Objective,
        moments: Moments,
        scaling: Scaling,
        lowest: Point,
        betas: Floats,
        stiffness: float = 1.0,
    ) -> "CostSurface":
        """Through the two largest coefficients. `stiffness` scales the squared loss's curvature."""
        standardization, penalty = objective.standardization, objective.penalty
        sizes = np.where(standardization.nonconstant, np.abs(lowest.beta), -1.0)
        # Without the products of two columns, only the intercept can be paired with one.
        sizes[0] = (np.inf if isinstance(moments, DiagonalMoments) else -0.5) if standardization.intercept else -1.0
        largest = np.argpartition(sizes, -2)[-2:].tolist()
        axes = sorted(axis for axis in largest if sizes[axis] > -1)
        if isinstance(moments, DiagonalMoments) and not standardization.intercept:
            axes = axes[-1:]
        hessian = np.diag(stiffness + penalty.ridge[axes])
        if len(axes) == 2 and axes[0]:
            i, j = axes
            mean = standardization.mean - standardization.origin
            product = moments.cross[i, j] / moments.weight + mean[i] * mean[j]
            hessian[0, 1] = hessian[1, 0] = (
                stiffness * product / standardization.scale[i] / standardization.scale[j]
            )
        stretch, lean = scaling.stretch[axes], scaling.lean[axes]
        level = lean + [axis == 0 for axis in axes]  # How each parameter moves the mean prediction.
        own = stretch * [axis != 0 for axis in axes]
        return cls(
            tuple(axes),
            scaling.scaled(betas)[:, axes],
            scaling.scaled(lowest.beta)[axes],
            lowest.cost,
            hessian * own * own[:, None] + stiffness * level * level[:, None],
            scaling.gradient(lowest.gradient)[axes],
            penalty.lasso[axes] * stretch,
        )

    def cost(self, parameters: Floats) -> Floats:
        """The cost at points whose last axis runs over `axes`."""
        away = parameters - self.optimum
        smooth = away @ self.slope + np.einsum("...i,ij,...j->...", away, self.hessian, away) / 2
        cost: Floats = (
            self.lowest + smooth + (np.abs(parameters) - np.abs(self.optimum)) @ self.lasso
        )
        return cost
