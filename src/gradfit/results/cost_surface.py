"""The cost over two parameters, with the others held at the optimum: what a path is drawn on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.moments.moments import FullMoments, Moments
from gradfit.objectives.penalty import Penalty
from gradfit.objectives.scaling import Scaling
from gradfit.objectives.standardization import Standardization
from gradfit.solvers.history import Path


@dataclass(frozen=True, eq=False)
class CostSurface:
    """Everything is in the parameters of the scaled columns, in which the method stepped."""

    axes: tuple[int, ...]
    """Which entries of theta vary: two, or fewer if the model has no more that can move."""
    path: Floats
    """The points of the history and, in the first epochs of a stochastic run, its updates."""
    optimum: Floats
    lowest: float
    hessian: Floats
    slope: Floats
    lasso: Floats
    path_steps: NDArray[np.int64] | None = None
    """The row of `path` for each entry of the history, if it has points between them."""

    @classmethod
    def of(
        cls,
        standardization: Standardization,
        penalty: Penalty,
        moments: Moments,
        scaling: Scaling,
        path: Path,
        lowest: tuple[Floats, float, Floats],
        stiffness: float = 1.0,
    ) -> "CostSurface":
        """Through the two largest coefficients of `lowest`, a `beta` with its cost and gradient.

        `stiffness` scales the squared loss's curvature.
        """
        (beta, cost, gradient), has_pairs = lowest, isinstance(moments, FullMoments)
        sizes = np.where(standardization.nonconstant, np.abs(beta), -1.0)
        # −1 is never chosen, and −0.5 only for want of a second coefficient. Diagonal moments lack
        # the product of two columns, so with those one axis must be the intercept.
        sizes[0] = (-0.5 if has_pairs else np.inf) if standardization.intercept else -1.0
        axes = list[int]()
        while len(axes) < 2 and sizes[largest := int(sizes.argmax())] > -1:
            axes, sizes[largest] = sorted([*axes, largest]), -1
        axes = axes if has_pairs or standardization.intercept else axes[-1:]
        at = np.array(axes, dtype=np.intp)
        hessian = np.diag(stiffness + penalty.ridge[at])
        if len(axes) == 2 and axes[0]:
            i, j = axes
            mean, scale = standardization.mean - standardization.origin, standardization.scale
            product = moments.cross[i, j] / moments.weight + mean[i] * mean[j]
            hessian[0, 1] = hessian[1, 0] = stiffness * product / scale[i] / scale[j]
        level = scaling.mean[at] + (at == 0)  # How each parameter moves the mean prediction.
        own = scaling.scale[at] * (at != 0)
        betas, path_steps = _with_updates(path)
        return cls(
            tuple(axes),
            scaling.scaled(betas)[:, at],
            scaling.scaled(beta)[at],
            cost,
            hessian * own * own[:, None] + stiffness * level * level[:, None],
            scaling.gradient(gradient)[at],
            penalty.lasso[at] * own,
            path_steps,
        )

    @property
    def path_index(self) -> NDArray[np.int64]:
        return np.arange(len(self.path)) if self.path_steps is None else self.path_steps

    def cost(self, parameters: Floats) -> Floats:
        """The cost at points whose last axis runs over `axes`."""
        away = parameters - self.optimum
        smooth = away @ self.slope + np.einsum("...i,ij,...j->...", away, self.hessian, away) / 2
        cost: Floats = (
            self.lowest + smooth + (np.abs(parameters) - np.abs(self.optimum)) @ self.lasso
        )
        return cost


def _with_updates(path: Path) -> tuple[Floats, NDArray[np.int64] | None]:
    if not path.within:
        return path.beta, None
    updates = np.concatenate(list(path.within.values()))
    epochs = np.repeat(list(path.within), [len(each) for each in path.within.values()])
    before = np.searchsorted(path.step, epochs)
    places = np.arange(len(path.step))
    places += np.searchsorted(before, places, "right")
    return np.insert(path.beta, before, updates, axis=0), places
