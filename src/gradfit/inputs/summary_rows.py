"""Rows that summarise others: a label suggests one, and arithmetic confirms it.

Most tables have none, so they get no pass of their own. `watch` looks at each chunk that a fit
reads, and ends that pass if it sees a candidate. `find` then reads the table as segments, each a
candidate or a run of other rows, and judges from those, so chunks and routes make no difference.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.backends.parts import Parts
from gradfit.errors import DataError
from gradfit.inputs.names import level_key
from gradfit.messages import Caution, Message, Private
from gradfit.tables import Chunk
from gradfit.tables.cells.summary_labels import Label, label_of, labelled_rows

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

_MOST_COLUMNS, _MOST_SEGMENTS, _LAST_SEGMENTS, _MOST_NESTED = 16, 20_000, 50, 4
_MOST_IN_BLOCK, _LEAST_LONE_GROUP = 6, (4, 8)
# A sheet adds up numbers that it then shows rounded.
_ROUNDING = 5e-3
# By (Σv)² / Σv². Each of 1, 2, 4, 8, … is nearly the sum of those before, which count as 3.
_LEAST_SUMMANDS = 3.2
# Evidence is in bits: 12 means that ordinary rows match so well about once in 2¹² times.
_ENOUGH_BITS, _ENOUGH_UNLABELLED, _LEAST_ROW_BITS, _MOST_CELL_BITS = 12, 22, 4, 14
_NEAR_MEAN = 0.25  # In standard deviations. A median may be twice as far.
_ROWS, _COUNT, _SUM, _SQUARES, _LOW, _HIGH = range(6)
_MERGES = (np.add, np.add, np.add, np.add, np.fmin, np.fmax)
_NO_LABEL = Label("", False, True, False)


class SummaryRowsSuspectedError(DataError):
    """Ends a pass that may have met a summary row. It never reaches the user."""


def watch(target: str, chunk: Chunk) -> Chunk:
    """The chunk, unless it has a label, or a first or last row that could be the table's sum."""
    values = np.asarray(chunk.numbers[target], np.float64)
    squares: Any = values @ values
    if np.isnan(squares):
        squares = np.nansum(values**2)
    ends = values[[0, -1]] if chunk.n_rows else values
    if _is_large(ends, squares - ends**2).any() or any(_labelled_rows(chunk)):
        raise SummaryRowsSuspectedError("Some rows may summarise others.")
    return chunk


def _is_large(values: Floats, other_squares: Floats) -> Mask:
    return values**2 > _LEAST_SUMMANDS * other_squares


def _labelled_rows(chunk: Chunk) -> Iterator[tuple[str, dict[int, str]]]:
    """Each column that has labels, with the text in each such row. All captions count as one."""
    if chunk.captions:
        yield "", dict(chunk.captions)
    for name, column in chunk.labels.items():
        if found := labelled_rows(column):
            yield name, found


def _labels(chunk: Chunk, ignored: Collection[str]) -> tuple[dict[int, str], Counter[str]]:
    """A label for each row that has any, and how many rows each column labels."""
    labels: dict[int, str] = {}
    counts: Counter[str] = Counter()
    for name, found in _labelled_rows(chunk):
        counts[name] = len(found)
        for row, text in found.items() if name not in ignored else ():
            if row not in labels or _label(text).is_certain:
                labels[row] = text
    return labels, counts


def _label(text: str | None) -> Label:
    return label_of(text or "") or _NO_LABEL


@dataclass(frozen=True)
class _Segments:
    """Consecutive rows, cut before and after each candidate. Those of two chunks add with `+`."""

    figures: Floats
    """Shape (6, segments, columns): rows, values, their sum, squares, lowest and highest."""
    texts: NDArray[Any]
    """A segment's label; "" if it has none; None if it holds candidates that were too many."""
    counts: Counter[str]

    @classmethod
    def of(cls, target: str, ignored: Collection[str], chunk: Chunk) -> "_Segments | None":
        if not chunk.n_rows:
            return None
        labels, counts = _labels(chunk, ignored)
        others = [name for name, each in chunk.numbers.items() if each.ndim == 1 and name != target]
        names = [target, *others][:_MOST_COLUMNS]
        values = np.column_stack([chunk.numbers[name] for name in names]).astype(np.float64)
        single = np.array([0, *labels, chunk.n_rows - 1])
        starts = np.union1d(single, single + 1)[:-1]
        filled = np.nan_to_num(values)
        figures = np.ones_like(values), 1.0 - np.isnan(values), filled, filled**2, values, values
        texts = np.array([labels.get(start, "") for start in starts.tolist()], object)
        return cls(_merged(figures, starts), texts, counts)._bounded()

    def __add__(self, below: "_Segments") -> "_Segments":
        figures = np.concatenate([self.figures, below.figures], axis=1)
        texts = np.append(self.texts, below.texts)
        # Rows that were set apart only for ending a chunk join their neighbours again.
        is_plain = texts == ""
        starts = np.flatnonzero(np.r_[True, True, ~(is_plain[1:-1] & is_plain[2:])])
        starts = np.union1d(starts, [len(texts) - 1])
        counts = self.counts + below.counts
        return _Segments(_merged(figures, starts), texts[starts], counts)._bounded()

    def _bounded(self) -> "_Segments":
        n_segments = len(self.texts)
        if n_segments <= _MOST_SEGMENTS + _LAST_SEGMENTS + 1:
            return self
        starts = np.r_[: _MOST_SEGMENTS + 1, n_segments - _LAST_SEGMENTS : n_segments]
        texts = self.texts[starts]
        texts[_MOST_SEGMENTS] = None
        return _Segments(_merged(self.figures, starts), texts, self.counts)


