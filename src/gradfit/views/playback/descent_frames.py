"""The frames in which a descent is played: the fit's own or, if that was very short, a replay."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.cached import cached_property
from gradfit.messages import Message
from gradfit.options import STOCHASTIC
from gradfit.results.cost_surface import CostSurface
from gradfit.results.replay import replay
from gradfit.results.result import Result
from gradfit.solvers.history import History
from gradfit.views.descent_words import run_title, steps_taken
from gradfit.views.labels import amount

_MOST_FRAMES = 44


@dataclass(frozen=True)
class DescentFrames:
    result: Result
    history: History
    surface: CostSurface
    title: Message
    replayed: bool = False

    @classmethod
    def own(cls, result: Result) -> "DescentFrames":
        return cls(result, result.history, result.surface, run_title(result))

    @classmethod
    def of(cls, result: Result) -> "DescentFrames":
        # A method that the user named is replaced only if it has almost no steps to show.
        brief = result.n_iter < (10 if result.method == "auto" else 3) and result.finished
        if not (brief or _lost_to_rounding(result)) or (slow := replay(result)) is None:
            return cls.own(result)
        values = {"rate": slow.learning_rate, "steps": steps_taken(result)}
        title = Message(
            "Untuned batch descent at rate {rate:g} (the fit itself took {steps})", **values
        )
        if not slow.converged:
            title = Message(
                "Untuned batch descent at rate {rate:g}, stopped short (the fit itself took "
                "{steps})",
                **values,
            )
        return cls(result, slow.history, slow.surface, title, replayed=True)

    @property
    def in_epochs(self) -> bool:
        return self.result.method in STOCHASTIC and not self.replayed

    @cached_property
    def entries(self) -> NDArray[np.intp]:
        """Each frame's entry of the history.

        Half are spaced by the change in cost, and half by the logarithm of the step. Spaced
        evenly, all the motion would fall between the first two.
        """
        step, cost = self.history.step, self.history.cost
        if len(step) <= _MOST_FRAMES:
            return np.arange(len(step))
        distance = np.sqrt(cost - cost.min())
        travelled = np.r_[0, np.cumsum(np.abs(np.diff(distance)))]
        progress = travelled / (travelled[-1] or 1) + np.log1p(step) / np.log1p(step[-1])
        found = np.searchsorted(progress, np.linspace(0, progress[-1], _MOST_FRAMES)[:-1])
        # Several frames can fall on one long early step. Move the repeats to the steps after it.
        order = np.arange(len(found))
        found = np.maximum.accumulate(found - order) + order
        return np.append(found[found < len(step) - 1], len(step) - 1)

    def lines(self) -> Floats:
        """Each frame's level and coefficients, about the origin of the model's predictor."""
        predictor, parameters = self.result.predictor, self.history.theta[self.entries]
        if self.replayed:
            return parameters
        # Ordinary powers cancel, so only the difference from the last step is converted from them.
        lines = self.result.design.contract((parameters - self.result.theta).T).T
        lines[:, 0] += lines[:, 1:] @ predictor.origin
        lines += np.r_[predictor.level, predictor.coef]
        return lines

    def captions(self) -> list[Message]:
        return [self._caption(entry) for entry in self.entries]

    def _caption(self, entry: int) -> Message:
        step, cost = self.history.step, self.history.cost
        values = {"k": step[entry], "n": step[-1], "cost": amount(cost[entry], 4)}
        if self.in_epochs:
            return Message("epoch {k} of {n} · cost {cost}", **values)
        return Message("step {k} of {n} · cost {cost}", **values)


def _lost_to_rounding(result: Result) -> bool:
    """Whether the history's ordinary powers cancel so badly that its curves cannot be drawn.

    That takes a high degree far from zero, such as the tenth power of a year.
    """
    history = result.history
    rounding = EPSILON * float(np.abs(history.theta[:, 0]).max())
    return result.design.degree > 1 and rounding > 1e-4 * float(np.sqrt(history.cost.max()))
