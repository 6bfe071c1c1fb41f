"""The effects that a model keeps, and their section of the model file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gradfit import schema
from gradfit.backends.arrays import Floats, dense
from gradfit.backends.blocks import Block
from gradfit.design.absorbed import Absorbed, Levels, spelt
from gradfit.effects.effect_leverage import EffectLeverage
from gradfit.errors import DataError
from gradfit.inputs.keys import Keys
from gradfit.inputs.names import DECIMAL, column_finder
from gradfit.table import Table

_DENSE_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class FixedEffects:
    """Each sequence has an entry for each factor of the design's `Absorbed`."""

    values: Sequence[Floats]
    """Each level's effect. Over the training rows, a factor's effects average zero."""
    deviations: Floats
    """The standard deviation of each factor's effects in the training rows."""
    within_r2: float
    sets: Sequence[NDArray[np.int64]] | None = None
    """If no rows link some levels of the two largest factors, their connected sets. Else empty."""
    on_terms: Sequence[Floats] | None = None
    """Each level's effect on each encoded column, which averages zero too."""
    leverage: EffectLeverage | None = None
    """Intervals and influence need these two. A model past their limits has neither. They are never
    saved, since for a level with one row they give that row."""

    def parts(self, absorbed: Absorbed, roles: Mapping[str, Keys]) -> list[Floats]:
        """Each factor's effect on each row, which is NaN for a level that is not known."""
        pairs = zip(self.values, absorbed.positions(roles), strict=True)
        return [np.where(at < 0, np.nan, values[at]) for values, at in pairs]

    def within(self, absorbed: Absorbed, block: Block, coef: Floats) -> Iterator[Block]:
        """The rows less the effects on each column, a few at a time, with the role `leverage`.

        `coef` is that with which `values` were found. A row with an unknown level has a NaN target.
        """
        assert self.on_terms
        assert self.leverage
        height = _DENSE_CELLS // (len(coef) + self.leverage.tables[0].shape[1])
        for rows in block.split(height):
            levels = absorbed.positions(rows.roles)
            on_terms = sum(table[at] for table, at in zip(self.on_terms, levels, strict=True))
            y = rows.y - sum(self.parts(absorbed, rows.roles)) - on_terms @ coef
            roles = {"leverage": self.leverage.at(levels)}
            yield Block(dense(rows.X) - on_terms, y, rows.weights, roles)

    def unlinked(self, absorbed: Absorbed, roles: Mapping[str, Keys]) -> NDArray[np.intp]:
        """The rows whose levels are known, but were never linked in training."""
        if self.sets is None:
            return np.empty(0, np.intp)
        pairs = zip(self.sets, absorbed.positions(roles), strict=True)
        one, other = (np.where(at < 0, -1, sets[at]) for sets, at in pairs if len(sets))
        return np.flatnonzero((one != other) & (np.minimum(one, other) >= 0))

    def table(self, absorbed: Absorbed, name: str) -> Table:
        names = absorbed.names
        if not isinstance(name, str) or (found := column_finder(names)(name)) is None:
            raise DataError(
                "{name:q} is not absorbed in this model. Choose {names:qor}.",
                name=str(name), names=names,
            )  # fmt: skip
        factor = names.index(found)
        levels, columns = absorbed.levels[factor], absorbed.factors[factor]
        order = np.lexsort([_ranks(each) for each in reversed(levels)])
        shown = [
            _dates(each[order]) if absorbed.columns[column].kind == "date" else each[order]
            for column, each in zip(columns, levels, strict=True)
        ]
        if len(shown) > 1:
            shown = [np.array(spelt(shown), object)]
        return Table({"level": shown[0], "effect": self.values[factor][order]})

    def require_shapes(self, absorbed: Absorbed) -> None:
        schema.require(self.deviations.shape == (len(absorbed.sizes),), "deviations")
        for size, values in zip(absorbed.sizes, self.values, strict=True):
            schema.require(schema.all_finite((size,), values), "values")
        if self.sets is not None:
            pairs = zip(absorbed.sizes, self.sets, strict=True)
            shapes = [each.shape == (size,) for size, each in pairs if each.size]
            schema.require(shapes == [True, True], "sets")


def _ranks(levels: Levels) -> NDArray[np.intp]:
    """Texts that all spell numbers go by their values."""
    if levels.dtype == object and all(map(DECIMAL.fullmatch, levels)):
        levels = levels.astype(np.float64)
    return np.unique(levels, return_inverse=True)[1]


def _dates(days: Levels) -> Levels:
    moments = np.round(days * 86_400.0).astype("datetime64[s]")
    return np.datetime_as_string(moments, "s" if (days % 1).any() else "D").astype(object)


FIXED_EFFECTS = schema.section(
    FixedEffects,
    values=schema.list_of(schema.NUMBERS),
    deviations=schema.NUMBERS,
    within_r2=schema.NUMBER,
    sets=schema.list_of(schema.INTEGERS),
)
