"""Open the data and scan it."""

from dataclasses import replace
from functools import partial
from typing import Any

from gradfit.design.training import Training
from gradfit.design.training_input import with_training
from gradfit.fitting.route import steps_on_rows
from gradfit.fitting.suspect_values import suspect_values
from gradfit.moments.scan import Scan, scan
from gradfit.options import Options


def first_pass(data: Any, y: Any, options: Options) -> tuple[Training, Scan]:
    return with_training(data, y, options, partial(_scanned, options))


def _scanned(options: Options, training: Training) -> tuple[Training, Scan]:
    found = scan(training, options, diagonal=steps_on_rows(training, options, training.n_rows) > 0)
    if cautions := suspect_values(training, found, options):
        training = replace(training, notes=[*cautions, *training.notes])
    return training, found
