"""The command line. It translates and renders, and loads nothing heavy until it is needed."""

import gc
import os
import signal
import sys
import warnings
from contextvars import copy_context
from itertools import pairwise, takewhile
from typing import Any, NoReturn

import click

from gradfit.cli.terminal import print_error, print_note, show_usage_error
from gradfit.errors import ConvergenceWarning, DataError, DataWarning, DivergenceError
from gradfit.language import language_of_locale
from gradfit.messages import LANGUAGES, Message, chosen_language, spoken


def main() -> None:
    """Exit with 0, or 1 for bad input, 2 for bad usage, 3 for no convergence, 130 on Ctrl-C."""
    # Imports make many objects and no garbage. Collecting them is a tenth of a short run.
    gc.set_threshold(200_000)
    _prepare_streams()
    signal.signal(signal.SIGTERM, _terminate)
    # The commands print these as notes.
    warnings.simplefilter("ignore", DataWarning)
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.showwarning = lambda message, *_, **__: print_note(message)
    copy_context().run(_run)


def _run() -> None:
    spoken.set(_flagged_language() or (None if chosen_language() else language_of_locale()))
    try:
        from gradfit.cli.commands import app

        try:
            app(prog_name="gradfit", standalone_mode=False)
        finally:
            sys.stdout.flush()
            gc.freeze()  # Spares the collection at exit.
    except click.UsageError as error:
        show_usage_error(error)
        sys.exit(error.exit_code)
    except (DataError, DivergenceError) as error:
        spoken.set(error.message.language)  # It may be a saved model's.
        _fail(error.message)
    except MemoryError:
        _fail(Message("The memory ran out. Try fewer terms or levels."))
    except (KeyboardInterrupt, click.Abort) as error:
        if isinstance(error.__cause__, EOFError):  # Click takes it for Ctrl-D at a prompt.
            raise error.__cause__ from None
        sys.exit(130)
    except OSError as error:
        # Python flushes once more as it exits, which would print the failure again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(1)
        _fail(str(error))


def _flagged_language() -> str | None:
    """Found before the flags are parsed, so that help and errors in usage follow it too."""
    flags = takewhile(lambda argument: argument != "--", sys.argv[1:])
    words = [word for argument in flags for word in argument.split("=", 1)]
    given = [value for flag, value in pairwise(words) if flag == "--language"]
    return given[-1] if given and given[-1] in LANGUAGES else None


def _prepare_streams() -> None:
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        # If one is closed, the next file to be opened would get its descriptor, and its output.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # Else one unencodable character is an error.
            stream.reconfigure(errors="backslashreplace")


def _fail(reason: str) -> NoReturn:
    print_error(reason)
    sys.exit(1)


def _terminate(number: int, frame: Any) -> None:
    """Unwind as for Ctrl-C, so that no temporary file is left behind."""
    sys.exit(128 + number)
