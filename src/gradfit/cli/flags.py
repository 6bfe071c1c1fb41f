"""The flags for the options of a fit, derived from their one declaration."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import click

from gradfit.options import DECLARED

_SPELLINGS = {
    "target": ["-y", "--target"],
    "features": ["-x", "--feature"],
    "fit_intercept": ["--intercept/--no-intercept"],
}
_METAVARS = {float: "NUMBER", int: "N", str: "TEXT", list: "NAME"}


class Flag(click.Option):
    """An option that `--help` lists under a heading."""

    def __init__(self, *arguments: Any, group: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.group = group


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "group", "Other"), []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=26)


def flag(group: str, *spellings: str, **settings: Any) -> Callable[[Any], Any]:
    return click.option(*spellings, cls=Flag, group=group, **settings)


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
    repeated = repeated or kind is list
    usual = f"--{word}/--no-{word}" if kind is bool else f"--{word}"
    return flag(
        declared["group"],
        *_SPELLINGS.get(name, [usual]),
        name,
        type=kind if kind in (int, float) else None,
        multiple=repeated,
        default=None,
        metavar=_METAVARS.get(kind),
        help=declared["meaning"] + " May be repeated." * repeated,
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
    return given
