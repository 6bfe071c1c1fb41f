"""Which of a table's rows are used, and the columns that are read only to decide or to group."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gradfit.errors import DataError
from gradfit.inputs import expressions
from gradfit.inputs.keys import keys_of
from gradfit.inputs.matrices import with_all_keys
from gradfit.inputs.names import match_column
from gradfit.inputs.records import Records
from gradfit.inputs.vectors import column_of
from gradfit.options import Options
from gradfit.tables import Chunk, Column, InputTable, Labels

ROLES = ("cluster",)
"""The options whose columns put rows in groups. Each names columns, or holds the rows' labels."""
_CAPTION_COLUMNS = 8  # People put a row's label in one of its first cells.
_IDENTIFIER = re.compile(r"(?i)(^|[\W_])(id|no|code|key)\W?$|(序号|编号|编码|代码)$")
_IDENTIFIER_ROWS = 1000


def role_names(options: Options) -> dict[str, tuple[str, ...]]:
    given = {role: getattr(options, role) for role in ROLES}
    return {role: each for role, each in given.items() if _are_names(each)}


def _are_names(given: Any) -> bool:
    return (
        isinstance(given, tuple)
        and len(given) <= 2
        and all(isinstance(each, str) for each in given)
    )


def vectors_of(y: Any, options: Options) -> dict[str, Any]:
    """What is given as values, and not by the name of a column."""
    given = {"y": y, "weights": None if isinstance(options.weights, str) else options.weights}
    given |= {role: each for role in ROLES if not _are_names(each := getattr(options, role))}
    return {name: each for name, each in given.items() if each is not None}


@dataclass(frozen=True)
class Selection:
    """What to read, and which rows to keep. It holds no rows, as it is sent to Dask's workers."""

    wanted: Mapping[str, Column]
    """All columns to read."""
    where: "expressions.Term | None" = None
    roles: Mapping[str, Mapping[str, bool]] = field(default_factory=dict)
    """Each role's columns, and whether case tells their labels apart."""
    identifier: str | None = None

    @classmethod
    def of(
        cls, table: InputTable, used: Mapping[str, Column], options: Options, identify: bool
    ) -> "Selection":
        """`used` has the columns that the model reads. To `identify` rows, one more may be read."""
        names, wanted, where = dict.fromkeys(table.names), dict(used), None
        if options.where is not None:
            where = expressions.parse(options.where, names)
            needed = dict.fromkeys(expressions.columns_of(where))
            wanted |= table.describe([name for name in needed if name not in wanted])
            where = expressions.typed(where, options.where, wanted, options.match_case)
            if not expressions.is_condition(where):
                raise DataError(
                    "where must be a condition, such as year < 2010, and not {text:q}.",
                    text=options.where,
                )
        roles = {}
        for role, given in role_names(options).items():
            found = {match_column(name, names): False for name in given}
            for name in found:
                column = wanted.setdefault(name, table.describe_keys(name))
                found[name] = bool(options.match_case) or column.levels is not None
            roles[role] = found
        if identifier := _identifier(table, wanted) if identify else None:
            wanted.setdefault(identifier, Column("text", only_keys=True))
        if options.totals == "drop":
            unread = [name for name in table.names[:_CAPTION_COLUMNS] if name not in wanted]
            captions = [*table.names[:1], *table.caption_columns(unread)]
            wanted = dict.fromkeys(captions, Column("caption")) | wanted
        return cls(wanted, where, roles, identifier)

    def records(
        self, build: Callable[[Chunk], Records], chunk: Chunk, dropped: Any = (), first_row: int = 0
    ) -> Records:
        """The rows to use, of those that `build` makes of a chunk.

        `dropped` has the positions of summary rows. If `first_row` is not 0, the role `row`
        numbers the rows from it.
        """
        roles = {
            role: np.column_stack([keys_of(chunk, *pair) for pair in columns.items()])
            for role, columns in self.roles.items()
        }
        given = {name: chunk.numbers.get(column_of(name)) for name in ROLES}
        roles |= {role: keys for role, keys in given.items() if keys is not None}
        if first_row:
            roles["row"] = np.arange(first_row, first_row + chunk.n_rows)[:, None]
        records = with_given(build(chunk), chunk)
        skipped = chunk.all_skipped(dropped)
        records = replace(records, roles={**records.roles, **roles}, skipped=skipped)
        kept = ~chunk.unread()
        kept[np.asarray(dropped, np.intp)] = False
        rows = slice(None) if kept.all() else np.flatnonzero(kept)
        if not isinstance(rows, slice):
            records = records.take(rows)
        if self.where is not None:
            # A summary row is not tested, since it may hold anything, such as Total among years.
            numbers = {name: values[rows] for name, values in chunk.numbers.items()}
            labels = {name: Labels(x.codes[rows], x.levels) for name, x in chunk.labels.items()}
            records = records.only(expressions.evaluate(self.where, numbers, labels) == 1, "where")
        return with_all_keys(records)


def with_given(records: Records, chunk: Chunk) -> Records:
    """Put in the target and the weights that were added to the chunk as vectors."""
    y, weights = (chunk.numbers.get(column_of(name)) for name in ("y", "weights"))
    if y is not None:
        records = replace(records, y=np.asarray(y, np.float64))
    return records if weights is None else replace(records, weights=np.asarray(weights, np.float64))


def _identifier(table: InputTable, wanted: Mapping[str, Column]) -> str | None:
    """The first of the leading columns that is text or a code, and differs in most rows."""
    leading = table.names[:_CAPTION_COLUMNS]
    names = [name for name in leading if name not in wanted or wanted[name].kind == "text"]
    if table.has_row_labels and leading[0] in names:
        return leading[0]
    columns = table.describe([name for name in names if not _IDENTIFIER.search(name)])
    names = [name for name in names if name not in columns or columns[name].kind == "text"]
    counts = table.count_distinct(names, _IDENTIFIER_ROWS) if names else {}
    return next((name for name, (distinct, n) in counts.items() if 2 * distinct > n), None)
