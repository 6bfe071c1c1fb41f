"""Values that look like mistakes: a placeholder for missing, and a row that dominates a column.

Either is a column's lowest or highest value, so the first pass's moments and sample show which
columns could have one. Only those are read again, to be sure and to name the row.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from gradfit.backends.arrays import Floats, as_float, dense, take_columns, to_host
from gradfit.backends.parts import combine
from gradfit.design.design import Design
from gradfit.design.screening import screen
from gradfit.design.training import Training
from gradfit.inputs.records import Records
from gradfit.messages import Caution, Message
from gradfit.moments.scan import Scan
from gradfit.options import Options

_LEAST_ROWS, _MOST_COLUMNS, _MOST_CANDIDATES, _MOST_NAMED = 10, 500, 50, 3
_FEW_COLUMNS, _PIECE_CELLS = 16, 1 << 17
# Among a dozen normal values, one often holds half the variance. It is seldom this far out.
_LEAST_DEVIATIONS = 6
_NINES = re.compile(r"9{2,}(\.9+)?|9{2,}[78]")


@dataclass(frozen=True)
class _Candidate:
    column: int
    """Among the design's numeric variables, or −1 for the target."""
    value: float
    mean: float
    squares: float
    """The column's weighted sum of squares about `mean`."""


@dataclass(frozen=True)
class _Found:
    """The rows that have a candidate's value, and the others. Those of two parts add with `+`."""

    sums: Floats
    """Rows with the value; then the others' count, weight, and sums of deviations and squares."""
    low: float
    high: float
    places: list[Message]
    """Of the rows that hold half of the column's variance."""

    def __add__(self, other: "_Found") -> "_Found":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return _Found(self.sums + other.sums, low, high, self.places + other.places)


def suspect_values(training: Training, scan: Scan, options: Options) -> list[Message]:
    design = training.design
    # In a sparse matrix nearly every value is far from the zeros around it.
    if scan.moments.n_rows < _LEAST_ROWS or (training.sparse and not design.codings):
        return []
    candidates = list(_candidates(design, scan, options))[:_MOST_CANDIDATES]
    if not candidates:
        return []
    found = training.records.reduce(partial(_look, design, options.missing, candidates))
    placeholders: dict[float, list[Message]] = {}
    by_place: dict[Message, list[str]] = {}
    for candidate, each in zip(candidates, found, strict=True):
        n_equal, n_others, weight, total, squares = each.sums
        if each.low >= each.high:  # With only two values, the column is an indicator.
            continue
        name = design.numeric[candidate.column] if candidate.column >= 0 else design.target
        sd = np.sqrt(max(squares - total**2 / weight, 0) / weight)
        distance = abs(candidate.value - candidate.mean - total / weight)
        value = round(candidate.value, 1)
        if n_equal > 1 and _is_placeholder(value, each.low, each.high, sd):
            place = Message("{n} in {name:q}", n=int(n_equal), name=name)
            placeholders.setdefault(value, []).append(place)
        elif each.places and n_others > 1 and distance > _LEAST_DEVIATIONS * sd:
            by_place.setdefault(each.places[0], []).append(name)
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
    # The rows that have a far value are either few, or half of a column with two tight groups.
    is_split = 2 * variance > below * above
    signs: tuple[Any, ...] = ()
    for value, square in ((low, below * below), (high, above * above)):
        # Measured values have more digits than anyone would give a placeholder.
        is_round = abs((10 * value + 0.5) % 1 - 0.5) <= 1e-6 * abs(value)
        is_odd = (value < 0) | (value % 100 >= 97) | is_split | (square > 9 * variance)
        signs += (square > limit * variance, is_round & is_odd & ((value < 0) | (value > 10)))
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
    dominates, is_round = signs[::2], signs[1::2]
    if options.loss != "squared":  # It was chosen because the target has outliers.
        dominates[:, 0] = False
    is_suspect = signs.any(axis=0)
    is_suspect &= (ends[0] < ends[1]) & (values[1] - values[0] != 1)  # Not an indicator.
    variable = np.arange(-1, len(mean) - 1)
    if starts is not None:
        variable[1:] = -2
        variable[starts[starts > 0]] = np.flatnonzero(starts > 0)
    at = np.flatnonzero(is_suspect & (variable > -2))[:_MOST_COLUMNS]
    if not len(at):
        return
    sample = scan.sample.rows
    terms = dense(take_columns(sample.X, np.maximum(at - 1, 0)))
    seen = np.where(at == 0, sample.y[:, None], terms).T
    for j, column in zip(at.tolist(), seen, strict=True):
        scale = unit[j]
        for side in (0, 1):
            value, end = float(values[side, j]), ends[side, j]
            is_far = False
            if is_round[side, j] and len(others := column[column != end]):
                low, high = (value + (each - end) * scale for each in (others.min(), others.max()))
                # The sample's deviation is lowered, since it may be too high by chance.
                sd = 0.85 * float(others.std()) * scale
                is_far = low < high and _is_placeholder(round(value, 1), low, high, sd)
            if is_far or dominates[side, j]:
                middle = value + (mean[j] - end) * scale
                yield _Candidate(int(variable[j]), value, middle, moments.squares[j] * scale**2)


def _is_placeholder(value: float, low: float, high: float, sd: float) -> bool:
    """Given the other values. One such as 999, or the only negative one, need not be as far."""
    gap = max(low - value, value - high)
    if value < 0 <= low or _NINES.fullmatch(f"{abs(value):.15g}"):
        return gap > max(3 * sd, (high - low) / 4, 1)
    return gap > 10 * (high - low) and value.is_integer()


def _look(
    design: Design, missing: str, candidates: Sequence[_Candidate], records: Records
) -> tuple[_Found, ...]:
    n_rows = max(_PIECE_CELLS // (records.numbers.shape[1] + 1), 1)
    if len(records) > n_rows:
        pieces = (records.piece(start, n_rows) for start in range(0, len(records), n_rows))
        return reduce(combine, map(partial(_look, design, missing, candidates), pieces))
    records = screen(design, missing, records)[0]
    weights = np.ones(len(records)) if records.weights is None else to_host(records.weights)
    found = []
    for each in candidates:
        values = to_host(
            as_float(records.y if each.column < 0 else records.numbers[:, each.column])
        )
        is_equal = abs(values - each.value) <= 1e-9 * abs(each.value - each.mean)
        is_other = ~is_equal & ~np.isnan(values)
        others, weight = values[is_other], weights[is_other]
        apart = others - each.mean
        sums = [is_equal.sum(), len(others), weight.sum(), weight @ apart, weight @ apart**2]
        is_heavy = is_equal & (weights * (each.value - each.mean) ** 2 > 0.5 * each.squares)
        places = [records.locate(int(row)) for row in np.flatnonzero(is_heavy)]
        low, high = others.min(initial=np.inf), others.max(initial=-np.inf)
        found.append(_Found(np.array(sums), low, high, places))
    return tuple(found)
