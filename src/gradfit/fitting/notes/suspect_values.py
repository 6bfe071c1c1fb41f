"""Values that look like mistakes: placeholders for missing, and a row that dominates a column.

Both lie at the ends of a column's range, so the first pass's moments and sample show which columns
could have them. Only those columns are read again, to be sure and to name the row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np

from gradfit.backends.arrays import as_float, dense, take_columns, to_host
from gradfit.backends.blocks import Block
from gradfit.backends.parts import combine
from gradfit.design.design import Design
from gradfit.design.screening import screen
from gradfit.design.training import Training
from gradfit.inputs.records import Records
from gradfit.messages import Caution, Message
from gradfit.moments.column_ends import ColumnEnds, Seen, is_round, may_have_placeholders
from gradfit.moments.scan import Scan
from gradfit.options import Options

_LEAST_ROWS, _MOST_COLUMNS, _MOST_CANDIDATES, _MOST_NAMED = 10, 500, 50, 3
_FEW_COLUMNS, _PIECE_CELLS = 16, 1 << 19
# Among a dozen normal values, one often holds half the variance. It is seldom this far out.
_LEAST_DEVIATIONS = 6


@dataclass(frozen=True)
class _Candidate:
    column: int
    """Among the design's numeric variables, or −1 for the target."""
    seen: Seen
    mean: float
    squares: float
    """The column's weighted sum of squares about `mean`."""


def suspect_values(training: Training, scan: Scan, options: Options) -> list[Message]:
    design = training.design
    # In a sparse matrix nearly every value is far from the zeros around it.
    if scan.moments.n_rows < _LEAST_ROWS or (training.sparse and not design.codings):
        return []
    candidates = list(islice(_candidates(design, scan, options), _MOST_CANDIDATES))
    if not candidates:
        return []
    records = training.records
    if scan.row_counts.n_kept < scan.row_counts.n_read:
        records = records.map(partial(_kept, design, options.missing))
    found = records.reduce(partial(_look, candidates))
    placeholders: dict[float, list[Message]] = {}
    by_place: dict[Message, list[str]] = {}
    for candidate, ends in zip(candidates, found or (), strict=True):
        name = design.numeric[candidate.column] if candidate.column >= 0 else design.target
        n_values, counts = len(ends.values), ends.sums[0].astype(int).tolist()
        repeated = [at for at in ends.placeholders() if counts[at] > 1]
        for at in repeated:
            place = Message("{n} in {name:q}", n=counts[at], name=name)
            placeholders.setdefault(round(float(ends.values[at]), 1), []).append(place)
        for at, others in (0, (1, n_values)), (n_values - 1, (0, n_values - 1)):
            if n_values > 2 and at not in repeated and (value := ends.values[at]) in ends.places:
                mean, sd = ends.rest(*others)
                if abs(value - candidate.seen.median - mean) > _LEAST_DEVIATIONS * sd:
                    by_place.setdefault(ends.places[value], []).append(name)
    return [
        *(_placeholder_note(*pair) for pair in list(placeholders.items())[:_MOST_NAMED]),
        *(_dominating_note(*pair) for pair in list(by_place.items())[:_MOST_NAMED]),
    ]


def _placeholder_note(value: float, columns: Sequence[Message]) -> Message:
    return Caution(
        "The value {value} is repeated, and far from all others: {columns}. If it means missing, "
        "give it in na_values (--na-values={value}).",
        value=f"{value:.15g}",
        columns=columns,
    )


def _dominating_note(place: Message, names: Sequence[str]) -> Message:
    return Caution(
        "One row holds most of the variance of {names:q}: {place}. It was kept. If it is a mistake "
        "or a total, correct it or leave it out with where.",
        names=names,
        place=place,
    )


