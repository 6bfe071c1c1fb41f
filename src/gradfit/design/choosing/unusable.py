"""The columns that are left out unless the user names them, each with a note that says why."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gradfit.design.levels import MOST_LEVELS
from gradfit.inputs.names import folded
from gradfit.messages import Message, Private
from gradfit.tables import Column, InputTable

_IDENTIFIER = re.compile(
    r"(.*[^A-Za-z])?(?i:id)|.*[a-z](Id|ID)"
    r"|.*(序号|序號|编号|編號|学号|工号|单号|行号|证号|账号|卡号|流水号|手机号|号码)"
)
# These may also name a count or a size, so they count only if the numbers have eight digits.
_LONG_ONLY = ("账号", "号码")
# These may also name a measurement, so they count only if the numbers are consecutive.
_ROW_NUMBER = re.compile(r"#|index|idx|obs|row(names)?|(row|serial|s[rl]?)?[ _./]*(no\.?|number)")
_IDENTIFIER_ROWS = 10_000
# In a table this small it costs little to count every level, which is exact.
_SURVEYED_ROWS = 2000


def unusable(
    table: InputTable, columns: Mapping[str, Column]
) -> Iterator[tuple[Sequence[str], Message]]:
    """Groups of these columns, with the note on each."""
    if empty := [name for name, column in columns.items() if column.kind == "empty"]:
        yield empty, Message("Left out for having no values: {names:q50}.", names=empty)
    for name, column in columns.items():
        if column.problem:
            cause = Private(column.problem, Message("Its units cannot be converted."))
            yield [name], Message("Left out {name:q}. {cause}", name=name, cause=cause)
    for name in _identifiers(table, columns):
        note = Message(
            "Left out {name:q}: it identifies the rows. Name it as a feature to keep it.", name=name
        )
        yield [name], note
    doubtful = [name for name, each in columns.items() if each.mostly_distinct and not each.problem]
    for name in _distinct_texts(table, doubtful):
        yield [name], mostly_distinct(name)


def mostly_distinct(name: str) -> Message:
    return Message(
        "Left out {name:q}: its text is mostly distinct, like names or identifiers. Mark it "
        "categorical to keep it.",
        name=name,
    )


def _identifiers(table: InputTable, columns: Mapping[str, Column]) -> Iterator[str]:
    """The columns named like an identifier whose first rows hold distinct whole numbers."""
    wanted = {
        name: column
        for name, column in columns.items()
        if column.kind == "number" and not column.unit
        if _IDENTIFIER.fullmatch(name) or _ROW_NUMBER.fullmatch(folded(name))
    }
    chunks, n_rows = [], 0
    for task in table.tasks(wanted) if wanted else ():
        chunks.append(task())
        if (n_rows := n_rows + chunks[-1].n_rows) >= _IDENTIFIER_ROWS:
            break
    for name in wanted if chunks else ():
        values = np.concatenate([chunk.numbers[name] for chunk in chunks])[:_IDENTIFIER_ROWS]
        values = values[values == values]
        # The last row is ignored, as a row of totals may repeat one of the numbers.
        ordered = np.sort(values[:-1])
        # From 2^53 on, different numbers may be rounded to one.
        steps = np.where(ordered[1:] < 2**53, np.diff(ordered), np.nan)
        is_distinct = steps.all() if _IDENTIFIER.fullmatch(name) else (steps == 1).all()
        is_too_short = name.endswith(_LONG_ONLY) and (values < 1e7).any()
        if len(steps) and is_distinct and not (is_too_short or (values % 1).any()):
            yield name


def _distinct_texts(table: InputTable, names: Sequence[str]) -> Iterator[str]:
    """The columns whose first rows show that they are no category, and so need no further reading.

    Most of those rows must differ, and they must have more levels than a category may, or more
    than half as many as the table has rows.
    """
    if (total := table.n_rows or math.inf) <= _SURVEYED_ROWS:
        return
    enough = int(min(MOST_LEVELS, total / 2))
    for most_rows in (enough * 11 // 10, MOST_LEVELS * 4):
        counts = table.count_distinct(names, most_rows) if names else {}
        names = []
        for name, (n_distinct, n_rows) in counts.items():
            if n_distinct <= n_rows / 2 or (n_rows < most_rows and n_rows <= _SURVEYED_ROWS):
                continue
            if n_distinct > enough or n_rows < most_rows:
                yield name
            else:
                names.append(name)
