"""Methods, scalings, learning rates and step counts side by side, on one reading of the data."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from gradfit import atomic
from gradfit.atomic import AnyPath
from gradfit.comparison import combinations, default_grid
from gradfit.comparison.runs import ComparedRun, compared
from gradfit.fitting import warn_of_losses
from gradfit.fitting.first_pass import refuse_remote_epochs
from gradfit.fitting.prepare import prepared
from gradfit.fitting.problem import Problem
from gradfit.grid import Grid
from gradfit.language import Worded, in_own_language, speaking
from gradfit.messages import Message
from gradfit.options import Options, takes
from gradfit.table import Table
from gradfit.views import run_table
from gradfit.views.notebook import Embedded
from gradfit.views.summary import notes_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Comparison(Worded):
    """It prints as a table, `plot` draws the cost curves, and `report` plays the runs."""

    runs: tuple[ComparedRun, ...]
    notes: tuple[Message, ...]
    _wider: "Callable[[], Comparison] | None" = field(default=None, compare=False)
    """Runs what the report shows, if the user gave no list."""

    def plot(self, *, ax: Any = None, language: str | None = None) -> "Figure":
        """The cost curves. `ax` is one or two Matplotlib axes to draw on."""
        from gradfit.views import plots

        with speaking(language or self.language):
            return plots.compare([(run.label, run.result) for run in self.runs], ax)

    def report(self, path: AnyPath | None = None, *, language: str | None = None) -> Embedded:
        """One offline page on which to choose and play the runs, as `Model.report` gives it.

        If no option was a list, it reads the data again, and runs each method and scaling at
        rates from too slow to diverging.
        """
        with speaking(language or self.language):
            return (self._wider() if self._wider else self)._page(path)

    def _page(self, path: AnyPath | None) -> Embedded:
        from gradfit.views.pages import lab

        content = lab.render([(run.varied, run.result) for run in self.runs], self.notes)
        if path is not None:
            sample = self.runs[0].result.training_sample
            atomic.refuse_overwriting(path, sample.paths if sample else ())
            atomic.write(path, content)
        return Embedded(content, "text/html")

    @in_own_language
    def table(self) -> Table:
        """A row for each run, with its settings and its figures."""
        return run_table.table([(run.varied, run.result) for run in self.runs])

    def to_dict(self) -> dict[str, Any]:
        """Each run's options, outcome and `Model.to_dict`, and the notes."""
        runs = [
            {
                "options": run.options,
                "outcome": run.outcome,
                "model": run.model.to_dict() if run.model else None,
                "safe_rate": run.safe_rate,
            }
            for run in self.runs
        ]
        return {"runs": runs, "notes": list(self.notes)}

    def _grid(self) -> Grid:
        return run_table.grid(self.table(), [run.safe_rate for run in self.runs])

    @in_own_language
    def __repr__(self) -> str:
        return "\n\n".join([self._grid().text(), *notes_text(Message("Notes"), self.notes)])

    @in_own_language
    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        return f'{self._grid().html()}<ul class="tex2jax_ignore mathjax_ignore">{notes}</ul>'


@takes(combinations.OptionLists)
def compare(data: Any, y: Any = None, **options: Any) -> Comparison:
    """Run every combination of the lists given for some options of `fit`.

    Those are `method`, `scaling`, `learning_rate`, `momentum`, `batch_size` and `max_iter`. A
    setting goes only to the methods that take it. With no method and no setting that implies one,
    batch, momentum and conjugate descent are compared.

    >>> runs = compare([1, 2, 3, 4], [5, 7, 9, 12], learning_rate=[0.5, 5]).runs
    >>> [run.outcome for run in runs]
    ['converged', 'diverged']
    """
    with speaking(options.get("language")):
        each = combinations.of(options)
        runs, notes = _run(data, y, each, partial(compared, each))
        wider = partial(compare_widely, data, y, **options)
        return Comparison(runs, notes, None if combinations.has_list(options) else wider)


def compare_widely(data: Any, y: Any = None, **options: Any) -> Comparison:
    """As `compare`, but with no list it varies the method, scaling and rate that are unset."""
    each = combinations.of(options)
    if combinations.has_list(options):
        return Comparison(*_run(data, y, each, partial(compared, each)))
    return Comparison(*_run(data, y, each, partial(default_grid.runs, options)))


def _run(
    data: Any,
    y: Any,
    each: Sequence[Mapping[str, Any]],
    runs_on: Callable[[Problem], Iterator[ComparedRun]],
) -> tuple[tuple[ComparedRun, ...], tuple[Message, ...]]:
    settings = [Options.of(given) for given in each]
    for options in settings:
        refuse_remote_epochs(data, options)
    with np.errstate(all="ignore"), prepared(data, y, settings[0]) as problem:
        runs = tuple(runs_on(problem))
    warn_of_losses(problem)
    notes = (*problem.training.notes, *problem.scan.row_counts.notes())
    return runs, tuple(note.reworded() for note in notes)
