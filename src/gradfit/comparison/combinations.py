"""From options that are lists to the options of each run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from gradfit.errors import DataError
from gradfit.options import TAKEN_BY, MethodName, Options, ScalingName, checked

VARIED = ("method", "scaling", "learning_rate", "momentum", "batch_size", "max_iter")
_DEFAULT_METHODS = ("batch", "momentum", "conjugate")


@dataclass(frozen=True, kw_only=True)
class OptionLists(Options):
    """What `compare` takes, for type checkers and editors. It is never built."""

    method: MethodName | Sequence[MethodName] = "auto"  # type: ignore[assignment]
    scaling: ScalingName | Sequence[ScalingName] = "standard"  # type: ignore[assignment]
    learning_rate: float | Sequence[float] | None = None  # type: ignore[assignment]
    momentum: float | Sequence[float] | None = None  # type: ignore[assignment]
    batch_size: int | Sequence[int] | None = None  # type: ignore[assignment]
    max_iter: int | Sequence[int] | None = None  # type: ignore[assignment]


def of(options: Mapping[str, Any]) -> list[dict[str, Any]]:
    lists = {name: _as_list(name, options.get(name)) for name in VARIED}
    common = {name: value for name, value in options.items() if name not in VARIED}
    settings = {name for name in TAKEN_BY if options.get(name) is not None}
    plain = Options.of({name: common[name] for name in common.keys() - settings})
    if lists["method"] == [None] and not settings:
        has_corners = plain.proximal or plain.loss == "quantile"
        lists["method"] = [*_DEFAULT_METHODS[: 2 if has_corners else 3]]
    # A setting that no method here takes stays in, to be refused as it would be by `fit`.
    takers = {name: set(TAKEN_BY[name]).intersection(lists["method"]) for name in settings}
    combinations = []
    for method in lists["method"]:
        not_taken = {name for name in settings if takers[name] and method not in takers[name]}
        own = lists | {name: [None] for name in not_taken} | {"method": [method]}
        for values in product(*own.values()):
            given = common | dict(zip(own, values, strict=True))
            combinations.append({name: each for name, each in given.items() if each is not None})
    return combinations


def has_list(options: Mapping[str, Any]) -> bool:
    return any(len(_as_list(name, options.get(name))) > 1 for name in VARIED)


def _as_list(name: str, value: Any) -> list[Any]:
    values = list(value) if np.iterable(value) and not isinstance(value, str) else [value]
    if not values:
        raise DataError("{name} is an empty list, so there is nothing to compare.", name=name)
    return [checked(name, each) for each in values]