def _signs(low: Any, high: Any, mean: Any, variance: Any, limit: float) -> tuple[Any, ...]:
    """For the lowest value, and then the highest: whether it may dominate, or be a placeholder.

    It takes numbers or arrays. `limit` is the squared z-score from which a row dominates.
    """
    below, above = mean - low, high - mean
    # A far value has a large z-score if it is rare. If it is common, the variance is large.
    is_split = 2 * variance > below * above
    signs: tuple[Any, ...] = ()
    for value, square in ((low, below * below), (high, above * above)):
        is_odd = (value < 0) | (value % 100 >= 97) | is_split | (square > 9 * variance)
        is_odd &= is_round(value) & ((value < 0) | (value > 10))
        signs += (square > limit * variance, is_odd)
    return signs


def _candidates(design: Design, scan: Scan, options: Options) -> Iterator[_Candidate]:
    moments, n_rows = scan.moments, scan.moments.n_rows
    share = max(0.5, 0.9 * _LEAST_DEVIATIONS**2 / (n_rows + _LEAST_DEVIATIONS**2))
    limit = share * (n_rows - 1) / n_rows * moments.weight / moments.heaviest
    mean, variance = moments.shift + moments.offset, moments.squares / moments.weight
    if len(mean) <= _FEW_COLUMNS and not design.powers:  # Python is quicker than NumPy on so few.
        columns = (each.tolist() for each in (moments.low, moments.high, mean, variance))
        if not any(any(_signs(a, b, c, d, limit)) for a, b, c, d in zip(*columns, strict=True)):
            return
    centre, unit = np.zeros(len(mean)), np.ones(len(mean))
    starts = None if design.plain else design.numeric_starts + 1
    if design.powers:
        centre[starts], unit[starts] = design.powers.centre, design.powers.unit
        centre[0], unit[0] = 0, 1
    ends = np.array([moments.low, moments.high])
    values = ends * unit + centre
    signs = np.array(_signs(values[0], values[1], mean * unit + centre, variance * unit**2, limit))
    dominates = signs[::2]
    if options.loss != "squared":  # It was chosen because the target has outliers.
        dominates[:, 0] = False
    is_suspect = signs.any(axis=0)
    is_suspect &= (ends[0] < ends[1]) & (values[1] - values[0] != 1)  # Not an indicator.
    variable = np.arange(-1, len(mean) - 1)  # By term: its variable, −1 for y, or −2 for none.
    if starts is not None:
        variable[1:] = -2
        variable[starts[starts > 0]] = np.flatnonzero(starts > 0)
    at = np.flatnonzero(is_suspect & (variable > -2))[:_MOST_COLUMNS]
    if not len(at):
        return
    sample = scan.sample.rows
    sampled = [*[sample.y] * int(at[0] == 0), *dense(take_columns(sample.X, at[at > 0] - 1)).T]
    for j, column in zip(at.tolist(), sampled, strict=True):
        column = np.sort(np.append(column, ends[:, j])) * unit[j] + centre[j]
        seen = Seen.of(column)
        if dominates[:, j].any() or may_have_placeholders(column, seen):
            squares = moments.squares[j] * unit[j] ** 2
            yield _Candidate(int(variable[j]), seen, mean[j] * unit[j] + centre[j], squares)


def _kept(design: Design, missing: str, records: Records) -> Records:
    return screen(design, missing, records)[0]


def _look(candidates: Sequence[_Candidate], records: Records) -> tuple[ColumnEnds, ...] | None:
    block, locate, total = (
        Block(records.numbers, records.y, records.weights),
        cache(records.locate),
        None,
    )
    n_rows = max(_PIECE_CELLS // (block.X.shape[1] + 1), _LEAST_ROWS)
    for number, piece in enumerate(block.split(n_rows)):
        weights, found = None if piece.weights is None else to_host(piece.weights), []
        for each in candidates:
            column = piece.y if each.column < 0 else piece.X[:, each.column]
            values = np.ascontiguousarray(to_host(as_float(column)))
            found.append(ends := ColumnEnds.of(values, weights, each.seen))
            squares = (values - each.mean) ** 2 * (1 if weights is None else weights)
            for row in np.flatnonzero(squares > each.squares / 2).tolist():
                ends.places[values[row]] = locate(number * n_rows + row)
        total = combine(total, tuple(found))
    return total
