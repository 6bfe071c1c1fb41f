"""Write a file whole or not at all."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from gradfit.errors import DataError

AnyPath = str | os.PathLike[str]
_MOST_LINKS = 40  # As in Linux. A longer chain is a loop.


@contextmanager
def replacing(path: AnyPath) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` only once it is complete and on disk."""
    try:
        if (descriptor := _descriptor(path)) is not None:
            # The shell opened it, perhaps to append. Opening it again by name would empty it.
            with open(descriptor, "wb", closefd=False) as stream:
                yield stream
        elif os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as stream:  # A pipe or a device cannot be replaced.
                yield stream
        else:
            with _draft(os.path.realpath(path)) as stream:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(
            "Cannot write {path}: {reason}. Check the folder, its permissions and its free space.",
            path=os.fspath(path),
            reason=error.strerror or str(error),
        ) from error


def write(path: AnyPath, content: bytes) -> None:
    with replacing(path) as stream:
        stream.write(content)


def _descriptor(path: AnyPath) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    name = os.fspath(path)
    for _ in range(_MOST_LINKS):
        folder, last = os.path.split(name)
        if last.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(last)
        if not os.path.islink(name):
            break
        name = os.path.join(folder, os.readlink(name))
    return None


@contextmanager
def _draft(path: str) -> Iterator[BinaryIO]:
    draft = os.path.join(os.path.dirname(path), f".gradfit-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "x+b") as stream:
            with suppress(FileNotFoundError):  # A private file stays private.
                os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, path)
    finally:
        with suppress(OSError):
            os.unlink(draft)


def refuse_overwriting(output: AnyPath, inputs: Iterable[AnyPath]) -> None:
    """Raise if `output` is one of `inputs`, under any name."""
    for given in inputs:
        with suppress(OSError):
            if os.path.isfile(output) and os.path.samefile(output, given):
                raise DataError(
                    "{path} is an input, and would be overwritten. Choose another name for the "
                    "output.",
                    path=os.fspath(output),
                )
