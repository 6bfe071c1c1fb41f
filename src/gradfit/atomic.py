"""Write a file whole or not at all."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from gradfit.errors import DataError
from gradfit.wording import printable

AnyPath = str | os.PathLike[str]


@contextmanager
def replacing(path: AnyPath) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` only once it is complete and on disk."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as stream:  # A pipe or a device cannot be replaced.
                yield stream
        else:
            with _draft(os.path.realpath(path)) as stream:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(
            f"Cannot write {printable(os.fspath(path))}: {error.strerror or error}. "
            "Check the folder, its permissions and its free space."
        ) from error


def write(path: AnyPath, content: bytes) -> None:
    with replacing(path) as stream:
        stream.write(content)


@contextmanager
def _draft(path: str) -> Iterator[BinaryIO]:
    draft = os.path.join(os.path.dirname(path), f".gradfit-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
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
                    f"{printable(os.fspath(output))} is an input, and would be overwritten. "
                    "Choose another name for the output."
                )
