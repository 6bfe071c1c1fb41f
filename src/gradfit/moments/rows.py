"""Further passes over the encoded rows, through the same source and reduction as the first."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gradfit.backends.arrays import Array, Floats, dot, namespace, take_columns
from gradfit.backends.blocks import Block
from gradfit.backends.centring import summed_centred, values, weighted
from gradfit.backends.gradients import gradient_sums
from gradfit.backends.parts import Parts
from gradfit.backends.regressors import scale_rows
from gradfit.messages import Message
from gradfit.moments.moments import FullMoments, Moments, full_moments
from gradfit.moments.precise import precise_sums


@dataclass(frozen=True)
class Rows:
    """The rows of a fit. `centred` is a prediction at `origin`, followed by the coefficients."""

    blocks: Parts[Block]
    moments: Moments
    n_cells: int
    """How many numbers a pass reads."""
    sparse: bool
    compiled: bool
    whole: Block | None = None
    """All rows in one block, if they are in memory as that."""
    in_memory: bool = False

    def mean(self, function: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Add up the weighted sums that `function` gives for each block, per unit of weight."""
        sums = self.blocks.reduce(partial(_unless_empty, function))
        return tuple(each / self.moments.weight for each in sums)

    def gradient(
        self, origin: Floats, centred: Floats, *, target: bool = True, precise: bool = False
    ) -> tuple[float, Floats]:
        """The means of r² and of r·[1, x − origin], where r is the prediction less the target.

        Without the `target`, that is the Hessian times `centred`. `precise` adds twenty bits.
        """
        low, high = self.moments.low, self.moments.high
        if precise:
            return self.mean(precise_sums(low, high, origin, centred))
        # A curvature only steers a step, so near the origin it can spare the centred copy.
        in_place = not target and bool((np.abs(origin) <= 100 * (high - low)[1:]).all())
        return self.mean(partial(gradient_sums, origin, centred, target, self.compiled, in_place))

    def full_moments(self) -> FullMoments:
        moments = self.blocks.reduce(
            partial(full_moments, compiled=self.compiled), Message("Reading")
        )
        assert moments is not None
        return moments

    def extended(self, known: FullMoments) -> FullMoments:
        """The full moments of dense rows, given those of their first columns."""
        moments, n_known = self.moments, len(known.low)
        origin = moments.shift + moments.offset
        drift = ((moments.shift - origin) + moments.offset)[1:]
        border = partial(summed_centred, partial(_border, n_known - 1), origin[1:], [])
        (products,) = self.blocks.reduce(partial(_unless_empty, border))
        products = products - moments.weight * drift[n_known - 1 :, None] * drift
        cross = np.empty((len(origin), len(origin)))
        cross[:n_known, :n_known] = known.cross
        cross[n_known:, 0], cross[n_known:, 1:] = moments.cross[0, n_known:], products
        cross[:n_known, n_known:] = cross[n_known:, :n_known].T
        return FullMoments(**{**vars(moments), "cross": cross})

    def narrowed(self, columns: Array) -> "Rows":
        """Only these columns of X."""
        return replace(
            self,
            blocks=self.blocks.map(partial(_narrowed, columns)),
            moments=self.moments.narrowed(columns),
            n_cells=self.n_cells * len(columns) // (len(self.moments.low) - 1),
            whole=None,
        )

    def projections(self, origin: Floats, centred: Floats) -> tuple[Floats, Floats]:
        """For u, the predictions of each column of `centred`: means of u·(x − origin)ᵀ, u·uᵀ."""
        return self.mean(partial(summed_centred, _project, origin, [centred]))


def _narrowed(columns: Array, block: Block) -> Block:
    return replace(block, X=take_columns(block.X, columns))


def _unless_empty(function: Callable[[Block], Any], block: Block) -> Any:
    return function(block) if len(block) else None


def _border(n_known: int, part: Block) -> tuple[Array]:
    """The products of the columns after the first `n_known` with all columns."""
    xp = namespace(part.X)
    rows = part.X if part.weights is None else scale_rows(part.X, xp.sqrt(part.weights))
    new = rows[:, n_known:]
    return (xp.concat([new.T @ rows[:, :n_known], new.T @ new], axis=1),)


def _project(part: Block, centred: Array) -> tuple[Array, Array]:
    predictions = values(part, centred)
    left = weighted(predictions, part).T
    return dot(left, part.X), dot(left, predictions)
