"""The rows behind a picture: kept from the fit or, for a loaded model, read from `data`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gradfit import tables
from gradfit.design.blocks import Records
from gradfit.design.design import Design
from gradfit.design.new_rows import open_new, table_records
from gradfit.design.planning import columns_to_read
from gradfit.design.training import Training, with_vectors
from gradfit.errors import DataError
from gradfit.options import Options
from gradfit.problem.scan import scan
from gradfit.result import Evidence, Result
from gradfit.tables import Reading
from gradfit.threads import quietly

_MOST_TERMS_WITH_PRODUCTS = 500


def observing(result: Result, data: Any, y: Any, reading: Reading) -> Result:
    """The result with evidence from `data`, if that is given."""
    if data is None:
        if y is not None or reading != Reading():
            raise DataError("y and the reading options go with data=. Give that too.")
        return result
    design = result.design
    if y is not None:
        records = with_vectors(open_new(design, data, reading), y, None)
        if design.log_target:
            records = records.map(lambda part: replace(part, y=np.log(part.y)))
    elif design.response is not None and tables.is_table(data):
        table = tables.open_table(data, reading, columns_to_read(design))
        records = table_records(design, table, with_target=True)
    else:
        raise DataError("The points need a target. Give its values as y= beside data=.")
    training = Training(design, records.map(partial(_known_levels, design)), [], design.sparse)
    diagonal = len(design.terms) > _MOST_TERMS_WITH_PRODUCTS
    found = quietly(partial(scan, training, Options(), diagonal=diagonal))
    return replace(result, evidence=Evidence(found.sample, found.moments))


def _known_levels(design: Design, records: Records) -> Records:
    known = np.ones(len(records), dtype=bool)
    for name, index in design.indexes.items():
        known &= index.positions(records.labels[name]) >= 0
    return records if known.all() else records.take(np.flatnonzero(known))


def evidence_of(result: Result) -> Evidence:
    if result.evidence is None:
        raise DataError(
            "A saved model holds no rows, so this picture has no points to draw. Give them with "
            "data= (--data on the command line)."
        )
    return result.evidence
