"""Read the data once, and hold the problem in whichever form is the cheaper to descend on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from gradfit import threads
from gradfit.arrays import is_dask, is_on_device
from gradfit.descent.stochastic import Earlier
from gradfit.design.opening import open_training
from gradfit.design.totals import may_have_totals
from gradfit.design.training import Training
from gradfit.errors import DataError
from gradfit.fitting.route import steps_on_rows
from gradfit.options import STOCHASTIC, Options
from gradfit.problem import compiling, spool
from gradfit.problem.frame import Frame
from gradfit.problem.objective import Penalty
from gradfit.problem.optimum import Solver
from gradfit.problem.quadratic import Quadratic
from gradfit.problem.rows import Rows
from gradfit.problem.scan import Scan, scan
from gradfit.problem.validation import remeasured_rmse, validate

_USUAL_PASSES = 20


class Problem:
    """One reading of the data, on which any number of descents can run."""

    def __init__(
        self,
        training: Training,
        found: Scan,
        options: Options,
        stack: ExitStack,
        earlier: Earlier | None = None,
    ) -> None:
        """`earlier` is given batch by batch: its rows are in the moments, and cannot be read."""
        self.training, self.scan, self.design = training, found, training.design
        self.moments, self.rows, self.earlier = found.moments, found.rows, earlier
        self._options, self._stack = options, stack
        self._stored: dict[bool, spool.Stored] = {}
        self.frame = Frame.of(self.moments, options.fit_intercept)
        self.validation = validate(found.splits, self.moments, options) if found.splits else None
        self.l1 = self.validation.l1 if self.validation else float(options.l1)
        self.l2 = self.validation.l2 if self.validation else float(options.l2)
        self.penalty = Penalty.of(
            self.frame, self.l1, self.l2, options.standardize_penalty, options.positive
        )
        self.quadratic: Quadratic | None = None
        """The problem as moments, once they have been formed."""
        if not self.moments.diagonal:
            optimum = self.as_moments().optimum
            dealt = isinstance(options.cv, int) and not options.penalised
            if self.validation and dealt and optimum.remeasured:
                rmse = remeasured_rmse(self.rows, self.frame, optimum, options)
                self.validation = replace(self.validation, rmse=rmse or self.validation.rmse)

    def as_moments(self) -> Quadratic:
        if self.quadratic is None:
            if self.moments.diagonal:
                self.moments = self.rows.full_moments()
            solver = Solver(
                self.frame,
                self.moments,
                self.penalty,
                None if self.earlier and self.earlier.n_rows else self.rows,
                min(self._options.tol or 1.0, 1e-10),
                self.design.powers is not None,
            )
            self.quadratic = Quadratic(self.frame, self.penalty, solver.solve())
        return self.quadratic

    def for_many_passes(self) -> Rows:
        """The rows, made cheap to read again and again."""
        # Between passes, BLAS's idle threads would spin on the cores that the next one needs.
        self._stack.enter_context(threads.serial_blas.held())
        if not self.rows.blocks.remote:
            self.rows = self.stored(mix=False).rows
        compiled = self.rows.compiled or compiling.pays(_USUAL_PASSES * self.rows.n_cells)
        return replace(self.rows, compiled=compiled)

    def stored(self, mix: bool) -> spool.Stored:
        if mix not in self._stored:
            seed = self._options.seed if mix else None
            in_memory = self.training.n_rows is not None
            self._stored[mix] = self._stack.enter_context(spool.stored(self.rows, in_memory, seed))
        return self._stored[mix]


@contextmanager
def posed(data: Any, y: Any, options: Options) -> Iterator[Problem]:
    """Temporary files, and the connection to a scheduler, last as long as this context."""
    refuse_remote_epochs(data, options)
    with ExitStack() as stack:
        if options.scheduler is not None:
            from gradfit.design import cluster

            stack.enter_context(cluster.connected(options.scheduler))
        training = open_training(data, y, options)
        found = _first_pass(training, options)
        if training.audited and may_have_totals(found.tally.ledger):
            records, training = training.records, training.audited(training)
            found = found if training.records is records else _first_pass(training, options)
        yield Problem(training, found, options, stack)


def _first_pass(training: Training, options: Options) -> Scan:
    return scan(training, options, diagonal=steps_on_rows(training, options, training.n_rows) > 0)


def refuse_remote_epochs(data: Any, options: Options) -> None:
    if options.descent in STOCHASTIC and (options.scheduler or is_dask(data) or is_on_device(data)):
        raise DataError(
            f"Method {options.descent} takes one step after another on single rows, so it cannot "
            "use a Dask cluster or a GPU. Use method auto, batch, momentum or conjugate."
        )
