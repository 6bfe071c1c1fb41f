"""A pass over rows with their target, which adds up a function of each part."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from gradfit.backends.blocks import Block
from gradfit.design.design import Design
from gradfit.design.encoding import encode
from gradfit.design.screening import RowCounts, screen
from gradfit.design.training import Training
from gradfit.errors import DataError
from gradfit.inputs.records import Records
from gradfit.messages import Message, sentences
from gradfit.results.drawn_rows import missing_rule

T = TypeVar("T")


def summed(rows: Training, function: Callable[[Records, Block], T]) -> tuple[T, list[Message]]:
    """One pass: `function` of the usable rows of each part, added up, and notes on the rest."""
    found = rows.records.reduce(partial(_of_part, rows.design, function), Message("Reading"))
    counts, total = found or (RowCounts(0), None)
    notes = [note.reworded() for note in (*rows.notes, *counts.notes())]
    if total is None:
        raise DataError(sentences([Message("None of the rows can be used."), *notes]))
    return total, notes


def _of_part(
    design: Design, function: Callable[[Records, Block], T], records: Records
) -> tuple[RowCounts, T | None]:
    kept, counts = screen(design, missing_rule(design), records)
    return counts, function(kept, encode(design, kept)) if len(kept) else None
