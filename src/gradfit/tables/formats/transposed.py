"""Tables whose variables are in rows. They are transposed in memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gradfit.errors import DataError
from gradfit.messages import Message, Private
from gradfit.tables.cells.typed import as_text
from gradfit.tables.chunks import Reading
from gradfit.tables.formats.frames import FrameSource
from gradfit.tables.source import TableSource, name_columns, no_table, refuse_options
from gradfit.tables.text.cutting import records
from gradfit.tables.text.edge_rows import Row
from gradfit.tables.text.text_file import TextFile
from gradfit.tables.text.text_source import open_delimited

MOST_CELLS = 5_000_000


def transposed(source: TableSource, reading: Reading) -> FrameSource:
    """From a source with named columns. Their names are the first variable."""
    outline = source.outline
    rows = [list(outline.names)] if outline.has_header else []
    if outline.first_is_unnamed:
        rows[0][0] = ""
    for part in source.parts("stream", outline.names):
        block = part.load(dict.fromkeys(outline.names, "text"))
        _check_size((len(rows) + block.n_rows) * len(outline.names), outline.title)
        columns = [as_text(block.columns[name]).to_pylist() for name in outline.names]
        rows += map(list, zip(*columns, strict=True))
    result = _as_columns(rows, outline.title, reading)
    if outline.marks or "number" in outline.kinds.values():
        result.outline = replace(result.outline, marks=dict.fromkeys(result.outline.names, "."))
    return result


def transposed_text(
    text: TextFile, reading: Reading, sheet_width: int | None = None
) -> FrameSource:
    """From the lines of a file, each of which starts with its variable's name."""
    refuse_options(reading, ["header"], Message("With transpose, the first column has the names."))
    delimited, start, _, _ = open_delimited(text, reading.separator, None, sheet_width)
    rows: list[Row] = []
    n_cells = 0
    for offset, data, _ in records(delimited, start, 1 << 20):
        delimited.check_encoding(offset, data)
        more = [delimited.row(offset + at, cells) for at, cells in delimited.dialect.rows(data)]
        _check_size(n_cells := n_cells + sum(len(row.cells) for row in more), text.file.title)
        rows += [row for row in more if row.filled and not row.is_rule]
    widths = Counter(len(row.cells) for row in rows if len(row.filled) > 1)
    if not widths:
        raise no_table(text.file.title)
    width = max(widths, key=lambda each: (widths[each], each))
    variables, others = [], []
    for row in rows:
        fits = len(row.cells) == width or len(row.cells) >= len(row.filled) == width
        if len(row.filled) > 1 and fits:
            variables.append(row.cells[:width])
        elif 2 * row.types.count("value") > width and not row.is_comment:
            raise delimited.ragged(row, width, delimited.where(row.offset))
        else:
            others.append(row)
    result = _as_columns(variables, text.file.title, reading)
    notes = [
        Message(
            "Skipped {n:# row that holds|# rows that hold} no variable, from {where}: {rows:q3}.",
            n=len(others),
            where=delimited.where(first.offset),
            rows=Private([row.excerpt for row in others]),
        )
        for first in others[:1]
    ]
    result.outline = replace(result.outline, notes=notes, separator=delimited.dialect.separator)
    return result


def _as_columns(rows: Sequence[Sequence[str]], title: Message, reading: Reading) -> FrameSource:
    cases = [case for case in zip(*rows, strict=True) if any(map(str.strip, case))]
    if not cases:
        raise no_table(title)
    names = name_columns(cases[0], Message("the first column of {source}", source=title))
    columns = {name: [case[at] for case in cases[1:]] for at, name in enumerate(names)}
    source = FrameSource(columns, reading, Message("{source}, transposed", source=title))
    source.outline = replace(
        source.outline,
        first_is_unnamed=not cases[0][0].strip(),
        is_sequential=True,
        is_transposed=True,
    )
    return source


def _check_size(n_cells: int, title: Message) -> None:
    if n_cells > MOST_CELLS:
        raise DataError(
            "{source} has more than the limit of {most} cells for transpose. "
            "Save it with the variables in columns.",
            source=title,
            most=MOST_CELLS,
        )
