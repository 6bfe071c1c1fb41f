"""Apply a design: from a chunk to records of its variables, and from those to rows of `X`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Array, Floats, filled, namespace
from gradfit.backends.blocks import Block
from gradfit.design.coding import UNSEEN
from gradfit.design.design import Design
from gradfit.design.levels import labels_of
from gradfit.inputs import expressions
from gradfit.inputs.records import Records
from gradfit.tables.chunks import Chunk


def to_records(design: Design, chunk: Chunk) -> Records:
    """Work out the variables of a chunk. Without the target's column, `y` is zero."""
    numbers = np.empty((chunk.n_rows, len(design.formulas)), order="F")
    for position, formula in enumerate(design.formulas):
        numbers[:, position] = expressions.evaluate(formula, chunk.numbers, chunk.labels)
    labels = {**chunk.labels}
    for name, source in design.sources.items():
        labels[name] = labels_of(source, chunk, design.columns)
    y, weights = np.zeros(chunk.n_rows), None
    if design.response is not None and design.response in chunk.numbers:
        target = ("log", design.response) if design.log_target else design.response
        y = np.asarray(expressions.evaluate(target, chunk.numbers), dtype=np.float64)
    if design.weights is not None and design.weights in chunk.numbers:
        weights = np.asarray(chunk.numbers[design.weights], dtype=np.float64)
    columns = [chunk.numbers[name] for name in design.indirect]
    indirect = np.array(columns, dtype=np.float64).T if columns else None
    records = Records(
        numbers, y, weights, chunk.locate, labels, chunk.notes, chunk.cells, indirect=indirect
    )
    return design.absorbed.keyed(records, chunk) if design.absorbed else records


def unseen_rows(design: Design, records: Records) -> dict[str, NDArray[np.bool_]]:
    """By category, the rows with a new level; by interaction, those with a new combination."""
    positions = _level_positions(design, records)
    unseen = {name: found < 0 for name, found in positions.items()}
    for feature in design.unseen_combinations:
        coding = design.codings[feature]
        known = ~np.any([unseen[name] for name in coding.categories], axis=0)
        unseen[feature] = known & (coding.offsets_of(positions) == UNSEEN)
    if absorbed := design.absorbed:
        pairs = zip(absorbed.names, absorbed.positions(records.roles), strict=True)
        unseen |= {name: (found < 0) | unseen.get(name, False) for name, found in pairs}
    return unseen


def _level_positions(design: Design, records: Records) -> dict[str, NDArray[Any]]:
    return {name: index.positions(records.labels[name]) for name, index in design.indexes.items()}


def encode(design: Design, records: Records, *, fill: bool = True) -> Block:
    """The rows of `X`. A row with an unseen level, or combination of levels, has NaN in it."""
    X = records.numbers
    if fill and design.fill is not None:
        X = filled(X, design.fill)
    if design.codings:
        build = _sparse_rows if design.sparse else _dense_rows
        X = build(design, len(records), _term_groups(design, X, records))
    elif design.powers:
        xp = namespace(X)
        columns = xp.stack([power.T for power in design.powers.of(X)], axis=1)
        X = xp.reshape(columns, (len(design.terms), len(records))).T
    return Block(X, records.y, records.weights, records.roles)


class _TermGroup(NamedTuple):
    """Consecutive terms, of which each row has at most one that is not zero."""

    start: int
    size: int
    offsets: Any
    """For each row, the position of that term in the group."""
    values: Floats


def _term_groups(design: Design, numbers: Floats, records: Records) -> Iterator[_TermGroup]:
    powers = design.powers.of(numbers) if design.powers else [numbers]
    column = {name: at for at, name in enumerate(design.numeric)}
    positions = _level_positions(design, records)
    for feature, start in design.starts.items():
        if (coding := design.codings.get(feature)) is None:
            for term, power in enumerate(powers, start):
                yield _TermGroup(term, 1, 0, power[:, column[feature]])
            continue
        offsets = coding.offsets_of(positions)
        values = np.where(offsets == UNSEEN, np.nan, offsets >= 0)
        for name in coding.numbers:
            with np.errstate(all="ignore"):
                values = values * numbers[:, column[name]]
        yield _TermGroup(start, coding.n_terms, np.maximum(offsets, 0), values)


def _dense_rows(design: Design, n_rows: int, groups: Iterator[_TermGroup]) -> Array:
    X = np.empty((n_rows, len(design.terms)), order="F")
    for start, size, offsets, values in groups:
        for each in range(size):
            X[:, start + each] = values if size == 1 else np.where(offsets == each, values, 0)
    return X


def _sparse_rows(design: Design, n_rows: int, groups: Iterator[_TermGroup]) -> Array:
    from scipy.sparse import csr_array

    width = design.entries_per_row
    indices, data = np.empty((n_rows, width), dtype=np.int32), np.empty((n_rows, width))
    for slot, (start, _, offsets, values) in enumerate(groups):
        indices[:, slot], data[:, slot] = start + offsets, values
    bounds = np.arange(n_rows + 1, dtype=np.int32) * width
    return csr_array((data.ravel(), indices.ravel(), bounds), shape=(n_rows, len(design.terms)))
