"""Flags and their help. Those for the options of a fit are derived from their one declaration."""

import difflib
from collections.abc import Callable, Collection, Mapping
from typing import Any

import click

from gradfit.cli.terminal import Formatter
from gradfit.errors import DataError
from gradfit.language import speaking
from gradfit.messages import LANGUAGES, Message
from gradfit.options import DECLARED

_SPELLINGS = {
    "formula": ["-f", "--formula"],
    "target": ["-y", "--target"],
    "features": ["-x", "--feature"],
    "fit_intercept": ["--intercept/--no-intercept"],
}
_METAVARS = {float: "NUMBER", int: "N", str: "TEXT", list: "NAME", dict: "NAME=LEVEL"}


class Flag(click.Option):
    """An option that `--help` lists under a heading."""

    def __init__(self, *arguments: Any, group: str, meaning: Message, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.group, self.meaning = group, meaning

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        self.help = self.meaning.reworded()
        if self.multiple:
            self.help = Message("{meaning} May be repeated.", meaning=self.help)
        record = super().get_help_record(ctx)
        return record and (record[0], self.help)  # Without the range, which click adds as [x>=0].


class _Context(click.Context):
    formatter_class = Formatter


class Command(click.Command):
    """`about` is its help, a paragraph for each message. The first is also its line in the list."""

    context_class = _Context

    def __init__(self, *arguments: Any, about: list[Message], **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.about = about
        self.params.append(
            Flag(
                ["--language"],
                group="Other",
                meaning=DECLARED["language"].metadata["meaning"],
                type=click.Choice(LANGUAGES),
                metavar="|".join(LANGUAGES),
                expose_value=False,
                callback=_keep_language,
            )
        )

    def invoke(self, ctx: click.Context) -> Any:
        ctx.with_resource(speaking(ctx.meta.get("language")))
        return super().invoke(ctx)

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.help = "\n\n".join(message.reworded() for message in self.about)
        super().format_help(ctx, formatter)

    def format_usage(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        pieces = " ".join(self.collect_usage_pieces(ctx))
        formatter.write_usage(ctx.command_path, pieces, Message("Usage: "))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.params:
            if isinstance(parameter, Flag) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(_heading(parameter.group), []).append(record)
        other = groups.setdefault(_heading("Other"), [])
        other.append(("-h, --help", Message("Show this help.")))
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=26)


class CommandGroup(Command, click.Group):
    command_class = Command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in self.commands and not ctx.resilient_parsing:
            close = difflib.get_close_matches(args[0], self.commands, 1) or list(self.commands)
            ctx.fail(
                Message("No such command: {name:q}. Try {close:or}.", name=args[0], close=close)
            )
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = [
            (name, each) for name, each in self.commands.items() if isinstance(each, Command)
        ]
        with formatter.section(Message("Commands")):
            formatter.write_dl([(name, each.about[0].reworded()) for name, each in commands])
        super().format_options(ctx, formatter)


def _keep_language(ctx: click.Context, _: click.Parameter, language: str | None) -> None:
    """In `meta`, which the contexts share, since the flag may come before the command's name."""
    if language:
        ctx.meta["language"] = language


def _heading(group: str) -> str:
    headings = {
        "Input": Message("Input"),
        "Output": Message("Output"),
        "Tables": Message("Tables"),
        "Pictures": Message("Pictures"),
        "Columns": Message("Columns"),
        "Rows": Message("Rows"),
        "Descent": Message("Descent"),
        "Stopping": Message("Stopping"),
        "Model": Message("Model"),
        "Reading": Message("Reading"),
    }
    return headings.get(group, Message("Other"))


def flag(group: str, spellings: str, meaning: Message, **settings: Any) -> Callable[[Any], Any]:
    """`spellings` are click's, with spaces between. A flag with no `metavar` takes no value."""
    if "metavar" not in settings and "/" not in spellings:
        settings["is_flag"] = True
    return click.option(*spellings.split(), cls=Flag, group=group, meaning=meaning, **settings)


def together(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def options(names: Collection[str], repeated: Collection[str] = ()) -> Callable[[Any], Any]:
    return together(*(_flag_for(name, name in repeated) for name in names))


def _flag_for(name: str, repeated: bool) -> Callable[[Any], Any]:
    declared = DECLARED[name].metadata
    kind, word = declared["rule"].kind, name.replace("_", "-")
    usual = f"--{word}/--no-{word}" if kind is bool else f"--{word}"
    return flag(
        declared["group"],
        " ".join([*_SPELLINGS.get(name, [usual]), name]),
        declared["meaning"],
        type=kind if kind in (int, float) else None,
        multiple=repeated or kind in (list, dict),
        default=None,
        metavar="CELL" if name == "na_values" else _METAVARS.get(kind),
    )


def parsed(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a fit among these flags, as Python would give them."""
    given = {name: flags[name] for name in DECLARED if flags.get(name) not in (None, ())}
    for name in given.keys() & {"l1", "l2", "initial"}:
        try:
            numbers = [float(piece) for piece in given[name].split(",")]
        except ValueError:
            continue  # A word, such as auto. The options check it.
        given[name] = numbers[0] if len(numbers) == 1 else numbers
    if "baseline" in given:
        given["baseline"] = _baselines(given["baseline"])
    if len(given.get("cluster", ())) > 2:  # In Python, these would be the rows' own labels.
        raise DataError("--cluster takes one or two columns, not {n}.", n=len(given["cluster"]))
    return given


def _baselines(pairs: Collection[str]) -> dict[str, str]:
    """The first equals sign ends the name, since a level such as `<=50K` may have its own."""
    baselines: dict[str, str] = {}
    for pair in pairs:
        name, sign, level = pair.partition("=")
        if not sign:
            raise DataError(
                "--baseline takes a category and its level, such as district=north, not {pair:q}.",
                pair=pair,
            )
        if baselines.setdefault(name, level) != level:
            raise DataError("--baseline gives {name:q} two levels. Give it one.", name=name)
    return baselines
