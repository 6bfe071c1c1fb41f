"""The files that a command writes: checked before the work, and put in place together."""

import io
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING

from gradfit.atomic import refuse_overwriting, replacing
from gradfit.errors import DataError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ENDINGS = {"--plot": (".png", ".svg", ".pdf"), "--animate": (".gif",)}
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zip")


def check(outputs: Mapping[str, str | None], inputs: Iterable[str]) -> None:
    """Refuse what would fail, or do harm, at the end of a long run. `outputs` is by flag."""
    inputs = ["/dev/stdin" if path == "-" else path for path in inputs]
    taken: set[str] = set()
    for flag, path in outputs.items():
        if path is None:
            continue
        real = os.path.realpath(path)
        refuse_overwriting(path, inputs)
        if flag in _ENDINGS and not path.lower().endswith(_ENDINGS[flag]):
            raise DataError(
                "{flag} takes a file that ends in {endings:or}, not {path}.",
                flag=flag,
                endings=_ENDINGS[flag],
                path=path,
            )
        if flag == "--output" and path.lower().endswith(_NOT_TEXT):
            raise DataError(
                "--output writes plain text, so a file named {path} would not open. Give it "
                "another ending, such as .csv for a table, which Excel opens too.",
                path=path,
            )
        if real in taken:
            raise DataError(
                "{path} is named for two outputs. Give each a file of its own.", path=path
            )
        if os.path.isdir(real):
            raise DataError("Cannot write {path}: it is a folder. Name a file.", path=path)
        if not os.path.exists(path) and not os.access(os.path.dirname(real), os.W_OK):
            raise DataError(
                "Cannot write {path}: its folder does not exist, or is not writable.", path=path
            )
        taken.add(real)


def write_all(contents: Mapping[str, bytes]) -> None:
    """Every file is complete before any takes its place, so a failure changes none of them."""
    with ExitStack() as stack:
        for path, content in contents.items():
            stream = stack.enter_context(replacing(path))
            stream.write(content)
            stream.flush()


def picture(figure: "Figure", path: str) -> bytes:
    from gradfit.views.plots import save

    stream = io.BytesIO()
    save(figure, stream, path.rpartition(".")[2].lower())
    return stream.getvalue()
