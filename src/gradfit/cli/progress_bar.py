"""A progress bar for long work: on stderr, only on a terminal, and gone when the work is done."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gradfit import progress

_QUIET_SECONDS = 0.5


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[None]:
    if not (wanted and sys.stderr.isatty()):
        yield
        return
    bar = _Bar()
    try:
        with progress.listening(bar.update):
            yield
    finally:
        bar.close()


class _Bar:
    def __init__(self) -> None:
        self._next = time.monotonic() + _QUIET_SECONDS
        self._display: Any = None
        self._stage: str | None = None

    def update(self, stage: str, done: float, total: float | None) -> None:
        if (now := time.monotonic()) < self._next:
            return
        self._next = now + 0.1
        display = self._display or self._open()
        if stage != self._stage:
            for task in display.task_ids:
                display.remove_task(task)
            self._stage, self._task = stage, display.add_task(stage, total=total, amount="")
        amount = f"{done / total:.0%}" if total else f"{done:,.0f}"
        display.update(self._task, completed=done, total=total, amount=amount)

    def _open(self) -> Any:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TimeElapsedColumn

        columns = ("{task.description}", BarColumn(), "{task.fields[amount]}", TimeElapsedColumn())
        self._display = Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        )
        self._display.start()
        return self._display

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()
