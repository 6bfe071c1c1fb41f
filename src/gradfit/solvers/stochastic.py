"""Stochastic and mini-batch descent: the Widrow-Hoff rule, one epoch to a step of the driver.

A given rate runs the textbook rule and nothing else. Left to choose, the rate starts from the
length of a typical row and falls as 1/t at a speed set by the flattest curvature, and the result
is a running mean of the iterates (Polyak and Juditsky, 1992).
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from gradfit.backends import threads
from gradfit.backends.arrays import Floats, entries_per_row
from gradfit.backends.blocks import Block
from gradfit.backends.epoch_rows import EpochRows
from gradfit.cached import cached_property
from gradfit.moments.moments import Moments
from gradfit.objectives.penalty import Penalty
from gradfit.objectives.scaling import Scaling
from gradfit.objectives.standardization import Standardization
from gradfit.options import Options
from gradfit.solvers.driver import Method
from gradfit.solvers.history import MOST_TABULATED_TERMS
from gradfit.solvers.rates import SCHEDULES, Spectrum
from gradfit.solvers.steps import Steps

_RECORDED_UPDATES = 256
"""So many of the first updates are recorded one by one, for the picture of the path."""
_DEFAULT_BATCH_SIZE = 32
_RUN_CELLS = 1 << 21
# With the rate at this many times 1/(flattest·t), the start's error decays as fast as t⁻⁴.
_DECAY_POWER = 4.0


class RowSlope(NamedTuple):
    """A loss's slope at a row: its residual times `gain`, within any bounds that are not zero."""

    gain: float = 1.0
    above: float = 0.0
    below: float = 0.0


class EpochSettings(NamedTuple):
    """The kernels' settings, in the order in which they unpack them."""

    batch_size: int
    seen: int
    rate: float
    decay: float
    momentum: float
    intercept: float
    tuned: bool
    slope: tuple[float, ...]


@dataclass(frozen=True)
class EarlierBatches:
    """How far a fit that goes batch by batch had got before this one."""

    n_rows: int = 0
    n_epochs: int = 0


