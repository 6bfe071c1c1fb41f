"""Values that look like mistakes: a placeholder for missing, and a row that dominates a column.

Either is a column's lowest or highest value, so the first pass's moments and sample show which
columns could have one. Only those are read again, to be sure and to name the row.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gradfit.backends.arrays import Floats, as_float, dense, take_columns, to_host
from gradfit.design.design import Design
from gradfit.design.screening import screen
from gradfit.design.training import Training
from gradfit.inputs.records import Records
from gradfit.messages import Caution, Message
from gradfit.moments.scan import Scan
from gradfit.options import Options

_LEAST_ROWS, _MOST_CANDIDATES, _MOST_NAMED = 10, 50, 3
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
        if n_equal > 1 and _is_placeholder(candidate.value, each.low, each.high, sd):
            place = Message("{n} in {name:q}", n=int(n_equal), name=name)
            placeholders.setdefault(candidate.value, []).append(place)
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


def _candidates(design: Design, scan: Scan, options: Options) -> Iterator[_Candidate]:
    moments, sample = scan.moments, scan.sample.rows
    variables = np.r_[-1, np.flatnonzero(design.numeric_starts >= 0)]
    at = np.r_[0, design.numeric_starts[variables[1:]] + 1]
    centre, unit = np.zeros(len(at)), np.ones(len(at))
    if design.powers:
        centre[1:], unit[1:] = (
            design.powers.centre[variables[1:]],
            design.powers.unit[variables[1:]],
        )
    mean = (moments.shift + moments.offset)[at] * unit + centre
    squares, n_rows = moments.squares[at] * unit**2, moments.n_rows
    ends = np.array([moments.low[at], moments.high[at]])
    values = ends * unit + centre
    held = moments.heaviest * (values - mean) ** 2 * n_rows / (n_rows - 1)
    dominates = held > squares * max(
        0.5, 0.9 * _LEAST_DEVIATIONS**2 / (n_rows + _LEAST_DEVIATIONS**2)
    )
    if options.loss != "squared":  # It was chosen because the target has outliers.
        dominates[:, 0] = False
    # Measured values have more digits than anyone would give a placeholder.
    is_round = (abs(values * 100 - np.round(values * 100)) < 1e-6) & (squares > 0)
    if (doubtful := np.flatnonzero((is_round & ~dominates).any(axis=0))).size:
        terms = dense(take_columns(sample.X, np.maximum(at[doubtful] - 1, 0))).astype(np.float64)
        seen = np.where(at[doubtful] == 0, sample.y[:, None], terms)
        for side, end in enumerate(ends[:, doubtful]):
            is_other = seen != end
            low = np.where(is_other, seen, np.inf).min(axis=0)
            high = np.where(is_other, seen, -np.inf).max(axis=0)
            gap = np.maximum(low - end, end - high)
            is_round[side, doubtful] &= (high > low) & (gap > (high - low) / 4)
    for j, side in np.argwhere((dominates | is_round).T).tolist():
        value = round(values[side, j], 2) if is_round[side, j] else values[side, j]
        yield _Candidate(int(variables[j]), float(value), mean[j], squares[j])


def _is_placeholder(value: float, low: float, high: float, sd: float) -> bool:
    """Given the other values. One such as 999, or the only negative one, need not be as far."""
    gap = max(low - value, value - high)
    if _NINES.fullmatch(f"{abs(value):.15g}") or value < 0 <= low:
        return gap > max(3 * sd, (high - low) / 4, 1)
    return gap > 10 * (high - low) and value.is_integer()


def _look(
    design: Design, missing: str, candidates: Sequence[_Candidate], records: Records
) -> tuple[_Found, ...]:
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
