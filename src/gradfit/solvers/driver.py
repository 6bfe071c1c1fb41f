"""The one loop: it owns stopping, divergence, history and progress for every method."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from gradfit import progress
from gradfit.backends.arrays import Floats
from gradfit.messages import Message
from gradfit.objectives.optimum import Optimum
from gradfit.objectives.scaling import Scaling
from gradfit.solvers.history import Path, Recorder
from gradfit.solvers.steps import Steps

Measure = Callable[[Floats], tuple[Floats, Floats, float]]
"""From rows of `beta` to their costs, their gaps, and the gap that rounding alone may leave."""

# Where rounding error ends a descent, this gap, or nine digits of the fit, counts as converged.
_NEGLIGIBLE_GAP = 1e-8
_STAGE = Message("Descending")
_CLEAR_GROWTH, _CLEAR_STEPS, _VAST_GROWTH = 100, 10, 1e12


class Stopping(NamedTuple):
    tol: float
    max_iter: int
    unit: float
    """That of the gap."""
    min_step: float | None = None
    target_cost: float | None = None
    to_the_end: bool = False
    """Go on past `tol`, for as long as the method has steps to take."""


@dataclass(frozen=True)
class Method:
    """A method, set up for one problem and one start."""

    steps: Iterator[Steps]
    """They end when the method has nothing more to gain."""
    learning_rate: float | None = None
    momentum: float | None = None
    rate_limit: float | None = None
    """The rate past which the descent is sure to diverge, where that is known."""
    safe_rate: Callable[[], float] | None = None
    most_cost: float = math.inf
    """A descent that ends above this has diverged."""


class Run(NamedTuple):
    path: Path
    gap: float
    outcome: str
    phases: tuple[tuple[str, int], ...]
    """Each kind of step that was taken, and how many."""
    precise: Optimum | None
    measured: bool
    """Whether the last point was judged by the `Measure`, and not by its own method."""

    @property
    def beta(self) -> Floats:
        return self.path.beta[-1]  # type: ignore[no-any-return]

    @property
    def n_iter(self) -> int:
        return int(self.path.step[-1])


def descend(
    method: Method, start: Steps, measure: Measure, stopping: Stopping, scaling: Scaling
) -> Run:
    """Follow the method until a stopping rule holds, or it diverges."""
    recorder, phases = Recorder(start.beta.shape[1]), dict[str, int]()
    unstable = (method.learning_rate or 0) > (method.rate_limit or math.inf)
    n_points, outcome, last = 0, None, start
    for steps in chain([start], method.steps):
        costs, gaps, rounding = steps.cost, steps.gap, 0.0
        if measured := costs is None or gaps is None:
            costs, gaps, rounding = measure(steps.beta)
        assert costs is not None
        assert gaps is not None
        if not n_points:
            first_cost = lowest = float(costs[0])
        rules = list(
            _rules(stopping, scaling, steps.beta, last.beta, n_points, costs, gaps, rounding)
        )
        if method.safe_rate:
            rules.insert(0, ("diverged", _blown_up(method, unstable, first_cost, n_points, costs)))
        count = min(len(costs), stopping.max_iter + 1 - n_points)
        outcome = "max_iter" if n_points + count > stopping.max_iter else None
        for name, holds in reversed(rules):
            if holds[at := int(holds.argmax())] and at < count:
                outcome, count = name, at + 1
        count -= outcome == "diverged" and not math.isfinite(costs[count - 1])
        if count:
            recorder.add(n_points, steps, costs, count)
            phases[steps.kind] = phases.get(steps.kind, 0) + count
            last, gap, cost = steps, float(gaps[count - 1]), float(costs[count - 1])
            lowest = min(lowest, float(costs[:count].min())) if unstable else lowest
            n_points += count
        if outcome:
            break
        progress.report(_STAGE, n_points - 1, None)
    if outcome is None and not stopping.tol:
        outcome = _zero_steps(recorder, phases, last, cost, n_points, stopping)
    path = recorder.path()
    if cost > (lowest * (1 + 1e-9) if unstable else max(method.most_cost, first_cost)):
        outcome = "diverged"
    elif outcome in (None, "converged") or (outcome != "diverged" and gap <= stopping.tol > 0):
        outcome = "converged" if _is_near(path.beta[-1], gap, stopping) else "stalled"
    phases.pop(start.kind)
    return Run(path, gap, outcome or "", tuple(phases.items()), last.precise, measured)


def _is_near(beta: Floats, gap: float, stopping: Stopping) -> bool:
    if gap <= max(stopping.tol, _NEGLIGIBLE_GAP):
        return True
    return bool(gap * stopping.unit <= max(1e-14 * abs(beta[0]), 1e-9 * np.abs(beta[1:]).max()))


def _rules(
    stopping: Stopping,
    scaling: Scaling,
    betas: Floats,
    before: Floats,
    n_before: int,
    costs: Floats,
    gaps: Floats,
    rounding: float,
) -> Iterator[tuple[str, np.ndarray]]:
    """Each rule's outcome, and at which of these steps it holds. The first has precedence."""
    if stopping.tol and not stopping.to_the_end:
        yield "converged", gaps <= max(stopping.tol, rounding)
    if stopping.target_cost is not None:
        yield "target_cost", costs <= stopping.target_cost
    if stopping.min_step is not None and n_before:
        moves = scaling.scaled(np.diff(betas, axis=0, prepend=before[-1:]))
        yield "min_step", np.abs(moves).max(axis=1) < stopping.min_step


def _blown_up(
    method: Method, unstable: bool, first_cost: float, n_before: int, costs: Floats
) -> np.ndarray:
    """Where the growth is plain to see.

    Momentum may overshoot a long way and still recover, so only a vast cost is proof by itself.
    """
    usual = max(first_cost, 0 if math.isinf(method.most_cost) else method.most_cost)
    blown = ~(costs <= _VAST_GROWTH * usual)
    if unstable:
        late = np.arange(n_before, n_before + len(costs)) >= _CLEAR_STEPS
        blown |= late & (costs > _CLEAR_GROWTH * first_cost)
    return blown


def _zero_steps(
    recorder: Recorder,
    phases: dict[str, int],
    last: Steps,
    cost: float,
    n_points: int,
    stopping: Stopping,
) -> str:
    """With no tolerance, a method that has nothing more to gain takes steps of length zero."""
    count = 1 if stopping.min_step else stopping.max_iter + 1 - n_points
    beta = np.broadcast_to(last.beta[-1], (count, last.beta.shape[1]))
    gradient = None if last.gradient is None else np.broadcast_to(last.gradient[-1], beta.shape)
    still = Steps(last.kind, beta, gradient=gradient)
    recorder.add(n_points, still, np.broadcast_to(cost, count), count)
    phases[last.kind] += count
    return "min_step" if stopping.min_step else "max_iter"


def rounded_down(rate: float) -> float:
    """To two digits, so that the rate in a message is the very one that is safe."""
    exponent = math.floor(math.log10(rate)) - 1
    return float(f"{math.floor(rate / 10.0**exponent)}e{exponent}")
