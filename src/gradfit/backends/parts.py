"""A restartable sequence of parts, and the one way that gradfit makes a pass over it."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cache, partial
from typing import Any, Generic, TypeVar

from gradfit import progress
from gradfit.backends import threads
from gradfit.messages import Message

T = TypeVar("T")
U = TypeVar("U")


class Parts(Generic[T]):
    """Parts of the data, each made by a task of its own, on this machine's threads.

    `DaskParts` offers the same operations on a cluster.
    """

    remote = False

    def __init__(
        self, tasks: Callable[[], Iterable[Callable[[], T]]], count: int | None = None
    ) -> None:
        self._tasks = tasks
        self._count = count

    @staticmethod
    def of(parts: Sequence[T]) -> "Parts[T]":
        return Parts(lambda: [partial(_itself, part) for part in parts], len(parts))

    def __iter__(self) -> Generator[T, None, None]:
        return threads.in_order(self._tasks())

    def map(self, function: Callable[[T], U]) -> "Parts[U]":
        return Parts(
            lambda: (partial(_after, task, function) for task in self._tasks()), self._count
        )

    def kept(self) -> "Parts[T]":
        """Made when they are first needed, and then held in memory."""
        made = cache(lambda: list(self))
        return Parts(lambda: [partial(_itself, part) for part in made()], self._count)

    def numbered(self, size: Callable[[T], int], start: int = 0) -> "Parts[tuple[int, T]]":
        """Pair each part with `start` plus the total size of the parts before it."""

        def tasks() -> Iterator[Callable[[], tuple[int, T]]]:
            before = start
            for part in self:
                yield partial(_itself, (before, part))
                before += size(part)

        return Parts(tasks, self._count)

    def reduce(self, function: Callable[[T], U], stage: Message | None = None) -> U:
        """Add up `function` of every part, in order, so that the sum is reproducible."""
        if self._count == 1:
            (task,) = self._tasks()
            return function(task())
        total: Any = None
        with closing(iter(self.map(function))) as results:
            for done, result in enumerate(results, 1):
                total = combine(total, result)
                if stage and self._count:
                    progress.report(stage, done, self._count)
        return total  # type: ignore[no-any-return]


def combine(left: Any, right: Any) -> Any:
    """`left + right`, where None is nothing and tuples add item by item."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        return tuple(map(combine, left, right))
    return left + right


def _itself(part: T) -> T:
    return part


def _after(task: Callable[[], T], function: Callable[[T], U]) -> U:
    return function(task())
