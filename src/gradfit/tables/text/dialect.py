"""Where the records and cells of delimited text begin and end.

A quote opens a cell only at the cell's start, so the one in `12" pipe` is an ordinary character.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = bytes | bytearray

SPACES = " "
"""The separator of columns that are aligned with any run of spaces and tabs."""
WIDE_SPACES = "  "
"""The same, where single spaces belong to the cells."""
NO_SEPARATOR = "\x1f"
"""The separator of a file with one column. It is the control character meant for the purpose."""

_QUOTE, _LF, _CR, _SPACE, _TAB = b'"\n\r \t'
_QUOTED = re.compile(rb'"[^"]*+(?:""[^"]*+)*+"')
_QUOTED_OR_CUT_OFF = re.compile(_QUOTED.pattern + b"?")


class Quotes(NamedTuple):
    """Positions at which quoting turns on and off, in turn. An odd count leaves it on."""

    edges: NDArray[Any]
    unclosed: int | None = None
    """The first opening quote that spans a line end and is not closed at the end of a cell."""
    has_padding: bool = False

    def outside(self, positions: NDArray[Any]) -> NDArray[Any]:
        if not len(self.edges):
            return positions
        return np.compress(np.searchsorted(self.edges, positions) % 2 == 0, positions)


@dataclass(frozen=True)
class Dialect:
    separator: str

    @property
    def is_aligned(self) -> bool:
        return self.separator in (SPACES, WIDE_SPACES)

    @property
    def delimiter(self) -> str:
        """The byte between the cells of text that is `regular`."""
        return "\t" if len(self.separator.encode()) > 1 or self.is_aligned else self.separator

    @property
    def _cell_ends(self) -> bytes:
        return b"\r\n" + (b" \t" if self.is_aligned else self.separator.encode()[-1:])

    def quotes(self, data: Bytes) -> Quotes:
        """The quoted ranges of text that starts at the start of a record."""
        if b'"' not in data:
            return Quotes(np.zeros(0, np.intp))
        array = np.frombuffer(data, np.uint8)
        edges = np.flatnonzero(array == _QUOTE)
        is_border = np.zeros(256, bool)
        is_border[[*self._cell_ends, _QUOTE]] = True
        before, after = np.maximum(edges[::2] - 1, 0), np.minimum(edges[1::2] + 1, len(array) - 1)
        if is_border[array[before]].all() and is_border[array[after]].all():
            return Quotes(edges)
        return self._irregular_quotes(data)

    def _irregular_quotes(self, data: Bytes) -> Quotes:
        edges: list[int] = []
        unclosed, has_padding, ends = None, False, self._cell_ends
        closing = re.compile(b" *+(?:[" + re.escape(ends + self.separator.encode()) + rb"]|\Z)")
        at = data.find(b'"')
        while at >= 0:
            start = at
            while start and data[start - 1] == _SPACE and _SPACE not in ends:
                start -= 1
            if start and data[start - 1] not in ends:
                at = data.find(b'"', at + 1)
                continue
            has_padding |= start < at
            match = _QUOTED.match(data, at)
            if match is None:
                edges.append(at)
                break
            edges += at, match.end() - 1
            is_closed = closing.match(data, match.end()) or data[match.end()] in ends
            if unclosed is None and not is_closed and re.search(b"[\r\n]", match[0]):
                unclosed = at
            at = data.find(b'"', match.end())
        return Quotes(np.array(edges, np.intp), unclosed, has_padding)

    def last_boundary(self, data: Bytes, quotes: Quotes) -> int:
        """Where the last whole record ends, or 0. A final CR may be half of a CRLF."""
        stop = len(data) - data.endswith(b"\r")
        while True:
            end = data.rfind(b"\n", 0, stop)
            end = max(end, data.rfind(b"\r", end + 1, stop))
            passed = int(np.searchsorted(quotes.edges, end))
            if passed % 2 == 0:
                return end + 1
            stop = int(quotes.edges[passed - 1])

    def boundaries(self, data: Bytes) -> NDArray[Any]:
        """Record `i` is `data[boundaries[i]:boundaries[i + 1]]`, with its line end."""
        array = np.frombuffer(data, np.uint8)
        is_end = array == _LF
        if b"\r" in data:
            is_end |= (array == _CR) & ~np.append(is_end[1:], False)
        ends = self.quotes(data).outside(np.flatnonzero(is_end[:-1])) + 1
        return np.concatenate([[0], ends, [len(data)]]) if data else np.zeros(1, np.intp)

    def gaps(self, data: Bytes) -> NDArray[Any]:
        """The positions of the delimiters between the cells of regular text."""
        is_delimiter = np.frombuffer(data, np.uint8) == ord(self.delimiter)
        return self.quotes(data).outside(np.flatnonzero(is_delimiter))

    def regular(self, data: Bytes) -> Bytes:
        """The same records, with one `delimiter` between cells and no padding before a quote."""
        if self.is_aligned:
            return self._collapse_gaps(data)
        if self.delimiter != self.separator:
            return _outside_quotes(data, self.quotes(data), self.separator.encode(), b"\t")
        if b'"' in data and b' "' in data and (quotes := self.quotes(data)).has_padding:
            cuts = [0, *quotes.edges[::2].tolist()]
            pieces = [data[a:b].rstrip(b" ") for a, b in pairwise(cuts)]
            return b"".join([*pieces, data[cuts[-1] :]])
        return data

    def _collapse_gaps(self, data: Bytes) -> Bytes:
        array = np.frombuffer(b"\n" + data + b"\n", np.uint8).copy()
        is_gap = (array == _SPACE) | (array == _TAB)
        if len(edges := self.quotes(data).edges):
            toggles = np.zeros(len(array), bool)
            toggles[edges + 1] = True
            is_gap &= ~np.logical_xor.accumulate(toggles)
        changes = np.flatnonzero(is_gap[1:] != is_gap[:-1]) + 1
        starts, stops = changes[::2], changes[1::2]
        before, after = array[starts - 1], array[stops]
        is_inner = (before != _LF) & (before != _CR) & (after != _LF) & (after != _CR)
        is_gap[starts[is_inner]] = False
        if self.separator == WIDE_SPACES:
            is_inner &= stops - starts > 1
        array[starts[is_inner]] = _TAB
        return bytes(array[~is_gap][1:-1].data)

    def rows(self, data: Bytes) -> Iterator[tuple[int, list[str]]]:
        """The offset and the cells of each record. For the few at either end of a file."""
        for start, stop in pairwise(self.boundaries(data)):
            yield int(start), self.cells(self.regular(data[start:stop]))

    def most_cells(self, data: Bytes, at_least: int) -> int:
        """The cells in the widest record, counted cheaply. It may be 0 if below `at_least`."""
        bare = _QUOTED_OR_CUT_OFF.sub(b"q", data) if b'"' in data else data
        lines = re.findall(rb"(?<![^\r\n])[^\r\n]{%d,}+" % (at_least - 1), bare)
        if self.is_aligned:
            return max((len(line.split(maxsplit=at_least)) for line in lines), default=0)
        return max((line.count(self.separator.encode()) + 1 for line in lines), default=0)

    def cells(self, record: Bytes) -> list[str]:
        """The cells of one regular record."""
        text = record.decode(errors="replace").rstrip("\r\n")
        if '"' not in text:
            return text.split(self.delimiter)
        gap = re.escape(self.delimiter)
        found = re.findall(rf'(?:"((?:[^"]++|"")*+)")?([^{gap}]*+){gap}', text + self.delimiter)
        return [inside.replace('""', '"') + rest for inside, rest in found]


def _outside_quotes(data: Bytes, quotes: Quotes, old: bytes, new: bytes) -> bytes:
    cuts = [0, *quotes.edges.tolist(), len(data)]
    pieces = [data[a:b] for a, b in pairwise(cuts)]
    pieces[::2] = [piece.replace(old, new) for piece in pieces[::2]]
    return b"".join(pieces)
