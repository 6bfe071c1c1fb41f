"""The command line. It translates and renders, and loads nothing heavy until it is needed."""

import gc
import os
import signal
import sys
import warnings
from typing import Any

import click

from gradfit.errors import ConvergenceWarning, DataError, DataWarning, DivergenceError


def main() -> None:
    """Exit with 0, or 1 for bad input, 2 for bad usage, 3 for no convergence, 130 on Ctrl-C."""
    # Imports make many objects and no garbage. Collecting them is a tenth of a short run.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # A narrow encoding must not lose a finished fit.
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, _terminate)
    # Both are in the notes already.
    warnings.simplefilter("ignore", DataWarning)
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.formatwarning = lambda message, *_, **__: f"Note: {message}\n"
    try:
        from gradfit.cli.commands import app

        try:
            app(prog_name="gradfit", standalone_mode=False)
        finally:
            sys.stdout.flush()
            gc.freeze()  # Spares the collection at exit.
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (DataError, DivergenceError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: The memory ran out. Try fewer terms or levels.")
    except (KeyboardInterrupt, click.Abort):
        sys.exit(130)
    except OSError as error:
        # Python flushes once more as it exits, which would print the failure again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1 if isinstance(error, BrokenPipeError) else f"Error: {error}")


def _terminate(number: int, frame: Any) -> None:
    """Unwind as for Ctrl-C, so that no draft is left behind."""
    sys.exit(128 + number)