def _merged(figures: Any, starts: Indices) -> Floats:
    return np.array([f.reduceat(each, starts) for f, each in zip(_MERGES, figures, strict=True)])


@dataclass(frozen=True)
class SummaryRows:
    """The rows to leave out."""

    rows: Indices
    notes: tuple[Message, ...] = ()
    unchecked: float = np.inf
    """In a table with too many candidates, the row from which labels alone decide."""
    statistics: frozenset[str] = frozenset()
    """Those whose labels proved right in the rows before that."""
    ignored: frozenset[str] = frozenset()

    def within(self, start: int, chunk: Chunk) -> Indices:
        """The positions of those in a chunk that starts at this row of the table."""
        first, last = self.rows.searchsorted([start, start + chunk.n_rows])
        rows = self.rows[first:last] - start
        if self.unchecked < start + chunk.n_rows:
            further = [
                row
                for row, text in _labels(chunk, self.ignored)[0].items()
                if start + row >= self.unchecked
                and ((label := _label(text)).is_certain or label.statistic in self.statistics)
            ]
            rows = np.union1d(rows, further).astype(np.intp)
        return rows


def find(chunks: Parts[Chunk], target: str, spared: Collection[str] = ()) -> SummaryRows:
    """Read the table for its summary rows. Those with a `spared` label are left in."""
    segments = chunks.reduce(partial(_Segments.of, target, ()))
    if segments is None:
        return SummaryRows(np.empty(0, np.intp))
    # A label that nearly every row has, as where one column says "All", singles none out.
    n_rows = segments.figures[_ROWS, :, 0].sum()
    if ignored := frozenset(name for name, n in segments.counts.items() if n > 0.75 * n_rows):
        segments = chunks.reduce(partial(_Segments.of, target, ignored))
        assert segments is not None
    texts, sizes = segments.texts, segments.figures[_ROWS, :, 0].astype(np.intp)
    labels: Any = Label._make(map(np.array, zip(*map(_label, texts), strict=True)))
    with np.errstate(all="ignore"):
        found = _judged(segments.figures, labels)
    is_spared = np.isin([level_key(text or "") for text in texts], [*map(level_key, spared)])
    found, doubted = found & ~is_spared, ~found & ~is_spared & (labels.statistic != "")
    starts = sizes.cumsum() - sizes
    summary = SummaryRows(starts[found], ignored=ignored)
    n_labelled = int(np.count_nonzero(texts[found]))
    if len(unchecked := np.flatnonzero(np.equal(texts, None))):  # type: ignore[call-overload]
        checked, held = labels.statistic[: unchecked[0]], found[: unchecked[0]]
        proved = {name for name in set(checked) if name and held[checked == name].mean() > 0.9}
        summary = replace(summary, unchecked=starts[unchecked[0]], statistics=frozenset(proved))
        doubted[unchecked[0] :] = False
        numbered = chunks.numbered(lambda chunk: chunk.n_rows)
        n_labelled += numbered.reduce(lambda pair: len(summary.within(*pair))) - len(summary.rows)
    # `Total knee` or `Average` needs no remark, unless others like it proved to be summaries.
    is_likely = np.isin(labels.statistic, labels.statistic[found])
    is_likely[-1] |= labels.is_bare[-1] and np.count_nonzero(texts == texts[-1]) == 1
    doubted &= is_likely | (labels.is_bare & (labels.statistic == "sum"))
    notes = [*_notes(texts, found, n_labelled)]
    if doubted.any():
        note = Message(
            "Kept as data the rows labelled {labels:q4}, whose numbers do not match those of the "
            "rows around them. If they are summaries, leave them out with where.",
            labels=Private([*dict.fromkeys(texts[doubted])]),
        )
        notes.append(note.as_caution() if is_likely[doubted].any() else note)
    return replace(summary, notes=tuple(notes))


