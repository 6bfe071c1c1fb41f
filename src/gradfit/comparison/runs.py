"""One descent of a comparison."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gradfit.comparison.combinations import VARIED
from gradfit.errors import DivergenceError
from gradfit.fitting import solve
from gradfit.fitting.problem import Problem
from gradfit.messages import Message
from gradfit.model import Model
from gradfit.options import Options
from gradfit.results.result import Result
from gradfit.views.run_table import settings_label


@dataclass(frozen=True)
class ComparedRun:
    options: Mapping[str, Any]
    """What `fit` would take to repeat it."""
    varied: Mapping[str, Any]
    """Those of `options`, the method aside, that tell it from the other runs."""
    result: Result
    """The descent as far as it went, even if it diverged."""
    safe_rate: float | None = None
    """A rate that works, if it diverged."""

    @classmethod
    def of(
        cls, problem: Problem, given: Mapping[str, Any], varied: Collection[str]
    ) -> "ComparedRun":
        shown = {name: given[name] for name in VARIED[1:] if name in given and name in varied}
        try:
            return cls(given, shown, solve(problem, Options.of(given), time.perf_counter()))
        except DivergenceError as error:
            return cls(given, shown, error.result, error.safe_rate)

    @property
    def outcome(self) -> str:
        return self.result.outcome

    @property
    def model(self) -> Model | None:
        """None if it diverged."""
        return self.result if isinstance(self.result, Model) and self.safe_rate is None else None

    @property
    def method(self) -> str:
        return self.result.method

    @property
    def label(self) -> Message:
        return settings_label({"method": self.method, **self.varied}).reworded(self.result.language)


def compared(each: Sequence[Mapping[str, Any]], problem: Problem) -> Iterator[ComparedRun]:
    differing = {name for name in VARIED if len({given.get(name) for given in each} - {None}) > 1}
    for given in each:
        yield ComparedRun.of(problem, given, {"learning_rate", *differing})
