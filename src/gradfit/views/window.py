"""A figure in a window of its own. Only here is pyplot used, since it runs the toolkits."""

import os
import sys
from typing import Any

from matplotlib import pyplot
from matplotlib.backends.registry import backend_registry
from matplotlib.figure import Figure

from gradfit.errors import DataError


def require_display() -> None:
    """Raise a `DataError` that says why, if no window can open."""
    try:
        backend = pyplot.get_backend()  # Unless one was named, this tries each toolkit in turn.
        pyplot.switch_backend(backend)
        _, toolkit = backend_registry.resolve_backend(backend)  # type: ignore[no-untyped-call]
    except ImportError:
        toolkit = None
    if toolkit is None:
        raise DataError(
            f"Cannot open a window: {_obstacle()}. Write the picture to a file instead, with "
            "--plot fit.png."
        )


def _obstacle() -> str:
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if not display and sys.platform not in ("darwin", "win32"):
        return "there is no display here"
    if backend := os.environ.get("MPLBACKEND"):
        return f"MPLBACKEND is set to {backend}, which cannot open one here"
    return (
        "the display does not answer, or this Python has no window toolkit "
        "(install python3-tk, or pip install PySide6)"
    )


def show(figure: Figure) -> None:
    """Open the window, and return when it is closed."""
    require_display()
    # pyplot gives windows only to figures that it makes, so this one is handed over as if new.
    adopt: Any = lambda **_: figure  # noqa: E731
    pyplot.figure("gradfit", FigureClass=adopt)
    pyplot.show(block=True)
