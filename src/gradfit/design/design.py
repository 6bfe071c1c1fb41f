"""What a model learnt about its columns, and the encoding that follows from it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Array, Floats, asarray_like, is_sparse, namespace
from gradfit.backends.blocks import Block
from gradfit.design.levels import LevelIndex
from gradfit.design.powers import Powers
from gradfit.inputs import expressions
from gradfit.inputs.records import Records
from gradfit.tables.chunks import Chunk, Column

# With more indicator columns than this, a block is sparse, so that levels cost no memory.
_MOST_DENSE_INDICATORS = 32
NUMBER = Column("number")


@dataclass(frozen=True, eq=False)
class Design:
    """How rows of a table become rows of `X`. Its columns are in the order of `terms`."""

    target: str
    features: Sequence[str]
    """Columns and terms, as the user named them."""
    intercept: bool
    columns: Mapping[str, Column] = field(default_factory=dict)
    """The columns that the features use. Empty for a matrix, whose features are its columns."""
    layout: Sequence[str] = ()
    """All columns of the training table, to match a file without a header by position."""
    named: bool = False
    response: str | None = None
    """The target's column, if it came from the table."""
    log_target: bool = False
    weights: str | None = None
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    powers: Powers | None = None
    fill: Floats | None = None
    """What stands in for a missing number in training, for each numeric feature."""

    @property
    def degree(self) -> int:
        return self.powers.degree if self.powers else 1

    @property
    def plain(self) -> bool:
        """Whether `X` is just the numeric features, as they are."""
        return not self.levels and self.powers is None and self.fill is None

    @property
    def inputs(self) -> Mapping[str, Column]:
        """The columns that a prediction needs."""
        return self.columns or dict.fromkeys(self.features, NUMBER)

    @property
    def numeric(self) -> Sequence[str]:
        """The features that are not categories."""
        if not self.levels:
            return self.features
        return [name for name in self.features if name not in self.levels]

    @cached_property
    def formulas(self) -> Sequence[expressions.Term]:
        """The numeric features, parsed."""
        if not self.columns:
            return self.features
        return [
            expressions.typed(expressions.parse(name, self.columns), name, self.columns)
            for name in self.numeric
        ]

    def indicated(self, category: str) -> Sequence[str]:
        """The levels that get a column. Without an intercept, the first category keeps all."""
        levels = self.levels[category]
        return levels[1:] if self.intercept or category != next(iter(self.levels)) else levels

    @cached_property
    def terms(self) -> tuple[str, ...]:
        if not self.levels and self.powers is None:
            return tuple(self.features)
        return tuple(name for feature in self.features for name in self._terms_of(feature))

    def _terms_of(self, feature: str) -> Iterator[str]:
        if feature in self.levels:
            yield from (f"{feature}[{level}]" for level in self.indicated(feature))
            return
        yield feature
        base = feature if not self.columns or feature in self.columns else f"({feature})"
        yield from (f"{base}^{power}" for power in range(2, self.degree + 1))

    @cached_property
    def starts(self) -> Mapping[str, int]:
        """Each feature's first column in `X`."""
        starts, position = {}, 0
        for name in self.features:
            starts[name] = position
            position += len(self.indicated(name)) if name in self.levels else self.degree
        return starts

    @cached_property
    def numeric_starts(self) -> NDArray[np.intp]:
        return np.array([self.starts[name] for name in self.numeric], dtype=np.intp)

    @cached_property
    def indexes(self) -> Mapping[str, LevelIndex]:
        return {name: LevelIndex(levels) for name, levels in self.levels.items()}

    @property
    def sparse(self) -> bool:
        return sum(map(len, self.levels.values())) > _MOST_DENSE_INDICATORS

    def records(self, chunk: Chunk) -> Records:
        """Work out the features of a chunk. Without the target's column, `y` is zero."""
        numbers = np.empty((chunk.n_rows, len(self.formulas)), order="F")
        for position, formula in enumerate(self.formulas):
            numbers[:, position] = expressions.evaluate(formula, chunk.numbers)
        y, weights = np.zeros(chunk.n_rows), None
        if self.response is not None and self.response in chunk.numbers:
            target = ("log", self.response) if self.log_target else self.response
            y = np.asarray(expressions.evaluate(target, chunk.numbers), dtype=np.float64)
        if self.weights is not None and self.weights in chunk.numbers:
            weights = np.asarray(chunk.numbers[self.weights], dtype=np.float64)
        return Records(numbers, y, weights, chunk.locate, chunk.labels, chunk.notes, chunk.cells)

    def encode(self, records: Records, *, fill: bool = True) -> Block:
        """The rows of `X`. A row with a level that was never seen has NaN in it."""
        numbers = records.numbers
        if fill and self.fill is not None:
            numbers = _filled(numbers, self.fill)
        powers = self.powers.of(numbers) if self.powers else [numbers]
        if self.levels:
            X = self._with_indicators(powers, records)
        elif self.powers:
            xp = namespace(numbers)
            X = xp.reshape(xp.stack(powers, axis=2), (len(records), len(self.terms)))
        else:
            X = numbers
        return Block(X, records.y, records.weights, records.roles)

    def _with_indicators(self, powers: list[Floats], records: Records) -> Array:
        if self.sparse:
            return self._sparse_rows(powers, records)
        X = np.empty((len(records), len(self.terms)), order="F")
        for lower, power in enumerate(powers):
            X[:, self.numeric_starts + lower] = power
        for name in self.levels:
            column, value = self._indicators(name, records)
            for offset in range(len(self.indicated(name))):
                X[:, self.starts[name] + offset] = value * (column == offset)
        return X

    def _sparse_rows(self, powers: list[Floats], records: Records) -> Array:
        from scipy.sparse import csr_array

        # Every row has the same number of entries: one for each power and each category.
        entries: list[tuple[Any, Floats]] = []
        numeric = iter(range(len(self.numeric)))
        for name, start in self.starts.items():
            if name in self.levels:
                column, value = self._indicators(name, records)
                entries.append((start + column, value))
            else:
                position = next(numeric)
                entries += [(start + k, power[:, position]) for k, power in enumerate(powers)]
        n_rows, width = len(records), len(entries)
        indices, data = np.empty((n_rows, width), dtype=np.int32), np.empty((n_rows, width))
        for slot, (column, value) in enumerate(entries):
            indices[:, slot], data[:, slot] = column, value
        bounds = np.arange(n_rows + 1, dtype=np.int32) * width
        return csr_array((data.ravel(), indices.ravel(), bounds), shape=(n_rows, len(self.terms)))

    def _indicators(self, name: str, records: Records) -> tuple[NDArray[Any], Floats]:
        """For each row, which of the category's columns is set, and to what."""
        position = self.indexes[name].positions(records.labels[name])
        column = position - (len(self.levels[name]) - len(self.indicated(name)))
        return np.maximum(column, 0), np.where(position < 0, np.nan, column >= 0)

    def expand(self, theta: NDArray[Any]) -> NDArray[Any]:
        """Turn parameters of `X`'s columns into those of ordinary powers, along the first axis.

        The arithmetic is that of `theta`: floats, or exact fractions.
        """
        return self._rebased(theta, inverse=False)

    def contract(self, theta: Floats) -> Floats:
        """The inverse of `expand`."""
        return self._rebased(theta, inverse=True)

    def _rebased(self, theta: NDArray[Any], inverse: bool) -> NDArray[Any]:
        if self.powers is None:
            return theta
        rebased = theta.copy()
        for feature, start in enumerate(self.numeric_starts):
            span = slice(start + 1, start + 1 + self.degree)
            expansion = self.powers.expansion(feature, inverse).astype(theta.dtype)
            rebased[0] += expansion[0, 1:] @ theta[span]
            rebased[span] = expansion[1:, 1:] @ theta[span]
        return rebased


def _filled(numbers: Array, fill: Floats) -> Array:
    if is_sparse(numbers):
        numbers = numbers.astype(np.float64)
        numbers.data = np.where(np.isnan(numbers.data), fill[numbers.indices], numbers.data)
        return numbers
    xp = namespace(numbers)
    return xp.where(numbers != numbers, asarray_like(fill, numbers), numbers)
