"""Run tasks on all cores, and give their results in order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np

from gradfit.errors import DataError
from gradfit.messages import spoken

T = TypeVar("T")
_is_worker = ContextVar("is_worker", default=False)


def count() -> int:
    """How many threads to use: GRADFIT_THREADS, or every core that this process may run on."""
    if asked := os.environ.get("GRADFIT_THREADS"):
        if not asked.isdecimal() or not int(asked):
            raise DataError(
                "GRADFIT_THREADS must be a whole number, 1 or more, not {asked:q}.", asked=asked
            )
        return int(asked)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_order(tasks: Iterable[Callable[[], T]]) -> Generator[T, None, None]:
    """Yield each task's result, with only a few tasks in flight, so that memory is bounded."""
    rest = iter(tasks)
    first = list(islice(rest, 2))
    if len(first) < 2 or _is_worker.get():  # A worker's pool has all the cores busy already.
        yield from map(quietly, chain(first, rest))
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    workers = count()
    running: deque[Future[T]] = deque()
    # A pool lives for one pass, which costs little and leaves nothing for a fork to inherit.
    pool = ThreadPoolExecutor(
        workers, "gradfit", initializer=_start_worker, initargs=(spoken.get(),)
    )
    with serial_blas.held():
        try:
            for task in chain(first, rest):
                running.append(pool.submit(quietly, task))
                if len(running) > workers + 1:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _start_worker(language: Any) -> None:
    spoken.set(language)
    _is_worker.set(True)


def quietly(task: Callable[..., T], *arguments: Any) -> T:
    """Run without NumPy's warnings: gradfit checks for non-finite results itself."""
    with np.errstate(all="ignore"):
        return task(*arguments)


class _SerialBlas:
    """Holds BLAS at one thread while any pass runs, and then restores the caller's setting.

    On tall data, our threads over row ranges beat BLAS's threads within each product.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit = _controller().limit(limits=1, user_api="blas")
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.restore_original_limits()


def blas_for_systems(size: int) -> AbstractContextManager[None]:
    """On systems of a few hundred unknowns, BLAS's threads cost more time than they save."""
    return serial_blas.held() if 50 < size <= 500 else nullcontext()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.reset)
