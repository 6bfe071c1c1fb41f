"""The model file: versioned JSON with no training rows and nothing executable."""

import json
import os
from typing import Any

from gradfit.atomic import AnyPath
from gradfit.errors import DataError
from gradfit.results.result import Result
from gradfit.results.saved_result import MIGRATIONS, RESULT

FORMAT = "gradfit-model"
VERSION = len(MIGRATIONS) + 1
MOST_BYTES = 1 << 30


def encoded(result: Result) -> bytes:
    document = {"format": FORMAT, "version": VERSION, **RESULT.encode(result)}
    # One field to a line: readable, without a line for every number.
    lines = (
        f'"{key}": {json.dumps(value, ensure_ascii=False, allow_nan=False)}'
        for key, value in document.items()
    )
    content = ("{\n" + ",\n".join(lines) + "\n}\n").encode(errors="backslashreplace")
    if len(content) > MOST_BYTES:
        raise DataError("This model is too large to save: its file would pass the limit of 1 GiB.")
    return content


def read(path: AnyPath) -> Result:
    name = os.fspath(path)
    document = _document(name)
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise DataError(
            "{name} was saved in format {version} by a newer gradfit, and this one reads up to "
            "{newest}. Upgrade gradfit.",
            name=name, version=version, newest=VERSION,
        )  # fmt: skip
    try:
        if type(version) is not int or version < 1:
            raise ValueError("version")
        for migrate in MIGRATIONS[version - 1 :]:
            document = migrate(document)
        result: Result = RESULT.decode(document)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise DataError(
            "{name} is a damaged model file ({fault}). Restore it, or fit and save the model "
            "again.",
            name=name, fault=str(error)[:200],
        ) from None  # fmt: skip
    return result


def _document(name: str) -> dict[str, Any]:
    try:
        if (size := os.path.getsize(name)) > MOST_BYTES:
            raise DataError("{name} is larger than 1 GiB, the limit for a model file.", name=name)
        with open(name, "rb") as stream:
            content = stream.read(size or MOST_BYTES)  # A pipe has no size.
    except OSError as error:
        raise DataError(
            "Cannot read {name}: {reason}. Check the path.", name=name, reason=error.strerror
        ) from error
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(
            "{name} is not a gradfit model file, or it is damaged. Make one with --save or "
            "Model.save.",
            name=name,
        )
    return document
