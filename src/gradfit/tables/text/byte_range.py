"""One range of a text file: its data rows, and the line on which each of them is."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gradfit.cached import cached_property
from gradfit.errors import DataError
from gradfit.messages import Message
from gradfit.tables import arrow
from gradfit.tables.cells import Cells, spelling
from gradfit.tables.skipped import MOST_NAMED, Reason, Skipped
from gradfit.tables.source import Hint, RawBlock
from gradfit.tables.text.arrow_csv import parse
from gradfit.tables.text.delimited_file import DelimitedFile
from gradfit.tables.text.dialect import Bytes
from gradfit.tables.text.edge_rows import Row
from gradfit.tables.text.layout import Layout


@dataclass(frozen=True)
class Body:
    """The data rows of a text file."""

    delimited: DelimitedFile
    layout: Layout
    keeps_gaps: bool
    """Whether an empty line is a row: a missing value, in a single column to predict from."""
    skips_bad_rows: bool


class _Tidied(NamedTuple):
    data: Bytes
    """Only data rows, all of one width."""
    starts: NDArray[Any]
    """Where each of them started."""
    bad_rows: NDArray[np.intp]
    skipped: Skipped


@dataclass(frozen=True)
class ByteRange:
    """Whole records of a file. Without `data`, they are read when they are needed."""

    body: Body
    offset: int
    length: int
    data: Bytes | None
    notes: tuple[Message, ...] = ()

    def without_rows(self) -> "ByteRange":
        return replace(self, data=None)

    def load(self, hints: Mapping[str, Hint]) -> RawBlock:
        """Parse the text directly. Only if it has empty, ragged or repeated rows is it tidied."""
        data, positions = self._regular(), self.body.layout.positions
        unnamed = sorted(set(range(self.body.layout.width)) - set(positions.values()))
        asked = {positions[name]: hint for name, hint in hints.items()}
        asked |= dict.fromkeys(unnamed if asked else [0, *unnamed], "labels")
        bad_rows, skipped = np.zeros(0, np.intp), Skipped()
        columns = None if self._repeated_headers(data) else self._parse(data, asked)
        if columns is None or (not self.body.keeps_gaps and _may_have_empty_row(columns)):
            tidied, _, bad_rows, skipped = self._tidy(data)
            if columns is None or len(tidied) != len(data):
                columns = self._parse(tidied, asked)
        if columns is None:
            raise DataError(
                "The rows from {where} on cannot be split into cells. "
                "Check the quotes, or give the separator (--separator).",
                where=self._where(data, 0),
            )
        locate = self.without_rows().locate
        for position in unnamed:
            rows = np.setdiff1d(np.flatnonzero(~_is_empty(columns[position])), bad_rows)
            if len(rows) and not self.body.skips_bad_rows:
                raise DataError(
                    "Cell {n} in {where} has {cell:q}, outside the table's columns. Remove it, "
                    "give its column a name, or give skip_bad_rows=True (--skip-bad-rows).",
                    n=position + 1, where=locate(rows[0]), cell=columns[position][rows[0]].as_py(),
                )  # fmt: skip
            bad_rows = np.union1d(bad_rows, rows)
        n_rows = len(next(iter(columns.values())))
        named = {name: columns[positions[name]] for name in hints}
        places = {row: partial(locate, row) for row in bad_rows.tolist()}
        return RawBlock(n_rows, named, locate, self.notes, places, skipped)

    def locate(self, row: int) -> Message:
        return self._place(int(self._row_starts[row]))

    @cached_property
    def _row_starts(self) -> NDArray[Any]:
        return self._tidy(self._regular()).starts

    def _place(self, position: int) -> Message:
        return self._where(self._regular(), position)

    def _where(self, data: Bytes, position: int) -> Message:
        return self.body.delimited.where(self.offset, data[:position])

    def _regular(self) -> Bytes:
        delimited, data = self.body.delimited, self.data
        if data is None:
            with delimited.text.open(self.offset) as (stream, _):
                data = stream.read(self.length)
        delimited.check_encoding(self.offset, data)
        return delimited.dialect.regular(data)

    def _parse(self, data: Bytes, asked: Mapping[int, Hint]) -> dict[int, Cells] | None:
        dialect, width = self.body.delimited.dialect, self.body.layout.width
        return parse(data, dialect, width, asked, keeps_gaps=self.body.keeps_gaps)

    def _repeated_headers(self, data: Bytes) -> list[int]:
        """A position in each line that may repeat the header."""
        search = self.body.layout.header_search
        if search is None or search.rare_byte not in data:
            return []
        return [found.start() for found in re.finditer(search.pattern, data)]

    def _tidy(self, data: Bytes) -> _Tidied:
        body, delimited, width = self.body, self.body.delimited, self.body.layout.width
        dialect = delimited.dialect
        bounds = dialect.boundaries(data)
        if not data:
            return _Tidied(data, bounds[:0], bounds[:0], Skipped())
        is_odd = np.diff(np.searchsorted(dialect.gaps(data), bounds)) != width - 1
        headers = np.searchsorted(bounds, self._repeated_headers(data), "right") - 1
        # Titles and units may be repeated together with the header.
        reach = len(body.layout.top_rows) - 1
        is_odd[np.clip(headers[:, None] + np.arange(-reach, reach + 1), 0, len(is_odd) - 1)] = True
        is_content = np.frombuffer(data.translate(_content_table(delimited.filler)), bool)
        is_row = np.logical_or.reduceat(is_content, bounds[:-1]) | body.keeps_gaps
        pieces: list[Bytes] = []
        places: dict[Reason, list[int]] = defaultdict(list)
        done = 0
        for at in np.flatnonzero(is_odd | ~is_row).tolist():
            start, stop = int(bounds[at]), int(bounds[at + 1])
            pieces.append(data[done:start])
            done = stop
            if not is_row[at]:
                continue
            row = delimited.row(start, dialect.cells(data[start:stop]))
            if (not row.filled and not body.keeps_gaps) or (
                row.is_rule and len(row.cells) != width
            ):
                is_row[at] = False
                continue
            if reason := self._fault(data, row):
                places[reason].append(start)
            is_row[at] = reason in (None, "bad")
            if is_row[at]:
                cells = ([] if reason else row.cells) + [""] * width
                in_quotes = ('"' + cell.replace('"', '""') + '"' for cell in cells[:width])
                pieces.append((dialect.delimiter.join(in_quotes) + "\n").encode())
        skipped, starts = Skipped(), bounds[:-1][is_row]
        bad_rows = np.searchsorted(starts, places.pop("bad", []))
        for reason, found in places.items():
            examples = [partial(self.without_rows()._place, each) for each in found[:MOST_NAMED]]
            skipped += Skipped.of(reason, examples, len(found))
        tidied = b"".join([*pieces, data[done:]]) if done else data
        return _Tidied(tidied, starts, bad_rows, skipped)

    def _fault(self, data: Bytes, row: Row) -> Reason | None:
        """Why a row is not data, if it is not. Separators after its last cell do not count."""
        body, layout = self.body, self.body.layout
        needed = max(layout.positions.values()) + 1
        if tuple(row.filled) in layout.top_rows:
            return "header"
        may_be_comment = body.delimited.sheet_width is None and len(row.cells) != layout.width
        if may_be_comment and row.is_comment and "value" not in row.types[1:2]:
            return "comment"
        if len(row.cells) >= needed and not any(map(spelling.trimmed, row.cells[layout.width :])):
            return None
        if row.may_be_summary:
            return "summary"
        if not body.skips_bad_rows:
            raise body.delimited.ragged(row, needed, self._where(data, row.offset))
        return "bad"


def _content_table(filler: bytes) -> bytes:
    return bytes(byte not in filler for byte in range(256))


def _is_empty(cells: Cells) -> NDArray[np.bool_]:
    if pa.types.is_dictionary(cells.type):
        codes, texts = arrow.to_numpy(cells.indices, 0), cells.dictionary.to_pylist()
    else:
        codes, texts = arrow.distinct(cells)
    return np.array([not spelling.trimmed(text) for text in texts], bool).take(codes)


def _may_have_empty_row(columns: Mapping[int, Cells]) -> bool:
    """Whether some row has nothing in any of these columns. It errs towards yes."""
    suspects: Any = True
    for cells in sorted(columns.values(), key=lambda cells: not isinstance(cells, np.ndarray)):
        if isinstance(cells, np.ndarray):
            suspects &= np.isnan(cells)
        elif pa.types.is_dictionary(cells.type):
            suspects &= _starts_blank(cells.dictionary)[arrow.to_numpy(cells.indices, 0)]
        else:
            suspects &= _starts_blank(cells)
        if not suspects.any():
            return False
    return True


def _starts_blank(strings: Cells) -> NDArray[np.bool_]:
    """Which cells are empty, or both start and end with a space, a control byte or a quote."""
    data, offsets = arrow.to_bytes(strings)
    is_blank: NDArray[np.bool_] = offsets[1:] == offsets[:-1]
    if len(data):
        first, last = data.take(offsets[:-1], mode="clip"), data.take(offsets[1:] - 1, mode="clip")
        is_blank |= (first <= ord('"')) & (last <= ord('"'))
    return is_blank
