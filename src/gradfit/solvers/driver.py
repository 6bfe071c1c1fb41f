"""The one loop: it owns stopping, divergence, history and progress for every method."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gradfit import progress
from gradfit.errors import DivergenceError
from gradfit.messages import Message
from gradfit.objectives.objective import Point
from gradfit.objectives.scaling import Scaling
from gradfit.solvers.history import History, Recorder


@dataclass(frozen=True)
class Stopping:
    tol: float
    max_iter: int
    min_step: float | None = None
    target_cost: float | None = None


@dataclass(frozen=True)
class Method:
    """A method, set up for one problem."""

    steps: Callable[[Point], Iterator[Point]]
    """From a start, the points that follow, without end."""
    learning_rate: float | None = None
    momentum: float | None = None
    rate_limit: float | None = None
    """The rate past which the descent is sure to diverge, where that is known."""
    safe_rate: Callable[[], float] | None = None
    most_cost: float = math.inf
    """A descent that ends above this has diverged."""


@dataclass(frozen=True)
class Run:
    last: Point
    outcome: str
    n_iter: int
    history: History
    """With `beta` in the place of theta."""


def descend(method: Method, start: Point, stopping: Stopping, scaling: Scaling) -> Run:
    """Follow the method until a stopping rule holds. Raise if its cost blows up."""
    recorder = Recorder(len(start.beta))
    recorder.add(0, start)
    point, step, lowest = start, 0, start.cost
    outcome = _outcome(start, None, 0, stopping, scaling)
    doomed = (method.learning_rate or 0) > (method.rate_limit or math.inf)
    # Momentum may overshoot a long way and still recover, so only a vast cost is proof.
    ceiling = 1e12 * max(start.cost, 0 if math.isinf(method.most_cost) else method.most_cost)
    steps = method.steps(start)
    while outcome is None:
        previous, point, step = point, next(steps), step + 1
        if method.safe_rate and not point.cost <= (lowest * (1 + 1e-9) if doomed else ceiling):
            raise _divergence(method, step)
        lowest = min(lowest, point.cost)
        recorder.add(step, point)
        outcome = _outcome(point, previous, step, stopping, scaling)
        progress.report("Descending", step, None)
    if point.cost > max(method.most_cost, start.cost):
        raise _divergence(method, step)
    return Run(point, outcome, step, recorder.ending_at(step, point))


def _outcome(
    point: Point, previous: Point | None, step: int, stopping: Stopping, scaling: Scaling
) -> str | None:
    if stopping.tol and (point.gap <= stopping.tol or point.settled):
        return "converged"
    if stopping.target_cost is not None and point.cost <= stopping.target_cost:
        return "target_cost"
    if stopping.min_step is not None and previous is not None:
        moved = np.abs(scaling.scaled(point.beta - previous.beta)).max()
        if moved < stopping.min_step:
            return "min_step"
    return "max_iter" if step >= stopping.max_iter else None


def _divergence(method: Method, step: int) -> DivergenceError:
    assert method.safe_rate
    safe = _rounded_down(method.safe_rate())
    limit = f"it must be below {method.rate_limit:.3g}, and " if method.rate_limit else ""
    return DivergenceError(
        Message(
            f"The cost grew at learning_rate={method.learning_rate:g} (step {step:,}). On this data "
            f"{limit}{safe:g} works. Leave the rate unset to have it chosen."
        ),
        safe,
        None,  # type: ignore[arg-type]
    )


def _rounded_down(value: float) -> float:
    """To two digits, so that the rate in the message is the very one that is safe."""
    exponent = math.floor(math.log10(value)) - 1
    return float(f"{math.floor(value / 10.0**exponent)}e{exponent}")
