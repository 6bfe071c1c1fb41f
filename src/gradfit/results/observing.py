"""The rows behind a picture: kept from the fit or, for a loaded model, read from `data`."""

from dataclasses import replace
from functools import partial
from typing import Any

from gradfit.backends.threads import quietly
from gradfit.design.new_rows import open_with_target
from gradfit.errors import DataError
from gradfit.moments.scan import scan
from gradfit.options import Options
from gradfit.results.result import Result, TrainingSample
from gradfit.tables import Reading

_MOST_TERMS_WITH_PRODUCTS = 500


def observing(result: Result, data: Any, y: Any, reading: Reading) -> Result:
    """The result with evidence from `data`, if that is given."""
    if data is None:
        if y is not None or reading != Reading():
            raise DataError("y and the reading options go with data=. Give that too.")
        return result
    design = result.design
    training = open_with_target(design, data, y, reading)
    diagonal = len(design.terms) > _MOST_TERMS_WITH_PRODUCTS
    found = quietly(partial(scan, training, Options(), diagonal=diagonal))
    return replace(result, training_sample=TrainingSample(found.sample, found.moments))


def training_sample_of(result: Result) -> TrainingSample:
    if result.training_sample is None:
        raise DataError(
            "A saved model holds no rows, so this picture has no points to draw. Give them with "
            "data= (--data on the command line)."
        )
    return result.training_sample
