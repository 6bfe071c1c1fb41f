"""Read the data once, and choose any penalty that was left open."""

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from gradfit.design.training import Training
from gradfit.design.training_input import open_training
from gradfit.fitting.cross_validation import validated
from gradfit.fitting.first_pass import first_pass, refuse_remote_epochs
from gradfit.fitting.problem import Problem
from gradfit.fitting.route import category_to_eliminate
from gradfit.moments.moments import FullMoments
from gradfit.moments.scan import Scan
from gradfit.moments.spool import RowStore
from gradfit.options import Options

_MOST_HELD_CELLS = 1 << 20


@contextmanager
def prepared(
    data: Any, y: Any, options: Options, known: FullMoments | None = None
) -> Iterator[Problem]:
    """Temporary files, and the connection to a scheduler, last as long as this context."""
    refuse_remote_epochs(data, options)
    with ExitStack() as stack:
        if options.scheduler is not None:
            from gradfit.backends.dask_parts import connected

            stack.enter_context(connected(options.scheduler))
        training, found = first_pass(data, y, options, known)
        l1, l2 = (0.0 if each == "auto" else float(each) for each in (options.l1, options.l2))
        store = RowStore(stack, training.n_rows is not None, options.seed)
        reopen = _reopener(data, y, options, training, found)
        problem = Problem(training, found, options, l1, l2, store, reopen=reopen)
        if training.design.absorbed:
            from gradfit.fitting.absorbing import absorbed

            problem = absorbed(problem)
        elif name := category_to_eliminate(training, options):
            from gradfit.fitting.eliminating import eliminated

            problem = eliminated(problem, name)
        yield validated(problem) if found.folds else problem


def _reopener(
    data: Any, y: Any, options: Options, training: Training, found: Scan
) -> Callable[[], Training | None] | None:
    """How a picture can read the rows again. A model does not keep large data from being freed."""
    if options.scheduler is not None:
        return None
    if not all(map(os.path.isfile, training.paths)):  # A pipe cannot be opened twice.
        return lambda: training
    source: Callable[[], Any] = partial(_itself, list(training.paths) or data)
    if found.rows.n_cells > _MOST_HELD_CELLS and not training.paths:
        source = partial(_itself, None)
        with suppress(TypeError):
            source = weakref.ref(data)
    return lambda: (
        None if (given := source()) is None else open_training(given, y, options, identify=True)
    )


def _itself(value: Any) -> Any:
    return value
