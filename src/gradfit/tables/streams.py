"""A file's bytes, from the start as often as they are asked for."""

import codecs
import gzip
import io
import os
import shutil
import stat
import sys
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any, NoReturn

from gradfit.errors import DataError
from gradfit.tables.source import option
from gradfit.wording import printable, quoted

_GZIP_FAULTS = (EOFError, zlib.error, gzip.BadGzipFile)
_GZIP_RATIO = 3  # Typical of tables of numbers.


class TemporaryCopy:
    """A temporary file with no name, so that it vanishes however the process ends."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with this object)
        self.lock = threading.Lock()
        weakref.finalize(self, self.file.close)

    def __reduce__(self) -> NoReturn:
        raise DataError("Data from a pipe cannot go to another process. Save it to a file first.")


class _CopyReader(io.RawIOBase):
    """One reader's own position in a spool."""

    def __init__(self, spool: TemporaryCopy) -> None:
        self._spool, self._position = spool, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self._spool.lock:
            self._spool.file.seek(self._position)
            self._position = self._spool.file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._spool.lock:
            self._spool.file.seek(self._position)
            count: int = self._spool.file.readinto(buffer)
        self._position += count
        return count


@dataclass(frozen=True)
class File:
    """A regular file, or a copy of what came through a pipe."""

    title: str
    place: str | TemporaryCopy

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with explained(self.title):
            if isinstance(self.place, TemporaryCopy):
                yield io.BufferedReader(_CopyReader(self.place))
            else:
                with open(self.place, "rb") as stream:
                    yield stream

    def start(self) -> bytes:
        """Enough of the first bytes to tell the format."""
        with self.open() as stream:
            return stream.read(8)

    def size(self) -> int:
        with self.open() as stream:
            return stream.seek(0, os.SEEK_END)


def find_file(path: str) -> File:
    title = "standard input" if path == "-" else printable(path)
    with explained(title):
        if path == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise DataError("Nothing is piped to standard input. Pipe a table, or name a file.")
            return File(title, _spooled(sys.stdin.buffer))
        if "\0" in path or ("\n" in path and not os.path.exists(path)):
            raise DataError(f"{quoted(path)} is not a path. Save the table, and name the file.")
        path = path if os.path.exists(path) else os.path.expanduser(path)
        with open(path, "rb") as stream:
            is_regular = stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
            if is_regular and not path.startswith(("/dev/stdin", "/dev/fd/")):
                return File(title, os.path.abspath(path))
            if stat.S_ISCHR(os.fstat(stream.fileno()).st_mode):
                raise DataError(f"{title} is a device, not a table. Name a file, or pipe one in.")
            return File(title, _spooled(stream))


def _spooled(stream: IO[bytes]) -> TemporaryCopy:
    spool = TemporaryCopy()
    shutil.copyfileobj(stream, spool.file)
    spool.file.flush()
    return spool


@contextmanager
def explained(title: str) -> Iterator[None]:
    """Turn the system's complaints about a file into advice."""
    try:
        yield
    except FileNotFoundError as error:
        raise DataError(f"There is no file {title}. Check the name and the folder.") from error
    except IsADirectoryError as error:
        raise DataError(f"{title} is a folder. Name the file or files in it.") from error
    except PermissionError as error:
        raise DataError(
            f"There is no permission to read {title}. Allow it, or close the program that has it."
        ) from error
    except OSError as error:
        raise DataError(
            f"{title} cannot be read: {printable(error.strerror or str(error))}. "
            "Check the file, and that the temporary folder has room."
        ) from error


def not_decodable(where: str, encoding: str | None) -> DataError:
    return DataError(
        f"The text in {where} is not {encoding or 'UTF-8'}. Name the file's encoding: "
        f"{option('encoding', 'gb18030')} for Chinese, cp1252 for Western European languages, "
        "or utf-16 for Excel's Unicode text."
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
        """The text from an offset on, and the stored bytes beneath it."""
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
                    f"The compressed data is cut off or damaged at {self._last_good_line()}. "
                    "Download or compress the file again."
                ) from error
            except UnicodeError as error:
                where = f"or after {self._last_good_line()}"
                raise not_decodable(where, self.encoding) from error

    def _text(self, stored: IO[bytes]) -> Any:
        stream: Any = gzip.GzipFile(fileobj=stored) if self.is_gzip else stored
        return io.BufferedReader(_Transcoder(stream, self.encoding)) if self.encoding else stream

    def _last_good_line(self) -> str:
        return f"line {self.line_at(sys.maxsize):,} of {self.file.title}"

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
