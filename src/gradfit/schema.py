"""The parts from which the model file's schema is written: each turns a value to JSON and back.

Decoding raises ValueError for anything that is not of the declared shape.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gradfit.messages import Caution, Message

_NOT_FINITE = ("nan", "inf", "-inf")


class Codec(NamedTuple):
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(what)


def all_finite(shape: tuple[int, ...], *arrays: Any) -> bool:
    return all(each.shape == shape and np.isfinite(each).all() for each in arrays)


def _typed(value: Any, *kinds: type) -> Any:
    require(type(value) in kinds, "type")
    return value


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN or infinity, so they are written as strings."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _plain(value.tolist())
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _scalar(kind: type) -> Codec:
    return Codec(kind, lambda value: _typed(value, kind))


def _array(dtype: type) -> Codec:
    return Codec(_plain, lambda value: np.array(_typed(value, list), dtype))


TEXT, INTEGER, BOOLEAN = _scalar(str), _scalar(int), _scalar(bool)
NUMBER = Codec(_plain, lambda v: float(v if v in _NOT_FINITE else _typed(v, int, float)))
NUMBERS, INTEGERS, BOOLEANS = _array(np.float64), _array(np.int64), _array(np.bool_)
"""Arrays of any shape."""


def one_of(*choices: str) -> Codec:
    def decode(value: Any) -> Any:
        require(value in choices, "value")
        return value

    return Codec(str, decode)


def list_of(item: Codec) -> Codec:
    return Codec(
        lambda values: [item.encode(each) for each in values],
        lambda values: tuple(map(item.decode, _typed(values, list))),
    )


def map_of(item: Codec) -> Codec:
    return Codec(
        lambda values: {key: item.encode(each) for key, each in values.items()},
        lambda values: {key: item.decode(each) for key, each in _typed(values, dict).items()},
    )


def section(kind: Callable[..., Any], /, **keys: Codec) -> Codec:
    """A JSON object whose keys are the attributes of `kind`, and the arguments that build it.

    A key is optional if its argument has a default. None is not written, and unknown keys are
    passed over, so adding an optional key does not make a new format.
    """

    def encode(value: Any) -> dict[str, Any]:
        found = {key: getattr(value, key) for key in keys}
        return {key: keys[key].encode(each) for key, each in found.items() if each is not None}

    def decode(document: Any) -> Any:
        arguments = {}
        for key, value in _typed(document, dict).items():
            try:
                if key in keys and value is not None:
                    arguments[key] = keys[key].decode(value)
            except (ValueError, TypeError, OverflowError) as error:
                raise ValueError(f"{key}: {error}") from None
        return kind(**arguments)

    return Codec(encode, decode)


def _encoded_value(value: Any) -> Any:
    if isinstance(value, Message):
        values = {name: _encoded_value(each) for name, each in value.values.items()}
        caution = {"caution": True} if isinstance(value, Caution) else {}
        return {"template": value.template, "values": values, **caution}
    if isinstance(value, list | tuple):
        return [_encoded_value(item) for item in value]
    return _plain(value)


def _decoded_message(document: Any) -> Message:
    def decoded(value: Any) -> Any:
        if isinstance(value, list):
            return [decoded(item) for item in value]
        return _decoded_message(value) if isinstance(value, dict) else value

    kind = Caution if _typed(document, dict).get("caution") else Message
    values = {name: decoded(each) for name, each in _typed(document.get("values"), dict).items()}
    return kind(_typed(document.get("template"), str), **values)


MESSAGE = Codec(lambda message: _encoded_value(message.shared()), _decoded_message)
