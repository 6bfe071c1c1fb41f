"""The absorbed factors of a design: their columns, and the levels that training found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit import schema
from gradfit.cached import cached_property
from gradfit.inputs.keys import Keys, combined_keys, keys_of, label_keys, number_keys
from gradfit.inputs.records import Records
from gradfit.tables.chunks import COLUMN, Chunk, Column, Labels, texts_at

ROLE = "absorb"
"""The role of records and blocks that has a column of keys for each of `Absorbed.columns`."""
Levels = NDArray[Any]
"""One column's value in each level of a factor: numbers, or texts as objects."""


@dataclass(frozen=True, eq=False)
class Absorbed:
    factors: Sequence[Sequence[str]]
    """The columns of each factor. One with several has a level for each combination."""
    columns: Mapping[str, Column]
    cased: Sequence[str] = ()
    """The columns in which case tells labels apart."""
    levels: Sequence[Sequence[Levels]] = ()
    """For each factor, the levels of each of its columns. Empty until they are known."""

    @property
    def names(self) -> list[str]:
        return [":".join(columns) for columns in self.factors]

    @property
    def sizes(self) -> list[int]:
        return [len(each[0]) for each in self.levels]

    def keyed(self, records: Records, chunk: Chunk) -> Records:
        """Add the rows' keys. A fraction cannot be told from its key, so it gets a label too."""
        keys, labels = np.empty((len(self.columns), chunk.n_rows), np.int64), {**records.labels}
        for at, name in enumerate(self.columns):
            keys[at] = keys_of(chunk, name, name in self.cased)
            values = chunk.numbers.get(name, keys[at])
            if values.dtype.kind == "f" and (np.floor(values) < values).any():
                distinct, codes = np.unique(values, return_inverse=True)
                labels[name] = Labels(codes, [*map(repr, distinct.tolist())])
        return replace(records, labels=labels, roles={**records.roles, ROLE: keys.T})

    def factor_keys(self, keys: Keys) -> list[Keys]:
        """One key a row for each factor, from those of the role."""
        place = {name: at for at, name in enumerate(self.columns)}
        return [combined_keys([keys[:, place[name]] for name in each]) for each in self.factors]

    def spelling_keys(self, records: Records) -> list[Keys | None]:
        """As `factor_keys`, but case counts. None for a factor in which that changes nothing."""
        keys, found = records.roles[ROLE].T, {}
        for name, column in self.columns.items():
            if column.kind == "text" and name not in self.cased:
                labels = records.labels[name]
                found[name] = label_keys(labels.levels, True).take(labels.codes)
        every = dict(zip(self.columns, keys, strict=True)) | found
        return [
            combined_keys(every[name] for name in each) if found.keys() & each else None
            for each in self.factors
        ]

    def levels_at(
        self, factor: int, keys: Keys, labels: Mapping[str, Labels], rows: NDArray[Any]
    ) -> list[Levels]:
        """The factor's levels in some rows of records that have these keys and labels."""
        found = []
        for name in self.factors[factor]:
            if name not in labels:
                found.append(keys[rows, [*self.columns].index(name)])
                continue
            chosen = texts_at(labels[name].levels, labels[name].codes[rows])
            is_text = self.columns[name].kind == "text"
            found.append(np.array(chosen, object if is_text else np.float64))
        return found

    @cached_property
    def _sorted_keys(self) -> list[tuple[Keys, NDArray[np.intp]]]:
        found = []
        for names, levels in zip(self.factors, self.levels, strict=True):
            keys = combined_keys(
                [
                    label_keys(each.tolist(), name in self.cased)
                    if each.dtype == object
                    else number_keys(each)
                    for name, each in zip(names, levels, strict=True)
                ]
            )
            found.append((keys[order := keys.argsort()], order))
        return found

    def positions(self, roles: Mapping[str, Keys]) -> list[NDArray[np.intp]]:
        """For each factor, each row's place among its levels, or −1."""
        found = []
        pairs = zip(self.factor_keys(roles[ROLE]), self._sorted_keys, strict=True)
        for keys, (known, order) in pairs:
            at = np.minimum(known.searchsorted(keys), len(known) - 1)
            found.append(np.where(known[at] == keys, order[at], -1))
        return found


def spelt(levels: Sequence[Levels]) -> list[str]:
    """A factor's levels as texts, such as `acme:2020`."""
    return [*map(":".join, zip(*(map(str, each.tolist()) for each in levels), strict=True))]


def _levels(values: Any) -> Levels:
    kinds = {*map(type, values)} if type(values) is list else set()
    schema.require(kinds in ({str}, {int}, {float}), "type")
    return np.array(values, {str: object, int: np.int64, float: np.float64}[kinds.pop()])


def _checked(**fields: Any) -> Absorbed:
    absorbed = Absorbed(**fields)
    used = {name for names in absorbed.factors for name in names}
    schema.require(used and used == absorbed.columns.keys() and all(absorbed.factors), "columns")
    for names, levels in zip(absorbed.factors, absorbed.levels, strict=True):
        for name, each in zip(names, levels, strict=True):
            is_text = absorbed.columns[name].kind == "text"
            schema.require(len(each) == len(levels[0]) and is_text == (each.dtype == object), name)
    return absorbed


ABSORBED = schema.section(
    _checked,
    factors=schema.list_of(schema.list_of(schema.TEXT)),
    columns=schema.map_of(COLUMN),
    cased=schema.list_of(schema.TEXT),
    levels=schema.list_of(schema.list_of(schema.Codec(np.ndarray.tolist, _levels))),
)