def _notes(texts: NDArray[Any], found: Mask, n_labelled: int) -> Iterator[Message]:
    if n_labelled:
        yield Caution(
            "Left out {n:# row that summarises|# rows that summarise} others: {labels:q4}. To fit "
            "every row, set totals to keep.",
            n=n_labelled,
            labels=Private([*dict.fromkeys(filter(None, texts[found]))]),
        )
    if found[0] and not texts[0]:
        yield Caution(
            "Left out the first row, which is the total of the others. To fit every row, set "
            "totals to keep."
        )
    if found[-1] and not texts[-1]:
        yield Caution(
            "Left out the last row, which is the total of the others. To fit every row, set "
            "totals to keep."
        )


def _judged(figures: Floats, labels: Any) -> Mask:
    """Which segments are summary rows. `labels` is a `Label` of arrays."""
    statistic = labels.statistic
    found: Mask = labels.is_certain.copy()
    is_plain, position = statistic == "", np.arange(len(found))
    if not is_plain.any():
        return found
    is_closing = is_plain[::-1].cumsum()[::-1] == 0
    is_opening = is_plain.cumsum() == 0
    # These need only be plausible, since arithmetic cannot check a weighted mean.
    unchecked = np.where(labels.is_margin, "mean", np.where(labels.may_be_name, "", statistic))
    for name in set(unchecked[is_closing]) - {""}:
        same = unchecked == name
        if is_closing[same].all() and same.sum() == 1:
            rest = _merged(figures[:, is_plain], np.zeros(1, np.intp))[:, 0]
            found |= same & _is_plausible(name, figures[_LOW, same][0], rest)
    for _ in range(_MOST_NESTED):
        n_found = found.sum()
        for name in sorted(set(statistic)):
            own = np.flatnonzero((statistic == name) & ~found)
            ends = [*own[:1], *own[1:][-1:]]
            at_edge = is_opening | is_closing if name else np.isin(position, [0, len(found) - 1])
            trials = [own] if name else []
            for tested in (*trials, *(np.array([end]) for end in ends if at_edge[end])):
                # Other candidates may be summaries too, or rows of data that belong to the group.
                for members in (is_plain & ~found, ~found):
                    if len(left := tested[~found[tested]]):
                        is_edge = len(left) == 1 and bool(at_edge[left[0]])
                        found[left] = _confirmed(figures, name, left, members, is_edge)
        # Statistics that no arithmetic confirms, such as a median, come in a block with others.
        for _ in range(_MOST_IN_BLOCK):
            follows = np.r_[False, found[:-1]] & ~is_opening
            for name in set(statistic[follows & ~found]) - {"", "sum"}:
                same = (statistic == name) & labels.is_bare
                run = np.maximum.accumulate(np.where(same, 0, position))
                is_lone = same.sum() == 1 and not is_closing[same].all()  # It may be a person.
                found |= same & ((found[run] & ~is_opening)[same].all() and not is_lone)
        if found.sum() == n_found:
            break
    return found


def _is_plausible(name: str, values: Floats, group: Floats) -> bool:
    """Whether a row could be that statistic, unlike a house whose condition is `Average`."""
    _, count, total, squares, low, high = group
    mean = total / count
    if name == "sum":
        return bool((abs(values) > np.fmax(high, -low)).any() or np.isnan(values[0]))
    sd = np.sqrt(squares / count - mean**2)
    misses = {"max": values < high, "min": values > low, "sd": values > high - low}
    near = _NEAR_MEAN * sd * (2 if name == "median" else 1)
    return not misses.get(name, abs(values - mean) > near)[high > low].any()


