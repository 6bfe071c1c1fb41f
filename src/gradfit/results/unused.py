"""Features whose coefficients are all zero. New rows may have gaps in them, or lack them."""

from dataclasses import replace

import numpy as np

from gradfit.backends.blocks import Block
from gradfit.design.encoding import encode
from gradfit.inputs.entries import made_finite, not_finite
from gradfit.inputs.records import Records
from gradfit.results.intervals import Interval
from gradfit.results.result import Result


def unused_features(result: Result, interval: Interval | None = None) -> list[str]:
    """An interval uses a feature whose coefficient is zero too, unless it was constant."""
    predictor = result.predictor
    if np.count_nonzero(predictor.coef) == len(predictor.coef):
        return []
    matters = predictor.coef != 0
    if interval is not None:
        matters |= predictor.low != predictor.high
    if matters.all():
        return []
    before = [0, *matters.cumsum().tolist()]
    return [name for name, at in result.design.spans.items() if before[at.start] == before[at.stop]]


def required(result: Result, interval: Interval | None = None) -> list[str]:
    """The columns without which there is no prediction."""
    design, unused = result.design, set(unused_features(result, interval))
    if not unused:
        return list(design.all_inputs)
    active = [name for name in design.features if name not in unused]
    needed = set(design.columns_of(active) if design.columns else active)
    needed.update(design.absorbed.columns if design.absorbed else ())
    return [name for name in design.all_inputs if name in needed]


def encoded(result: Result, records: Records, interval: Interval | None = None) -> Block:
    """Rows of `X`, with the gaps of unused features filled in."""
    block = encode(result.design, records)
    if not unused_features(result) or not len(not_finite(block.X)[0]):
        return block
    usual = np.full(len(result.predictor.coef), np.nan)
    for name in unused_features(result, interval):
        span = result.design.spans[name]
        usual[span] = result.predictor.origin[span]
    return replace(block, X=made_finite(block.X, usual))
