"""A last row that adds up the others, told by its arithmetic whatever its label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gradfit.tables import Chunk, Labels
from gradfit.wording import listed, quoted

# Among fewer values than this, as in 1, 2, 3, a sum can be chance.
_LEAST_SUMMANDS = 4
_ROUNDING = 1e-4  # A sheet adds up numbers that it then shows rounded.


def without_total(chunks: Sequence[Chunk], target: str) -> Sequence[Chunk]:
    """A whole table, less its last row if that is the sum in the target and in another column."""
    filled = [index for index, chunk in enumerate(chunks) if chunk.n_rows]
    if not filled or not _ends_in_its_sum(chunks, target):
        return chunks
    at, last = filled[-1], chunks[filled[-1]]
    summed = [quoted(name) for name in last.numbers if _ends_in_its_sum(chunks, name)]
    if len(summed) < 2:
        return chunks
    note = (
        f"Left out {last.locate(last.n_rows - 1)} as a totals row: it is the sum of the rows above "
        f"in {listed(summed)}. If it is data, move it up."
    )
    shorter = replace(
        last,
        n_rows=last.n_rows - 1,
        numbers={name: values[:-1] for name, values in last.numbers.items()},
        labels={name: Labels(each.codes[:-1], each.levels) for name, each in last.labels.items()},
        notes=(note, *last.notes),
    )
    return [*chunks[:at], shorter, *chunks[at + 1 :]]


def _ends_in_its_sum(chunks: Sequence[Chunk], name: str) -> bool:
    """Only amounts count: with signs mixed, a sum is no larger than any other value."""
    values = np.concatenate([chunk.numbers[name] for chunk in chunks], dtype=np.float64)
    above = values[:-1][~np.isnan(values[:-1])]
    return bool(
        abs(above.sum() - values[-1]) < _ROUNDING * values[-1]
        and above.min() >= 0
        and np.count_nonzero(above) >= _LEAST_SUMMANDS
    )
