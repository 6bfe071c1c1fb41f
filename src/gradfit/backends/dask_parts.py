"""Dask: the same functions on each part and the same merge, scheduled on its workers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from gradfit.backends.parts import Parts, combine
from gradfit.backends.threads import quietly
from gradfit.errors import DataError
from gradfit.messages import Message

try:
    import dask
    import dask.array
except ImportError as error:
    raise DataError('This needs Dask. Install gradfit with its "dask" extra.') from error

T = TypeVar("T")
U = TypeVar("U")

_FAN_IN = 4
_PATIENCE_SECONDS = 5


class DaskParts(Parts[T]):
    """Parts that stay on the workers. Only the sum of a pass comes back.

    A part may itself be a `Parts`, which its worker then streams, as it must a gzipped file.
    """

    remote = True

    def __init__(self, parts: Sequence[Any], steps: tuple[Callable[[Any], Any], ...] = ()) -> None:
        self._parts = parts
        self._steps = steps

    def delayed(self) -> list[Any]:
        """One task for each part, with all steps fused, so that no rows wait between them."""
        return self._each(_Steps.run)

    def _each(self, method: Callable[["_Steps", Any], Any]) -> list[Any]:
        steps = dask.delayed(_Steps(self._steps), traverse=False)
        return [dask.delayed(method)(steps, part) for part in self._parts]

    def map(self, function: Callable[[T], U]) -> "DaskParts[U]":
        return DaskParts(self._parts, (*self._steps, function))

    def kept(self) -> "DaskParts[T]":
        return self

    def numbered(self, size: Callable[[T], int], start: int = 0) -> "DaskParts[tuple[int, T]]":
        sizes = dask.compute(*self.map(size)._each(_Steps.total))
        before = accumulate((_raised(each) or 0 for each in sizes), initial=start)
        numbered = dask.delayed(partial(_numbered, size))
        return DaskParts([numbered(*pair) for pair in zip(before, self.delayed(), strict=False)])

    def reduce(self, function: Callable[[T], U], stage: Message | None = None) -> U:
        # The tree is fixed, so the sum does not depend on which worker finishes first.
        level = self.map(function)._each(_Steps.total)
        while len(level) > 1:
            groups = (level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN))
            level = [dask.delayed(_merge)(*group) for group in groups]
        return _raised(level[0].compute()) if level else None  # type: ignore[return-value]


class _Steps:
    def __init__(self, functions: Sequence[Callable[[Any], Any]]) -> None:
        self.functions = functions

    def run(self, part: Any) -> Any:
        if isinstance(part, Parts):
            return part.map(self.run)
        for function in self.functions:
            part = quietly(function, part)
        return part

    def total(self, part: Any) -> Any:
        """A fault in the data is a value, so that no worker logs it, and the first one wins."""
        try:
            return part.reduce(self.run) if isinstance(part, Parts) else self.run(part)
        except DataError as error:
            return error


def _raised(result: Any) -> Any:
    if isinstance(result, DataError):
        raise result
    return result


def _numbered(size: Callable[[Any], int], before: int, part: Any) -> Any:
    return part.numbered(size, before) if isinstance(part, Parts) else (before, part)


def _merge(total: Any, *others: Any) -> Any:
    if faults := [each for each in (total, *others) if isinstance(each, DataError)]:
        return faults[0]
    for other in others:
        total = quietly(combine, total, other)
    return total


def as_array(source: Any, heights: Sequence[float] | None, row_shape: tuple[int, ...]) -> Any:
    """The parts of a `DaskParts` of arrays, as one lazy Dask array."""
    parts = source.delayed()
    sized = zip(parts, heights or [np.nan] * len(parts), strict=True)
    arrays = [dask.array.from_delayed(part, (n, *row_shape), np.float64) for part, n in sized]
    return dask.array.concatenate(arrays)


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Send all Dask work to the scheduler at this address."""
    from distributed import Client

    try:
        client = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(
            "No Dask scheduler answers at {address}. Check the address, which looks like "
            "tcp://host:8786, or start one with `dask scheduler`.",
            address=address,
        ) from error
    with client, client.as_current():
        try:
            client.wait_for_workers(1, timeout=2 * _PATIENCE_SECONDS)
        except TimeoutError as error:
            raise DataError(
                "The scheduler at {address} has no workers. Start some with "
                "`dask worker {address}`.",
                address=address,
            ) from error
        yield
