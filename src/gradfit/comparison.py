"""Methods, learning rates and step counts side by side, on one reading of the data."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from gradfit.errors import DataError, DivergenceError
from gradfit.fitting import solve, warn_of_losses
from gradfit.fitting.first_pass import refuse_remote_epochs
from gradfit.fitting.prepare import Problem, prepared
from gradfit.grid import Grid
from gradfit.model import Model
from gradfit.options import TAKEN_BY, Options, checked
from gradfit.views.summary import seconds
from gradfit.wording import number, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VARIED = ("method", "learning_rate", "max_iter")
_DEFAULT_METHODS = ("batch", "momentum", "conjugate")


@dataclass(frozen=True)
class Run:
    """One descent of a comparison."""

    options: Mapping[str, Any]
    """What `fit` would take to repeat it."""
    outcome: str
    """The model's, or `diverged`."""
    model: Model | None
    """None if it diverged."""
    safe_rate: float | None = None
    """A rate that works, if it diverged."""

    @property
    def method(self) -> str:
        return Options.of(self.options).descent

    @property
    def label(self) -> str:
        rate, limit = self.options.get("learning_rate"), self.options.get("max_iter")
        parts = [self.method, rate and f"rate {rate:g}", limit and f"up to {limit:,} steps"]
        return ", ".join(filter(None, parts))


@dataclass(frozen=True, repr=False)
class Comparison:
    """It prints as a table, and `plot` draws the cost curves."""

    runs: tuple[Run, ...]
    notes: tuple[str, ...]

    def plot(self) -> "Figure":
        from gradfit.views import plots

        return plots.compare([(run.label, run.model) for run in self.runs])

    def to_dict(self) -> dict[str, Any]:
        """Each run's options, outcome and `Model.to_dict`, and the notes."""
        runs = [
            {**vars(run), "model": run.model.to_dict() if run.model else None} for run in self.runs
        ]
        return {"runs": runs, "notes": list(self.notes)}

    def _grid(self) -> Grid:
        rows = []
        for run in self.runs:
            model, rate = run.model, run.options.get("learning_rate")
            if model is None:
                figures = [f"diverged ({run.safe_rate:g} works)", "", "", "", ""]
            else:
                rate, steps = model.learning_rate, f"{model.n_iter:,}"
                cost, gap = number(model.cost), f"{model.gap:.2g}"
                figures = [run.outcome, steps, seconds(model.seconds), cost, gap]
            rows.append([run.method, f"{rate:.4g}" if rate else "", *figures])
        return Grid(["method", "rate", "outcome", "steps", "time", "cost", "gap"], rows, (0, 2))

    def __str__(self) -> str:
        notes = "\n".join(f"- {printable(note)}" for note in self.notes)
        return "\n\n".join(filter(None, [self._grid().text(), notes and f"Notes\n{notes}"]))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self._grid().html()


def compare(data: Any, y: Any = None, **options: Any) -> Comparison:
    """Run every combination of the lists given for `method`, `learning_rate` and `max_iter`.

    All else is as for `fit`. A setting goes only to the methods that take it. With no method and
    no setting that implies one, batch, momentum and conjugate descent are compared.

    >>> runs = compare([1, 2, 3, 4], [5, 7, 9, 12], learning_rate=[0.5, 5]).runs
    >>> [run.outcome for run in runs]
    ['converged', 'diverged']
    """
    combinations = [(given, Options.of(given)) for given in _combinations(options)]
    for _, settings in combinations:
        refuse_remote_epochs(data, settings)
    with np.errstate(all="ignore"), prepared(data, y, combinations[0][1]) as problem:
        runs = tuple(_run(problem, *combination) for combination in combinations)
    warn_of_losses(problem)
    return Comparison(runs, (*problem.training.notes, *problem.scan.row_counts.notes()))


def _run(problem: Problem, given: Mapping[str, Any], options: Options) -> Run:
    try:
        model = solve(problem, options, time.perf_counter())
    except DivergenceError as error:
        return Run(given, "diverged", None, error.safe_rate)
    return Run(given, model.outcome, model)


def _combinations(options: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    lists = {name: _as_list(name, options.get(name)) for name in _VARIED}
    common = {name: value for name, value in options.items() if name not in _VARIED}
    settings = {name for name in TAKEN_BY if options.get(name) is not None}
    if lists["method"] == [None] and not settings and common.get("loss") != "huber":
        lists["method"] = [*_DEFAULT_METHODS[: 2 if Options.of(common).proximal else 3]]
    # A setting that no method here takes stays in, to be refused as it would be by `fit`.
    takers = {name: set(TAKEN_BY[name]).intersection(lists["method"]) for name in settings}
    for method in lists["method"]:
        spared = {name for name in settings if takers[name] and method not in takers[name]}
        rates = [None] if "learning_rate" in spared else lists["learning_rate"]
        for varied in product([method], rates, lists["max_iter"]):
            given = {**common, **dict(zip(_VARIED, varied, strict=True))}
            yield {
                name: each
                for name, each in given.items()
                if each is not None and name not in spared
            }


def _as_list(name: str, value: Any) -> list[Any]:
    values = list(value) if np.iterable(value) and not isinstance(value, str) else [value]
    if not values:
        raise DataError(f"{name} is an empty list, so there is nothing to compare.")
    return [each if each is None else checked(name, each) for each in values]
