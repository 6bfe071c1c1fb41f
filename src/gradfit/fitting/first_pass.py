"""Open the data and scan it, again if the first scan shows that rows have to be left out."""

from typing import Any

from gradfit.backends.arrays import is_dask, is_on_device
from gradfit.design.training import Training
from gradfit.design.training_input import open_training
from gradfit.errors import DataError
from gradfit.fitting.route import steps_on_rows
from gradfit.inputs.summary_rows import may_have_totals
from gradfit.moments.scan import Scan, scan
from gradfit.options import STOCHASTIC, Options


def first_pass(data: Any, y: Any, options: Options) -> tuple[Training, Scan]:
    training = open_training(data, y, options)
    found = _scanned(training, options)
    if training.audited and may_have_totals(found.row_counts.ledger):
        records, training = training.records, training.audited(training)
        found = found if training.records is records else _scanned(training, options)
    return training, found


def _scanned(training: Training, options: Options) -> Scan:
    return scan(training, options, diagonal=steps_on_rows(training, options, training.n_rows) > 0)


def refuse_remote_epochs(data: Any, options: Options) -> None:
    if options.descent in STOCHASTIC and (options.scheduler or is_dask(data) or is_on_device(data)):
        raise DataError(
            f"Method {options.descent} takes one step after another on single rows, so it cannot "
            "use a Dask cluster or a GPU. Use method auto, batch, momentum or conjugate."
        )
