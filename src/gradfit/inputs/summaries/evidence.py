"""Which candidate rows are summaries, by the evidence in their numbers.

Evidence is in bits: b bits mean that a row of data would match so well about once in 2ᵇ times. A
cell that holds the statistic adds its bits, and one that does not takes some away. A row is a
summary if the sum reaches what its label and its position call for.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.inputs.summaries.segments import LOW, merged

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

UNLABELLED_BITS = 19
# What is needed on top of the label's bits, for a row that is not at the bottom of the table.
_AT_THE_TOP, _INSIDE = 3, 10
_MISS = -6  # For a cell that does not hold the statistic.
_MISSED_SUM = -1  # Even a true total does not add up its rates and years.
_MISSED_ROW = -3  # The most that one row counts against others with the same statistic.
_UNPROVED = -0.5  # For the copy of a one-row group. It is left out only along with proven rows.
_NEAR = 0.25  # In standard deviations.
_ROUNDING = 5e-3  # A sheet adds up numbers that it then shows rounded.
_MOST_DIGIT_BITS = 14  # Further digits add nothing, as they also match where a value is copied.
_MOST_NESTED, _MOST_IN_BLOCK = 4, 6
# The effective number of values in a sum is (Σv)² / Σv². For 1, 2, 4, 8, …, in which each value is
# nearly the sum of those before it, that is 3.
_LEAST_SUMMANDS = 3.2


def could_be_sum(values: Floats, other_squares: Floats) -> Mask:
    """Whether a value with no label is large enough to be the sum of several like it."""
    return values**2 > _LEAST_SUMMANDS * other_squares


def are_summaries(statistics: Floats, texts: NDArray[Any], labels: Any) -> Mask:
    """For each of `Segments`. `labels` is a `Label` of arrays."""
    found: Mask = labels.is_certain
    is_plain = labels.statistic == ""
    if not is_plain.any():
        return found
    at_top, at_bottom = is_plain.cumsum() == 0, is_plain[::-1].cumsum()[::-1] == 0
    at_top[0] = at_bottom[-1] = True

    def test(name: str, rows: Indices) -> None:
        # Other candidates may be summaries too, or rows of data that belong to the group.
        for members in (is_plain & ~found, ~found):
            if not len(rows := rows[~found[rows]]):
                return
            is_end = len(rows) == 1 and bool((at_top | at_bottom)[rows[0]])
            # A text that other rows of data have is probably a level of a category.
            is_level = bool(name) and np.count_nonzero(texts[~found] == texts[rows[0]]) > 1
            further = _INSIDE if is_level or not is_end else _AT_THE_TOP * at_top[rows[0]]
            needed = labels.bits_needed[rows].min() + further
            found[rows] = _confirmed(statistics, name, rows, members, needed, is_end)

    for _ in range(_MOST_NESTED):
        n_found = found.sum()
        for name in sorted(set(labels.statistic)):
            rows = np.flatnonzero((labels.statistic == name) & ~found)
            if name:
                test(name, rows)
            for end in [*rows[:1], *rows[1:][-1:]]:
                if at_top[end] or at_bottom[end]:
                    test(name, np.array([end]))
        _add_blocks(found, labels, at_top & ~is_plain, at_bottom)
        if found.sum() == n_found:
            break
    return found


def _add_blocks(found: Mask, labels: Any, at_top: Mask, at_bottom: Mask) -> None:
    """Accept a statistic unchecked, such as a quartile, if it always follows a summary row."""
    for _ in range(_MOST_IN_BLOCK):
        follows = np.r_[False, found[:-1]] & ~at_top
        for name in set(labels.statistic[follows & ~found]) - {"", "sum"}:
            same = (labels.statistic == name) & labels.is_bare
            above = np.maximum.accumulate(np.where(same, 0, np.arange(len(found))))
            may_be_person = same.sum() == 1 and not at_bottom[same].all()
            found |= same & ((found[above] & ~at_top)[same].all() and not may_be_person)


def _confirmed(
    statistics: Floats, name: str, rows: Indices, members: Mask, needed: float, is_end: bool
) -> Mask:
    """Which of these rows hold a statistic of the members between them. They are judged together.

    They all summarise the group above them, or all the group below. A single row may also
    summarise the whole table, since sorting may have put it anywhere.
    """
    kept = np.insert(statistics, 0, 0, axis=1)  # The first row may have an empty group above it.
    is_member = np.r_[False, members]
    is_member[rows + 1] = False
    kept[:LOW, ~is_member], kept[LOW:, ~is_member] = 0, np.nan
    groups = merged(kept, np.r_[0, rows + 1])
    table, values = merged(groups, [0]), statistics[LOW, rows]
    sides = [groups[:, :-1], groups[:, 1:], *[table] * (len(rows) == 1)]
    bits = max((_row_bits(name, values, each, table, is_end) for each in sides), key=np.sum)
    return (bits >= _UNPROVED) & bool(bits.sum() >= needed)


def _row_bits(name: str, values: Floats, group: Floats, table: Floats, is_end: bool) -> Floats:
    """For each row of `values`, the evidence that it is that statistic of its group."""
    n_rows, count, total, squares, low, high = group
    _, table_count, table_total, table_squares, table_low, table_high = table
    sd = _sd(table_count, table_total, table_squares, 0)
    is_telling = ~np.isnan(values) & (table_high > table_low)
    unit = np.minimum(_last_place(values), np.maximum(_last_place(high), 1))
    # By Cantelli's inequality, at most 1 in 1 + z² values is z standard deviations out.
    size_bits = np.log2(1 + ((values - table_total / table_count) / sd) ** 2)

    def matching(expected: Floats, otherwise: Any = _MISS, slack: Any = 0) -> Floats:
        error = abs(values - expected)
        width = np.where(values == 0, np.inf, np.maximum(2 * error, unit))  # Zeros are common.
        digit_bits = np.clip(np.log2(sd / width), 0, _MOST_DIGIT_BITS)
        is_match = (error <= np.maximum(0.51 * np.minimum(unit, 1), slack)) & (count > 0)
        return np.asarray(np.where(is_match, size_bits + digit_bits, otherwise))

    expected = {"max": high, "min": low, "count": count, "sd": _sd(count, total, squares, 1)}
    cells = matching(expected.get(name, total / count))  # `All` may head a row of means.
    if name in ("max", "min"):  # At least one row of the table has that value.
        cells = np.minimum(cells, np.log2(table_count + 1))
    bits = np.sum(cells, axis=1, where=is_telling)
    if name in ("sum", ""):
        otherwise: Any = _MISSED_SUM
        if name and is_end:  # The table may list only some of what its total adds up.
            is_far = total**2 > 2 * _LEAST_SUMMANDS * squares
            otherwise = np.where(values / total >= 0.9, size_bits * is_far, otherwise)
        cells = matching(total, otherwise, _ROUNDING * abs(values))
        as_sum = np.sum(cells, axis=1, where=is_telling)
        # Without a label, `watch` finds a row only by its target, so that has to be a sum.
        is_watched = could_be_sum(values, squares)[:, 0] & (cells[:, 0] > 0)
        bits = np.maximum(bits, as_sum) if name else np.where(is_watched, as_sum, _MISSED_ROW)
    if is_end and name in ("sum", "mean", "median"):
        # A weighted mean or a median is only near the mean. Columns are correlated, so that a row
        # is often near it in many at once, and only the farthest counts.
        distances = abs(values - total / count) / sd / (2 if name == "median" else 1)
        farthest = np.max(distances, axis=1, where=is_telling, initial=_NEAR / 4)
        bits = np.fmax(bits, np.log2(_NEAR / farthest))
    # Neighbours are often alike, so equalling a group of one row proves nothing.
    bits = np.where(n_rows[:, 0] > 1, bits, np.where(bits > 0, _UNPROVED, _MISSED_ROW))
    return np.asarray(np.maximum(bits, _MISSED_ROW))


def _sd(count: Floats, total: Floats, squares: Floats, ddof: int) -> Floats:
    return np.asarray(np.sqrt(np.maximum(squares - total**2 / count, 0) / (count - ddof)))


def _last_place(values: Floats) -> Floats:
    """0.01 for 2.75, and 100 for 2,700."""
    places = 10.0 ** np.arange(-9, 7)[:, None, None]
    is_multiple = abs(values / places - np.round(values / places)) < 1e-6
    found = np.where(is_multiple & (places <= abs(values)), places, 1e-9 * abs(values))
    return np.asarray(found.max(axis=0))