def _confirmed(figures: Floats, name: str, tested: Indices, members: Mask, is_edge: bool) -> Mask:
    """Which tested rows hold this statistic of the members between them and the next such row.

    Among many rows some match by chance, so two in three have to, or one of two.
    """
    is_member = members.copy()
    is_member[tested] = False
    nothing = np.array([0, 0, 0, 0, np.nan, np.nan])[:, None, None]
    kept = np.concatenate([nothing * np.ones_like(figures[:, :1]), figures], axis=1)
    kept[:, 1:][:, ~is_member] = nothing
    groups = _merged(kept, np.r_[0, tested + 1])
    spread = np.fmax.reduce(groups[_HIGH]) - np.fmin.reduce(groups[_LOW])
    values = figures[_LOW, tested]
    sides = [groups[:, :-1], groups[:, 1:]]
    if len(tested) == 1:  # Sorting may have put the whole table's row anywhere.
        sides.append(_merged(groups, np.zeros(1, np.intp)))
        if not is_edge:  # Nobody gives a subtotal to just one small group.
            least = np.clip(sides[-1][_ROWS].max() / 2, *_LEAST_LONE_GROUP)
            sides = [each for each in sides[:2] if each[_ROWS].max() >= least] + sides[2:]
    if name == "sum" and is_edge:  # The table may list only some of what its total adds up.
        rest = sides[-1][:, 0]
        # Among many values of like size, no row of data comes near their sum.
        is_even = rest[_SUM] ** 2 > 2 * _LEAST_SUMMANDS * rest[_SQUARES]
        if (is_even & (values[0] / rest[_SUM] >= 0.9) & (spread > 0)).any():
            return np.ones(1, bool)
    bits: Floats = np.max([_evidence(name, values, each, spread) for each in sides], axis=0)
    matches, is_proved = bits > 0, bits >= _LEAST_ROW_BITS
    if matches.sum() > 4 * is_proved.sum():  # Mostly rows that only equal their one neighbour.
        matches = is_proved
    enough = (_ENOUGH_BITS if name else _ENOUGH_UNLABELLED) + 2 * (len(tested) - 1)
    if name == "sum" and is_edge and (values > sides[-1][_HIGH]).any():
        enough -= _LEAST_ROW_BITS  # It stands where a total would, and is as large.
    total = np.maximum(bits[matches], 2).sum()
    return matches & bool(matches.sum() >= round(2 * len(tested) / 3) and total >= enough)


def _evidence(name: str, values: Floats, group: Floats, spread: Floats) -> Floats:
    """For each row, the bits in favour of its being that statistic of its group, or 0."""
    n_rows, count, total, squares, low, high = group
    # A value may be rounded to its last decimal place, and matches by chance within it.
    unit = np.minimum(_last_place(values), np.maximum(_last_place(high), 1))

    def bits(expected: Floats, slack: Any, scale: Floats) -> Floats:
        miss = abs(values - expected)
        is_hit = (miss <= np.maximum(0.51 * np.minimum(unit, 1), slack)) & (values != 0)
        surprise = np.log2(scale / np.maximum(2 * miss, unit))
        return np.where(is_hit & (count > 0), np.clip(surprise, 0.01, _MOST_CELL_BITS), 0)

    mean = total / count
    as_sum = bits(total, _ROUNDING * abs(values), np.maximum(spread, abs(values)))
    # A row of data is seldom several times the size of the others.
    as_sum *= 1 + np.log2(np.fmax(values**2 * count / squares, 1)) / np.fmax(as_sum, 1e-9)
    if not name:
        as_sum *= _is_large(values, squares) & (spread > 0)
        is_twice = (as_sum[:, 0] > 0) & (np.count_nonzero(as_sum, axis=1) > 1)
        return np.where(is_twice, as_sum.sum(axis=1), 0)
    sd = np.sqrt((squares - total * mean) / (count - 1))
    expected = {"max": high, "min": low, "count": count, "sd": sd, "median": mean * np.nan}
    scale = {"max": 2 * (high - mean), "min": 2 * (mean - low)}.get(name, spread)
    cells = bits(expected.get(name, mean), 0, np.fmin(scale, spread))
    as_sum *= name == "sum"
    # Only amounts can be added, but any other statistic would have been taken of most columns.
    n_filled = np.count_nonzero((np.nan_to_num(values) != 0) & (spread > 0), axis=1)
    is_most = 2 * np.count_nonzero((cells + as_sum) * (spread > 0), axis=1) > n_filled
    cells = np.maximum(as_sum, cells * is_most[:, None]) * (spread > 0)
    n_hits = np.count_nonzero(cells, axis=1)
    # The more columns there are, the likelier it is that a few of them match.
    evidence = cells.sum(axis=1) - n_hits * np.log2(np.maximum(n_filled / np.maximum(n_hits, 1), 1))
    # A row that equals the single row beside it may be its subtotal, but that proves nothing.
    is_copy = (cells[:, 0] > 0) & (2 * n_hits >= n_filled)
    return np.asarray(np.where(n_rows[:, 0] > 1, evidence * (evidence >= _LEAST_ROW_BITS), is_copy))


def _last_place(values: Floats) -> Floats:
    """0.01 for 2.75, and 100 for 2,700."""
    places = 10.0 ** np.arange(-9, 7)[:, None, None]
    is_multiple = abs(values / places - np.round(values / places)) < 1e-6
    found = np.where(is_multiple & (places <= abs(values)), places, 1e-9 * abs(values))
    return np.asarray(found.max(axis=0))
