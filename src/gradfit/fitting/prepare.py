"""Read the data once, and hold the problem in whichever form is the cheaper to descend on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from gradfit.backends import compiling, threads
from gradfit.design.training import Training
from gradfit.fitting.first_pass import first_pass, refuse_remote_epochs
from gradfit.moments import spool
from gradfit.moments.moments import DiagonalMoments
from gradfit.moments.rows import Rows
from gradfit.moments.scan import Scan
from gradfit.objectives.objective import Penalty
from gradfit.objectives.quadratic import Quadratic
from gradfit.objectives.standardization import Standardization
from gradfit.options import Options
from gradfit.solvers.cross_validation import remeasured_rmse, validate
from gradfit.solvers.direct import Solver
from gradfit.solvers.stochastic import EarlierBatches

_USUAL_PASSES = 20


class Problem:
    """One reading of the data, on which any number of descents can run."""

    def __init__(
        self,
        training: Training,
        found: Scan,
        options: Options,
        stack: ExitStack,
        earlier: EarlierBatches | None = None,
    ) -> None:
        """`earlier` is given batch by batch: its rows are in the moments, and cannot be read."""
        self.training, self.scan, self.design = training, found, training.design
        self.moments, self.rows, self.earlier = found.moments, found.rows, earlier
        self._options, self._stack = options, stack
        self._stored: dict[bool, spool.Stored] = {}
        self.standardization = Standardization.of(self.moments, options.fit_intercept)
        self.validation = validate(found.splits, self.moments, options) if found.splits else None
        self.l1 = self.validation.l1 if self.validation else float(options.l1)
        self.l2 = self.validation.l2 if self.validation else float(options.l2)
        self.penalty = Penalty.of(
            self.standardization, self.l1, self.l2, options.standardize_penalty, options.positive
        )
        self.quadratic: Quadratic | None = None
        """The problem as moments, once they have been formed."""
        if not isinstance(self.moments, DiagonalMoments):
            optimum = self.as_moments().optimum
            dealt = isinstance(options.cv, int) and not options.penalised
            if self.validation and dealt and optimum.remeasured:
                rmse = remeasured_rmse(self.rows, self.standardization, optimum, options)
                self.validation = replace(self.validation, rmse=rmse or self.validation.rmse)

    def as_moments(self) -> Quadratic:
        if self.quadratic is None:
            if isinstance(self.moments, DiagonalMoments):
                self.moments = self.rows.full_moments()
            solver = Solver(
                self.standardization,
                self.moments,
                self.penalty,
                None if self.earlier and self.earlier.n_rows else self.rows,
                min(self._options.tol or 1.0, 1e-10),
                self.design.powers is not None,
            )
            self.quadratic = Quadratic(self.standardization, self.penalty, solver.solve())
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
def prepared(data: Any, y: Any, options: Options) -> Iterator[Problem]:
    """Temporary files, and the connection to a scheduler, last as long as this context."""
    refuse_remote_epochs(data, options)
    with ExitStack() as stack:
        if options.scheduler is not None:
            from gradfit.backends.dask_parts import connected

            stack.enter_context(connected(options.scheduler))
        training, found = first_pass(data, y, options)
        yield Problem(training, found, replace(options, fit_intercept=training.design.intercept), stack)
