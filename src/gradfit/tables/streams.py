"""A file's bytes, from the start as often as they are asked for."""

import codecs
import gzip
import io
import os
import platform
import shutil
import stat
import sys
import tempfile
import threading
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import IO, Any, NamedTuple

from gradfit.errors import DataError
from gradfit.messages import Message, Private

_GZIP_FAULTS = (EOFError, zlib.error, gzip.BadGzipFile)
_START_BYTES = 4_096
_GZIP_RATIO = 3  # Typical of tables of numbers.


class TemporaryCopy:
    """A temporary file with no name, so that it vanishes however the process ends.

    `write` fills it, and does so again in any other process that reads it.
    """

    def __init__(self, write: Callable[[IO[bytes]], Any], *, can_repeat: bool = True) -> None:
        self._write, self._can_repeat = write, can_repeat
        self.lock = threading.RLock()

    @cached_property
    def _filled(self) -> tuple[Any, Any]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with this object)
        weakref.finalize(self, file.close)
        outcome = self._write(file)
        file.flush()
        return file, outcome

    @property
    def file(self) -> Any:
        return self._filled[0]

    @property
    def outcome(self) -> Any:
        """What `write` returned."""
        return self._filled[1]

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._can_repeat:
            raise DataError("Data from a pipe cannot go to another process. Save it to a file.")
        return TemporaryCopy, (self._write,)


class _CopyReader(io.RawIOBase):
    """One reader's own position in a temporary copy."""

    def __init__(self, copy: TemporaryCopy) -> None:
        self._copy = copy
        self._position: int = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self._copy.lock:
            self._copy.file.seek(self._position)
            self._position = int(self._copy.file.seek(offset, whence))
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._copy.lock:
            self._copy.file.seek(self._position)
            count: int = self._copy.file.readinto(buffer)
        self._position += count
        return count


class Stamp(NamedTuple):
    """Details that change when a file does."""

    size: int
    host: str
    modified: int
    inode: int

    @classmethod
    def of(cls, stream: IO[bytes]) -> "Stamp":
        status = os.fstat(stream.fileno())
        return cls(status.st_size, platform.node(), status.st_mtime_ns, status.st_ino)

    def matches(self, other: "Stamp") -> bool:
        """Another machine may have a copy of its own, so there only the size must agree."""
        return self == other or (self.host != other.host and self.size == other.size)


@dataclass(frozen=True)
class File:
    """A regular file, or a temporary copy of a pipe, an archive's member or a sheet."""

    title: Message
    place: str | TemporaryCopy
    stamp: Stamp | None = None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _file_errors(self.title):
            if isinstance(self.place, TemporaryCopy):
                yield io.BufferedReader(_CopyReader(self.place))
            else:
                with open(self.place, "rb") as stream:
                    self._check_unchanged(stream)
                    yield stream
                    self._check_unchanged(stream)

    def _check_unchanged(self, stream: IO[bytes]) -> None:
        if self.stamp and not stream.closed and not self.stamp.matches(Stamp.of(stream)):
            raise DataError(
                "{source} changed while it was being read. Try again when it is complete.",
                source=self.title,
            )

    @property
    def is_copy(self) -> bool:
        return isinstance(self.place, TemporaryCopy)

    @property
    def is_gzip(self) -> bool:
        return self.start().startswith(b"\x1f\x8b")

    def start(self, *, unzipped: bool = False) -> bytes:
        """Enough of the first bytes to tell the format."""
        with self.open() as stream:
            start = stream.read(_START_BYTES)
        if unzipped and start.startswith(b"\x1f\x8b"):
            return next(TextFile(self, is_gzip=True).pieces(_START_BYTES), b"")
        return start

    def size(self) -> int:
        with self.open() as stream:
            return stream.seek(0, os.SEEK_END)


def find_file(path: str) -> File:
    if path == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise DataError("Nothing is piped to standard input. Pipe a table, or name a file.")
        with _file_errors(title := Message("standard input")):
            return File(title, _copied(sys.stdin.buffer))
    if "\0" in path or ("\n" in path and not os.path.exists(path)):
        raise DataError("{text:q} is not a path. Save the table, and name the file.", text=path)
    title = Message("{path}", path=Private(path, os.path.basename(path)))
    path = path if os.path.exists(path) else os.path.expanduser(path)
    with _file_errors(title), open(path, "rb") as stream:
        mode = os.fstat(stream.fileno()).st_mode
        if stat.S_ISREG(mode) and not path.startswith(("/dev/stdin", "/dev/fd/")):
            return File(title, os.path.abspath(path), Stamp.of(stream))
        if stat.S_ISCHR(mode):
            raise DataError(
                "{source} is a device, not a table. Name a file, or pipe one in.", source=title
            )
        return File(title, _copied(stream))


def _copied(pipe: IO[bytes]) -> TemporaryCopy:
    copy = TemporaryCopy(partial(shutil.copyfileobj, pipe), can_repeat=False)
    copy.file.seek(0)  # Fills it now, while the pipe is open.
    return copy


@contextmanager
def _file_errors(title: Message) -> Iterator[None]:
    """Turn the system's errors about a file into advice."""
    try:
        yield
    except FileNotFoundError as error:
        raise DataError(
            "There is no file {source}. Check the name and the folder.", source=title
        ) from error
    except IsADirectoryError as error:
        raise DataError(
            "{source} is a folder. Name the file or files in it.", source=title
        ) from error
    except PermissionError as error:
        raise DataError(
            "There is no permission to read {source}. Allow it, or close the program that has it.",
            source=title,
        ) from error
    except OSError as error:
        raise DataError(
            "{source} cannot be read: {reason}. "
            "Check the file, and that the temporary folder has room.",
            source=title,
            reason=error.strerror or str(error),
        ) from error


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
