"""A file's bytes, from the start as often as they are asked for."""

import io
import os
import platform
import shutil
import stat
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, NamedTuple

from gradfit.cached import cached_property
from gradfit.errors import DataError
from gradfit.messages import Message, Private

START_BYTES = 4_096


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

    def start(self) -> bytes:
        """Enough of the first bytes to tell the format."""
        with self.open() as stream:
            return stream.read(START_BYTES)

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
