"""A file's text as UTF-8, unzipped and decoded, and the line on which an offset lies."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

from gradfit.errors import DataError
from gradfit.messages import Message
from gradfit.tables.streams import File

_GZIP_FAULTS = (EOFError, zlib.error, gzip.BadGzipFile)
_GZIP_RATIO = 3  # Typical of tables of numbers.


def not_decodable(where: Message, encoding: str | None) -> DataError:
    return DataError(
        'The text in {where} is not {encoding}. Name the file\'s encoding: encoding="gb18030" '
        "(--encoding gb18030) for Chinese, cp1252 for Western European languages, or utf-16 for "
        "Excel's Unicode text.",
        where=where,
        encoding=encoding or "UTF-8",
    )


class _Transcoder(io.RawIOBase):
    """A stream in some encoding, as UTF-8."""

    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self._stream, self._decoder = stream, codecs.getincrementaldecoder(encoding)()
        self._ready = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready:
            data = self._stream.read(1 << 16)
            self._ready = memoryview(self._decoder.decode(data, final=not data).encode())
            if not data:
                break
        count = min(len(buffer), len(self._ready))
        buffer[:count], self._ready = self._ready[:count], self._ready[count:]
        return count


@dataclass(frozen=True)
class TextFile:
    """A file's text as UTF-8, whether or not it is stored so. Offsets count those bytes."""

    file: File
    is_gzip: bool = False
    encoding: str | None = None
    """None for UTF-8."""

    @property
    def can_seek(self) -> bool:
        return not self.is_gzip and self.encoding is None

    def size(self) -> int:
        return self.file.size() * (_GZIP_RATIO if self.is_gzip else 1)

    @contextmanager
    def open(self, offset: int = 0) -> Iterator[tuple[Any, IO[bytes]]]:
        """The text from an offset on, and the file's own stream of bytes."""
        with self.file.open() as stored:
            try:
                stream = self._text(stored)
                if self.can_seek:
                    stream.seek(offset)
                else:
                    while offset and (skipped := stream.read(min(offset, 1 << 20))):
                        offset -= len(skipped)
                yield stream, stored
            except _GZIP_FAULTS as error:
                raise DataError(
                    "The compressed data is cut off or damaged at {where}. "
                    "Download or compress the file again.",
                    where=self.where(sys.maxsize),
                ) from error
            except UnicodeError as error:
                where = Message("the part from {where} on", where=self.where(sys.maxsize))
                raise not_decodable(where, self.encoding) from error

    def _text(self, stored: IO[bytes]) -> Any:
        stream: Any = gzip.GzipFile(fileobj=stored) if self.is_gzip else stored
        return io.BufferedReader(_Transcoder(stream, self.encoding)) if self.encoding else stream

    def where(self, offset: int, n_further: int = 0) -> Message:
        """The line at an offset, or so many lines below that."""
        line = self.line_at(offset) + n_further
        return Message("line {n} of {source}", n=line, source=self.file.title)

    def line_at(self, offset: int) -> int:
        """The number of the line at an offset, or of the line where the file becomes unreadable."""
        line, previous = 1, b""
        for data in self.pieces(offset):
            line += count_lines(data) - (previous + data[:1] == b"\r\n")
            previous = data[-1:]
        return line

    def pieces(self, stop: int) -> Iterator[bytes]:
        """The text up to an offset, or as far as it can be read."""
        with self.file.open() as stored, suppress(*_GZIP_FAULTS, UnicodeError):
            stream = self._text(stored)
            while stop and (data := stream.read1(min(stop, 1 << 20))):
                stop -= len(data)
                yield data


def count_lines(data: bytes | bytearray) -> int:
    returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + returns