@dataclass(frozen=True)
class Epochs:
    """The rows, and how to go through them."""

    standardization: Standardization
    penalty: Penalty
    scaling: Scaling
    moments: Moments
    shuffle_buffers: Callable[[np.random.Generator | None], Iterator[Block]]
    options: Options
    earlier: EarlierBatches
    row_slope: Callable[[Floats], RowSlope] = lambda beta: RowSlope()
    """For the epoch that starts from this `beta`."""
    stiffness: float = 1.0
    """The loss's curvature, as a multiple of the squared loss's."""
    schedule: Callable[[int], float] | None = None
    """A loss's own, where the options name none."""

    def method(self, curvature: Spectrum, beta: Floats) -> Method:
        options, scaling, standardization = self.options, self.scaling, self.standardization
        batch_size = 1 if options.descent == "stochastic" else options.batch_size
        batch_size = min(batch_size or _DEFAULT_BATCH_SIZE, self.moments.n_rows)
        momentum, rate, decay = options.momentum or 0.0, options.learning_rate, 0.0
        if rate is None:
            typical = float(scaling.scale @ scaling.scale + scaling.mean @ scaling.mean) or 1.0
            rate = (1 - momentum) / (curvature.steepest + self.stiffness * typical / batch_size)
            if options.schedule is None:
                decay = rate / (1 - momentum) * curvature.flattest / batch_size / _DECAY_POWER
        tuned = options.learning_rate is None
        # Plain types, so that one compilation serves whatever types the options had.
        reals = float(rate), float(decay), float(momentum), float(standardization.intercept)
        settings = EpochSettings(int(batch_size), self.earlier.n_rows, *reals, tuned, ())
        return Method(
            self._steps(settings, beta),
            rate,
            options.momentum,
            None,
            self._safe_rate,
            # A constant rate hovers above the optimum, but not this far above predicting zero.
            np.inf if tuned else 100 * standardization.y_square,
        )

    @cached_property
    def _ridge(self) -> Floats:
        return (self.penalty.ridge * self.scaling.scale**2)[1:]

    def _safe_rate(self) -> float:
        """A rate at which even the longest and heaviest possible row does not overshoot."""
        moments, centre = self.moments, self.scaling.centre
        longest = np.maximum(moments.high - centre, centre - moments.low) * self.scaling.factor
        heaviest = moments.heaviest * moments.n_rows / moments.weight
        stiffest = self.stiffness * heaviest * (1 + longest[1:] @ longest[1:]) + self._ridge.max()
        return float((1 - (self.options.momentum or 0)) / stiffest)

    def _steps(self, settings: EpochSettings, beta: Floats) -> Iterator[Steps]:
        options, scaling, rng = self.options, self.scaling, None
        if options.shuffle is not False:
            rng = np.random.default_rng([options.seed, self.earlier.n_rows])
        schedule = self.schedule or SCHEDULES[options.schedule or "constant"]
        first_rate = settings.rate
        state = np.zeros((3, len(beta)))
        average = state[0] = scaling.scaled(beta)
        n_to_record = _RECORDED_UPDATES * (len(beta) <= MOST_TABULATED_TERMS)
        for epoch in count():
            settings = settings._replace(rate=first_rate * schedule(self.earlier.n_epochs + epoch))
            settings = settings._replace(slope=tuple(map(float, self.row_slope(beta))))
            first, within = settings.seen, list[Floats]()
            with closing(threads.in_order(self._shuffled(rng, settings))) as prepared:
                for rows in prepared:
                    for piece in rows.pieces(settings.batch_size, n_to_record):
                        piece.descend(settings, self._ridge, state, scaling.centre, scaling.factor)
                        settings = settings._replace(seen=settings.seen + len(piece.y))
                        if n_to_record:
                            within.append(state[0].copy())
                            n_to_record -= 1
            if settings.tuned:
                # Weights that grow with the epoch's number let the early, far iterates fade.
                share = (_DECAY_POWER + 1) / (_DECAY_POWER + 1 + epoch)
                average = average + share * (state[2] / (settings.seen - first) - average)
            state[2] = 0.0
            passed = scaling.beta(np.array(within)) if within else None
            beta = scaling.beta(average if settings.tuned else state[0])
            yield Steps(options.descent, beta[None], within=passed)

    def _shuffled(
        self, rng: np.random.Generator | None, settings: EpochSettings
    ) -> Iterator[Callable[[], EpochRows]]:
        """Tasks that get the next rows ready, in whole batches, while the kernel is on the last."""
        left_over: list[Block] = []
        # Momentum moves every parameter at every step, so sparse rows would gain nothing.
        densify, mean_weight = bool(settings.momentum), self.moments.weight / self.moments.n_rows
        prepare = partial(EpochRows.of, densify=densify, mean_weight=mean_weight)
        for buffer in self.shuffle_buffers(rng):
            if left_over:
                buffer = Block.join([left_over.pop(), buffer])
            order = np.arange(len(buffer)) if rng is None else rng.permutation(len(buffer))
            width = (buffer.X.shape[1] if densify else entries_per_row(buffer.X)) + 8
            height = max(1, _RUN_CELLS // width // settings.batch_size) * settings.batch_size
            # The end of a buffer that fills no batch waits for the next buffer, if there is one.
            is_all = len(buffer) == self.moments.n_rows
            stop = len(buffer) if is_all else len(buffer) - len(buffer) % settings.batch_size
            if stop < len(buffer):
                left_over.append(buffer.take(order[stop:]))
            for start in range(0, stop, height):
                yield partial(prepare, buffer, order[start : min(start + height, stop)])
        for buffer in left_over:
            yield partial(prepare, buffer, np.arange(len(buffer)))
