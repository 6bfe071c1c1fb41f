"""Progress of long work. The library only reports it; whoever listens may draw it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gradfit.messages import Message

Listener = Callable[[str, float, float | None], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(stage: Message, done: float, total: float | None) -> None:
    """Say that `stage` has reached `done` of `total`, which is None when it is not known."""
    if listener := _listener.get():
        listener(stage.reworded(), done, total)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send this thread's reports to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
