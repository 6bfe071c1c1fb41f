"""Why a row has no prediction, or a doubtful one."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import (
    Array,
    Floats,
    to_host,
)
from gradfit.backends.blocks import Block
from gradfit.design.design import Design
from gradfit.design.encoding import unseen_rows
from gradfit.design.levels import cell_values
from gradfit.design.screening import infinite_value
from gradfit.inputs import expressions
from gradfit.inputs.entries import not_finite, outside
from gradfit.inputs.records import Records
from gradfit.messages import Caution, Message
from gradfit.results.fitted_values import breaks_redundancy
from gradfit.results.intervals import Interval
from gradfit.results.result import Result
from gradfit.results.unused import required, unused_features
from gradfit.tables import Skipped
from gradfit.tables.chunks import texts_at

Doubt = tuple[NDArray[np.integer[Any]], Message]
"""Some rows of a part, and what is the matter with them."""
Counts = dict[Message | None, int]
"""Numbers of rows by reason. Under None are those with any reason."""


def failures(
    result: Result, interval: Interval | None, records: Records, failed: NDArray[np.bool_]
) -> Iterator[Doubt]:
    """Why the `failed` rows have no finite prediction. An infinite cell is an error."""
    design, unused = result.design, set(unused_features(result, interval))
    active = {
        name for f in design.features if f not in unused for name in (f, *design.variables_of(f))
    }
    active.update(design.absorbed.names if design.absorbed else ())
    for category in active & design.sources.keys():
        active.update(expressions.columns_of(design.sources[category]))
    rows, columns, values = not_finite(records.numbers)
    for column in np.unique(columns).tolist():
        name, here = design.numeric[column], (columns == column) & failed[rows]
        if name not in active:
            continue
        undefined = rows[here & np.isinf(values)]
        if len(undefined) and name in design.inputs:
            raise infinite_value(name, records.locate(int(undefined.min())))
        yield undefined, Message("{name:q} is undefined", name=name)
        if design.fill is None:
            yield rows[here & np.isnan(values)], Message("{name:q} is missing", name=name)
    for name, unseen in unseen_rows(design, records).items():
        if name not in active or not (rows := np.flatnonzero(unseen & failed)).size:
            continue
        if name in design.level_values:
            labels = records.labels[name]
            codes, places = np.unique(labels.codes[rows], return_inverse=True)
            found = cell_values(texts_at(labels.levels, codes))
            is_respelt = np.isin(found, design.level_values[name])[places]
            reason = Message(
                "{name:q} has a level written differently in training (like 1234 for 01234, or "
                "0.1 for 10%)",
                name=name,
            )
            yield rows[is_respelt], reason
            rows = rows[~is_respelt]
        yield rows, Message("{name:q} has a level not seen in training", name=name)


def extrapolations(result: Result, records: Records, margin: float = 0) -> Iterator[Doubt]:
    """The rows in which a number lies outside what training saw, by `margin` times its range."""
    design, predictor, numbers = result.design, result.predictor, records.numbers
    if design.plain and records.indirect is None and not unused_features(result):
        yield from _outside(design.numeric, numbers, predictor.low, predictor.high, margin)
        return
    needed = set(required(result)) if records.indirect is not None else set()
    ranges = {name: each for name, each in design.ranges.items() if name in needed}
    if ranges:
        assert records.indirect is not None
        behind = records.indirect[:, [design.indirect.index(name) for name in ranges]]
        low, _, high = np.array([*ranges.values()]).T
        yield from _outside([*ranges], behind, low, high, margin)
    starts = design.numeric_starts
    matters = starts >= 0
    # A term of one column is out of range only if that column is, which is reported above.
    if passed_over := {*unused_features(result), *_made_of_one(design, ranges)}:
        matters &= np.array([name not in passed_over for name in design.numeric], bool)
    low, high = np.where(matters, [predictor.low[starts], predictor.high[starts]], np.nan)
    numbers = design.powers.of(numbers)[0] if design.powers else numbers
    yield from _outside(design.numeric, numbers, low, high, margin)


def _made_of_one(design: Design, columns: Collection[str]) -> Iterator[str]:
    for name, formula in zip(design.numeric, design.formulas, strict=True) if columns else ():
        if len(used := {*expressions.columns_of(formula)}) == 1 and used <= {*columns}:
            yield name


def _outside(
    names: Sequence[str], numbers: Array, low: Floats, high: Floats, margin: float
) -> Iterator[Doubt]:
    """A column whose bounds are NaN is not checked."""
    reach = margin * (high - low)
    rows, columns = outside(numbers, low - reach, high + reach)
    for column in np.unique(columns).tolist() if len(columns) else ():
        reason = Message("{name:q} is outside the training range", name=names[column])
        if margin:
            reason = Message("{name:q} is far outside the training range", name=names[column])
        yield rows[columns == column], reason


def undetermined(result: Result, block: Block) -> Iterator[Doubt]:
    """The rows on which fits that are equally good would differ."""
    if result.fixed_effects and result.design.absorbed:
        rows = result.fixed_effects.unlinked(result.design.absorbed, block.roles)
        yield rows, Message("no training row links its absorbed levels")
    if result.inference is not None and result.inference.null_space is not None:
        broken = to_host(breaks_redundancy(result, block))
        for effects in result.absorbed_parts(block.roles).values():
            broken &= ~np.isnan(effects)  # An unknown level has been reported already.
        rows = np.flatnonzero(broken)
        yield rows, Message("a relation that held in every training row is broken")


def notes_on(result: Result, records: Records, block: Block) -> Iterator[Doubt]:
    """All that is worth knowing about rows that do have a prediction."""
    yield from extrapolations(result, records)
    yield from undetermined(result, block)
    if result.design.fill is not None:
        rows, columns, values = not_finite(records.numbers)
        for column in np.unique(columns).tolist():
            if (name := result.design.numeric[column]) in result.design.only_in_categories:
                continue
            reason = Message("{name:q} is filled with the mean", name=name)
            filled = rows[(columns == column) & np.isnan(values)]
            yield filled if records.unread is None else filled[~records.unread[filled]], reason


@dataclass
class PredictionNotes:
    """What there is to say of some predicted rows. `add` takes in that of further rows."""

    reading: list[Message]
    skipped: Skipped = field(default_factory=Skipped)
    n_rows: int = 0
    failed: Counts = field(default_factory=dict)
    doubted: Counts = field(default_factory=dict)

    @classmethod
    def of(cls, records: Records, failed: Sequence[Doubt], doubted: Sequence[Doubt] = ()) -> Self:
        return cls([*records.notes], records.skipped, len(records), _count(failed), _count(doubted))

    def add(self, other: "PredictionNotes") -> None:
        self.reading += other.reading
        self.skipped += other.skipped
        self.n_rows += other.n_rows
        for counts, more in (self.failed, other.failed), (self.doubted, other.doubted):
            for reason, n in more.items():
                counts[reason] = counts.get(reason, 0) + n

    def on_reading(self) -> list[Message]:
        return [*self.reading, *self.skipped.notes()]

    def on_failures(self) -> list[Message]:
        if not self.failed:
            return []
        values = self._values(self.failed)
        return [Caution("Could not predict {n} of {total:# row|# rows}: {reasons}.", **values)]

    def on_doubts(self) -> list[Message]:
        if not self.doubted:
            return []
        note = Caution(
            "The prediction is in doubt for {n} of {total:# row|# rows}: {reasons}.",
            **self._values(self.doubted),
        )
        return [note]

    def _values(self, counts: Counts) -> dict[str, Any]:
        by_count = Counter(counts).most_common()
        reasons = [Message("{reason} in {n}", reason=each, n=n) for each, n in by_count if each]
        return {"n": counts[None], "total": self.n_rows, "reasons": reasons}


def _count(doubts: Sequence[Doubt]) -> Counts:
    counts: Counts = {reason: len(rows) for rows, reason in doubts if len(rows)}
    if counts:
        counts[None] = len(np.unique(np.concatenate([rows for rows, _ in doubts])))
    return counts
