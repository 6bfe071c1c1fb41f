"""Open the data and scan it."""

from dataclasses import replace
from functools import partial
from typing import Any

from gradfit.design.training import Training
from gradfit.design.training_input import with_training
from gradfit.errors import DataError
from gradfit.fitting.notes.suspect_values import suspect_values
from gradfit.fitting.route import category_to_eliminate, steps_on_rows
from gradfit.inputs.dispatch import is_elsewhere
from gradfit.moments.moments import FullMoments
from gradfit.moments.scan import Scan, scan
from gradfit.options import STOCHASTIC, Options


def first_pass(
    data: Any, y: Any, options: Options, known: FullMoments | None
) -> tuple[Training, Scan]:
    return with_training(data, y, options, partial(_scanned, options, known))


def _scanned(
    options: Options, known: FullMoments | None, training: Training
) -> tuple[Training, Scan]:
    diagonal, gather = steps_on_rows(training, options, training.n_rows) > 0, None
    if training.design.absorbed:
        from gradfit.effects.level_sums import gatherer  # It loads Numba.

        gather = gatherer(
            training.design.absorbed, len(training.design.terms), training.records.remote
        )
    elif name := category_to_eliminate(training, options):
        from gradfit.fitting.eliminating import category_gatherer

        diagonal, gather = True, category_gatherer(training, name)
    found = scan(training, options, diagonal=diagonal, gather=gather, known=known)
    notes, extent = suspect_values(training, found, options), found.row_counts.extent
    if notes or extent:
        design = training.design.with_ranges(extent)
        training = replace(training, design=design, notes=[*notes, *training.notes])
    return training, found


def refuse_remote_epochs(data: Any, options: Options) -> None:
    if options.descent in STOCHASTIC and (options.scheduler or is_elsewhere(data)):
        raise DataError(
            "Method {method} takes one step after another on single rows, so it cannot use a Dask "
            "cluster or a GPU. Use method auto, batch, momentum or conjugate.",
            method=options.descent,
        )
