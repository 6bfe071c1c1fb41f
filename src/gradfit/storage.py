"""The model file: versioned JSON with no training rows and nothing executable.

The file mirrors the fields of `Result`, so a change to those is a change of format: it needs a new
`VERSION` and a migration in `_current`.
"""

import json
import math
import os
import types
import typing
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np

from gradfit.design.design import Design
from gradfit.design.terms import columns_of
from gradfit.errors import DataError
from gradfit.files import AnyPath
from gradfit.options import MOST_DEGREE
from gradfit.result import Result
from gradfit.wording import printable

FORMAT = "gradfit-model"
VERSION = 1
MOST_BYTES = 1 << 30
_NOT_FINITE = ("nan", "inf", "-inf")


def encoded(result: Result) -> bytes:
    document = {"format": FORMAT, "version": VERSION, **_plain(result)}
    # One field to a line: readable, without a line for every number.
    lines = (f"{json.dumps(key)}: {_dumps(value)}" for key, value in document.items())
    content = ("{\n" + ",\n".join(lines) + "\n}\n").encode(errors="backslashreplace")
    if len(content) > MOST_BYTES:
        raise DataError("This model is too large to save: its file would pass the limit of 1 GiB.")
    return content


def read(path: AnyPath, kind: type[Result]) -> Any:
    """Open a model file as `kind`, a subclass of `Result`."""
    name = printable(os.fspath(path))
    try:
        if os.path.getsize(path) > MOST_BYTES:
            raise DataError(f"{name} is larger than 1 GiB, the limit for a model file.")
        with open(path, "rb") as stream:
            content = stream.read(os.path.getsize(path) or MOST_BYTES)
    except OSError as error:
        raise DataError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(
            f"{name} is not a gradfit model file, or it is damaged. Make one with --save or "
            "Model.save."
        )
    document = _current(document, name)
    try:
        result = _typed(document, kind, "the file")
        _check(result)
    except (ValueError, TypeError, OverflowError) as error:
        raise DataError(
            f"{name} is a damaged model file ({printable(str(error)[:200])}). "
            "Restore it, or fit and save the model again."
        ) from None
    return result


def _current(document: dict[str, Any], name: str) -> dict[str, Any]:
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise DataError(f"{name} is a damaged model file: it has no valid version.")
    if version > VERSION:
        raise DataError(
            f"{name} was saved in format version {version} by a newer gradfit, and this one reads "
            f"up to {VERSION}. Upgrade gradfit."
        )
    return document


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


@cache
def _saved_fields(kind: type) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    return {
        each.name: hints[each.name] for each in fields(kind) if each.metadata.get("saved", True)
    }


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        kind: type = type(value)
        return {name: _plain(getattr(value, name)) for name in _saved_fields(kind)}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _typed(value: Any, hint: Any, where: str) -> Any:
    """Build a value of the declared type from JSON, or raise ValueError."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _typed(value, arguments[0], where)
    if is_dataclass(hint) and isinstance(hint, type) and isinstance(value, dict):
        declared = _saved_fields(hint)
        if missing := declared.keys() - value.keys():
            raise ValueError(f"{where} lacks {min(missing)}")
        return hint(**{name: _typed(value[name], each, name) for name, each in declared.items()})
    if origin is typing.Literal and value in arguments:
        return value
    if hint is float and (type(value) in (int, float) or value in _NOT_FINITE):
        return float(value)
    if hint in (int, str, bool) and type(value) is hint:
        return value
    if origin is Mapping and isinstance(value, dict):
        return {key: _typed(item, arguments[1], where) for key, item in value.items()}
    if isinstance(value, list) and arguments:
        if origin in (tuple, Sequence):
            return tuple(_typed(item, arguments[0], where) for item in value)
        if origin is not Mapping and origin is not typing.Literal:
            element = arguments[-1]
            return np.array(value, dtype=(typing.get_args(element) or [element])[0])
    raise ValueError(f"{where} has the wrong type")


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} does not fit the rest")


def _finite(shape: tuple[int, ...], *arrays: Any) -> bool:
    return all(each.shape == shape and np.isfinite(each).all() for each in arrays)


def _check_design(design: Design) -> None:
    text = {name for name, column in design.columns.items() if column.kind == "text"}
    _require(0 < len(design.features) == len(set(design.features)), "features")
    _require(text == design.levels.keys() <= set(design.features), "levels")
    _require(all(design.levels.values()), "levels")
    _require(not design.log_target or design.response is not None, "response")
    shape = (len(design.numeric),)
    _require(design.fill is None or _finite(shape, design.fill), "fill")
    if powers := design.powers:
        _require(1 <= powers.degree <= MOST_DEGREE, "degree")
        _require(_finite(shape, powers.centre, powers.unit) and powers.unit.all(), "powers")
    _require(not any(text.intersection(columns_of(each)) for each in design.formulas), "features")


def _check(result: Result) -> None:
    """Make sure that nothing which uses the result can trip over it."""
    _check_design(result.design)
    n_terms, history, bowl = len(result.terms), result.history, result.bowl
    level, *vectors = vars(result.predictor).values()
    _require(math.isfinite(level) and _finite((n_terms,), *vectors), "predictor")
    _require(_finite((n_terms + 1,), result.theta), "theta")
    _require(result.exact is None or _finite((n_terms + 1,), result.exact), "exact")
    _require(0 < result.n_rows < 2**63 and 0 <= result.n_iter < 2**63, "a count")
    _require(result.outcome in ("converged", "min_step", "target_cost", "max_iter"), "outcome")
    n_points, n_axes = len(history.step), len(bowl.axes)
    _require(n_points and history.step.shape == history.cost.shape == (n_points,), "history")
    _require(history.theta.shape == (n_points, n_terms + 1), "history")
    _require(n_axes <= 2 and all(0 <= axis <= n_terms for axis in bowl.axes), "bowl")
    _require(bowl.path.shape == (n_points, n_axes) and bowl.hessian.size == n_axes**2, "bowl")
    _require(bowl.optimum.shape == bowl.slope.shape == bowl.lasso.shape == (n_axes,), "bowl")
    if inference := result.inference:
        _require(result.exact is not None and 0 < inference.df <= result.n_rows, "inference")
        _require(_finite((n_terms + 1, inference.rank), inference.root), "root")
        _require(inference.identified.shape == (n_terms + 1,), "identified")
        _require(0 <= inference.sigma < 1e150, "sigma")
    if path := result.penalty_path:
        _require(path.weights.shape == path.rmse.shape == (len(path.weights),), "penalty_path")
        _require(path.coefficients.shape == (len(path.weights), n_terms), "penalty_path")
