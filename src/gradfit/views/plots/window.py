"""A figure in a window of its own. Only here is pyplot used, since it runs the toolkits."""

import os
import sys
from contextlib import suppress
from typing import Any

from matplotlib import pyplot
from matplotlib.backends.registry import backend_registry
from matplotlib.figure import Figure

from gradfit.errors import DataError
from gradfit.messages import Message


def require_display() -> None:
    """Raise a `DataError` that says why, if no window can open."""
    if sys.platform == "linux":
        _hold_display()
    try:
        backend = pyplot.get_backend()  # Unless one was named, this tries each toolkit in turn.
        pyplot.switch_backend(backend)
        _, toolkit = backend_registry.resolve_backend(backend)  # type: ignore[no-untyped-call]
    except ImportError:
        toolkit = None
    if toolkit is None:
        raise DataError(
            "Cannot open a window. {obstacle} Write the picture to a file instead, with --plot "
            "fit.png.",
            obstacle=_obstacle(),
        )


def _hold_display() -> None:
    """Connect to the X server for good, as Tk does even once its window is gone.

    A bare server, such as Xvfb, restarts whenever its last client leaves. Matplotlib connects and
    leaves several times to test the display, and one of those would find it down.
    """
    with suppress(ImportError):
        import tkinter

        with suppress(tkinter.TclError):
            tkinter.Tk().destroy()


def _obstacle() -> Message:
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if not display and sys.platform not in ("darwin", "win32"):
        return Message("There is no display here.")
    if backend := os.environ.get("MPLBACKEND"):
        return Message("MPLBACKEND is set to {name}, which cannot open one here.", name=backend)
    return Message(
        "The display does not answer, or this Python has no window toolkit "
        "(install python3-tk, or pip install PySide6)."
    )


def show(figure: Figure) -> None:
    """Open the window, and return when it is closed. Call `require_display` first."""
    # pyplot gives windows only to figures that it makes, so this one is handed over as if new.
    adopt: Any = lambda **_: figure  # noqa: E731
    pyplot.figure("gradfit", FigureClass=adopt)
    pyplot.show(block=True)
