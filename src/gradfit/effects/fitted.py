"""The effects that a model keeps, and their section of the model file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gradfit import schema
from gradfit.backends.arrays import Floats
from gradfit.design.absorbed import Absorbed, Levels, spelt
from gradfit.errors import DataError
from gradfit.inputs.keys import Keys
from gradfit.inputs.names import DECIMAL, column_finder
from gradfit.table import Table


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

    def parts(self, absorbed: Absorbed, roles: Mapping[str, Keys]) -> list[Floats]:
        """Each factor's effect on each row, which is NaN for a level that is not known."""
        pairs = zip(self.values, absorbed.positions(roles), strict=True)
        return [np.where(at < 0, np.nan, values[at]) for values, at in pairs]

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
