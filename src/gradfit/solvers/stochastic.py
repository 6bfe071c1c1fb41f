"""Stochastic and mini-batch descent: the Widrow-Hoff rule, one epoch to a step of the driver.

A given rate runs the textbook rule and nothing else. Left to choose, the rate starts from the
length of a typical row and falls as 1/t at a pace set by the flattest curvature, and the result
is a running mean of the iterates (Polyak and Juditsky, 1992).
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from gradfit.backends import threads
from gradfit.backends.arrays import Array, Floats, is_sparse
from gradfit.backends.blocks import Block
from gradfit.backends.compiling import compilable, csr_arrays
from gradfit.moments.moments import Moments
from gradfit.objectives.objective import Objective, Point
from gradfit.objectives.scaling import Scaling
from gradfit.options import Options
from gradfit.solvers.driver import Method
from gradfit.solvers.rates import SCHEDULES, Spectrum

_DEFAULT_BATCH_SIZE = 32
_SLAB_CELLS = 1 << 21
# With the rate at this many times 1/(flattest·t), the start is forgotten as fast as t⁻⁴.
_FORGETTING = 4.0


class Pace(NamedTuple):
    """The kernels' settings, in the order in which they unpack them."""

    batch_size: int
    seen: int
    rate: float
    decay: float
    momentum: float
    intercept: float
    tuned: bool


@dataclass(frozen=True)
class EarlierBatches:
    """How far a fit that goes batch by batch had got before this one."""

    n_rows: int = 0
    n_epochs: int = 0


class _Slab(NamedTuple):
    """The rows `X[rows]`, which a kernel reads in place, with their targets and weights."""

    X: Array
    rows: Array
    y: Floats
    weights: Floats


@dataclass(frozen=True)
class Epochs:
    """The rows, and how to go through them."""

    objective: Objective
    scaling: Scaling
    moments: Moments
    shuffle_buffers: Callable[[np.random.Generator | None], Iterator[Block]]
    options: Options
    earlier: EarlierBatches

    def method(self, curvature: Spectrum) -> Method:
        options, scaling, standardization = (
            self.options,
            self.scaling,
            self.objective.standardization,
        )
        batch_size = 1 if options.descent == "stochastic" else options.batch_size
        batch_size = min(batch_size or _DEFAULT_BATCH_SIZE, self.moments.n_rows)
        momentum, rate, decay = options.momentum or 0.0, options.learning_rate, 0.0
        if rate is None:
            typical = float(scaling.stretch @ scaling.stretch + scaling.lean @ scaling.lean) or 1.0
            rate = (1 - momentum) / (curvature.steepest + typical / batch_size)
            if options.schedule is None:
                decay = rate / (1 - momentum) * curvature.flattest / batch_size / _FORGETTING
        tuned = options.learning_rate is None
        # Plain types, so that one compilation serves whatever types the options had.
        reals = float(rate), float(decay), float(momentum), float(standardization.intercept)
        pace = Pace(int(batch_size), self.earlier.n_rows, *reals, tuned)
        return Method(
            partial(self._steps, pace),
            rate,
            options.momentum,
            None,
            self._safe_rate,
            # A constant rate hovers above the optimum, but not this far above predicting zero.
            np.inf if tuned else 100 * (standardization.y_variance + standardization.y_mean**2),
        )

    @property
    def _ridge(self) -> Floats:
        return (self.objective.penalty.ridge * self.scaling.stretch**2)[1:]

    def _safe_rate(self) -> float:
        """A rate at which even the longest and heaviest possible row does not overshoot."""
        moments, centre = self.moments, self.scaling.centre
        longest = (np.maximum(moments.high - centre, centre - moments.low) * self.scaling.factor)[
            1:
        ]
        heaviest = moments.heaviest * moments.n_rows / moments.weight
        stiffest = heaviest * (1 + longest @ longest) + self._ridge.max()
        return float((1 - (self.options.momentum or 0)) / stiffest)

    def _steps(self, pace: Pace, point: Point) -> Iterator[Point]:
        options, scaling = self.options, self.scaling
        rng = (
            None
            if options.shuffle is False
            else np.random.default_rng([options.seed, self.earlier.n_rows])
        )
        schedule, first_rate = SCHEDULES[options.schedule or "constant"], pace.rate
        state = np.zeros((3, len(point.beta)))
        average = state[0] = scaling.scaled(point.beta)
        for epoch in count():
            pace, first = (
                pace._replace(rate=first_rate * schedule(self.earlier.n_epochs + epoch)),
                pace.seen,
            )
            with closing(threads.in_order(self._slabs(rng, pace))) as centred_blocks:
                for slab in centred_blocks:
                    self._descend_on(slab, pace, state)
                    pace = pace._replace(seen=pace.seen + len(slab.y))
            if pace.tuned:
                # Weights that grow with the epoch's number let the early, far iterates fade.
                share = (_FORGETTING + 1) / (_FORGETTING + 1 + epoch)
                average = average + share * (state[2] / (pace.seen - first) - average)
            state[2] = 0.0
            yield self.objective.evaluate(scaling.beta(average if pace.tuned else state[0]))

    def _slabs(self, rng: np.random.Generator | None, pace: Pace) -> Iterator[Callable[[], _Slab]]:
        """Tasks that get the next rows ready, in whole batches, while the kernel is on the last."""
        left_over: list[Block] = []
        for buffer in self.shuffle_buffers(rng):
            if left_over:
                buffer = Block.join([left_over.pop(), buffer])
            order = np.arange(len(buffer)) if rng is None else rng.permutation(len(buffer))
            stays_sparse = is_sparse(buffer.X) and not pace.momentum
            width = buffer.X.nnz // len(buffer) + 1 if stays_sparse else buffer.X.shape[1] + 8
            height = max(1, _SLAB_CELLS // width // pace.batch_size) * pace.batch_size
            # The end of a buffer that fills no batch waits for the next buffer, if there is one.
            is_all = len(buffer) == self.moments.n_rows
            stop = len(buffer) if is_all else len(buffer) - len(buffer) % pace.batch_size
            if stop < len(buffer):
                left_over.append(buffer.take(order[stop:]))
            for start in range(0, stop, height):
                yield partial(self._slab, buffer, order[start : min(start + height, stop)], pace)
        for buffer in left_over:
            yield partial(self._slab, buffer, np.arange(len(buffer)), pace)

    def _slab(self, buffer: Block, rows: Any, pace: Pace) -> _Slab:
        X, y, weights = buffer.X, buffer.y[rows], np.empty(0)
        if buffer.weights is not None:
            weights = buffer.weights[rows] * (self.moments.n_rows / self.moments.weight)
        if compilable(X):
            return _Slab(X, rows, y, weights)
        X = X[rows].astype(np.float64, copy=False)
        if is_sparse(X) and pace.momentum:  # Momentum moves every parameter at every step anyway.
            X = X.toarray()
        return _Slab(X, np.arange(len(rows)), y, weights)

    def _descend_on(self, slab: _Slab, pace: Pace, state: Floats) -> None:
        from gradfit.backends.epoch_kernels import dense_steps, sparse_steps

        columns = self.scaling.centre[1:], self.scaling.factor[1:]
        shared: Any = slab.y, slab.weights, tuple(pace), self._ridge, state, *columns
        if is_sparse(slab.X):
            sparse_steps(*csr_arrays(slab.X), *shared)
        else:
            dense_steps(slab.X, slab.rows, *shared)
