"""Help and usage errors. Click's own are only in English, and misjudge the width of Chinese."""

import sys
from collections.abc import Iterable

import click

from gradfit.messages import Message
from gradfit.wording import paragraph, wrapped


class Formatter(click.HelpFormatter):
    """It wraps by cells, and also between Chinese characters."""

    def write_heading(self, heading: str) -> None:
        self._write_lines([Message("{heading}:", heading=heading)])

    def write_text(self, text: str) -> None:
        for line in text.splitlines():
            self._write_lines(wrapped(line, self.width - self.current_indent))

    def write_dl(
        self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2
    ) -> None:
        rows = list(rows)
        widest = min(max(len(term) for term, _ in rows), col_max)
        indent = widest + col_spacing
        for term, meaning in rows:
            lines = wrapped(meaning, self.width - self.current_indent - indent)
            first = term.ljust(indent) + lines.pop(0) if len(term) <= widest else term
            self._write_lines([first, *(" " * indent + line for line in lines)])

    def _write_lines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write((" " * self.current_indent + line).rstrip() + "\n")


def print_note(note: object) -> None:
    _print_to_stderr(Message("Note: {note}", note=note))


def print_error(reason: str) -> None:
    _print_to_stderr(Message("Error: {reason}", reason=reason))


def _print_to_stderr(message: Message) -> None:
    """Wrapped on a terminal. In a log it stays one line, which is easier to search."""
    text = paragraph(message, stream=sys.stderr) if sys.stderr.isatty() else message
    print(text, file=sys.stderr)


def show_usage_error(error: click.UsageError) -> None:
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        error.show()
        return
    if error.ctx:
        hint = Message("Try '{command} --help' for help.", command=error.ctx.command_path)
        print(error.ctx.get_usage(), hint, "", sep="\n", file=sys.stderr)
    print_error(_reason_for(error))


def _reason_for(error: click.UsageError) -> str:
    match error:
        case click.NoSuchOption(option_name=name, possibilities=[_, *_] as close):
            return Message(
                "No such option: {name}. Did you mean {close:or}?", name=name, close=close
            )
        case click.NoSuchOption(option_name=name):
            return Message("No such option: {name}.", name=name)
        case click.BadOptionUsage(option_name=name):
            # Click raises the same error for a missing value and for an unwanted one.
            if any(argument.startswith(f"{name}=") for argument in sys.argv):
                return Message("{name} takes no value.", name=name)
            return Message("{name} needs a value.", name=name)
        case click.MissingParameter(param=click.Parameter() as parameter):
            return Message("{name} is missing.", name=parameter.human_readable_name)
        case click.BadParameter(param=click.Parameter() as parameter):
            allowed = _allowed(parameter.type)
            return Message("{name} must be {allowed}.", name=parameter.opts[-1], allowed=allowed)
    return error.message


def _allowed(kind: object) -> Message:
    if isinstance(kind, click.Choice):
        return Message("{choices:20or}", choices=list(kind.choices))
    if isinstance(kind, click.IntRange):
        return Message("a whole number, {least} or more", least=kind.min)
    return Message("a whole number") if kind is click.INT else Message("a number")
