"""The flags for the options of a fit, derived from their one declaration."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, TypeVar

import typer

from gradfit.options import DECLARED

Command = TypeVar("Command", bound=Callable[..., None])

_SPELLINGS = {
    "target": ["--target", "-y"],
    "features": ["--feature", "-x"],
    "fit_intercept": ["--intercept/--no-intercept"],
}
_METAVARS = {float: "NUMBER", int: "N", str: "TEXT", list: "NAME"}


def with_options(
    names: Collection[str], repeated: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Show Typer these options in the place of a command's `**options`."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        flags = [_flag(name, name in repeated) for name in names]
        command.__signature__ = signature.replace(parameters=[*own, *flags])  # type: ignore[attr-defined]
        return command

    return decorate


def _flag(name: str, repeated: bool) -> inspect.Parameter:
    declared = DECLARED[name].metadata
    kind, flag = declared["rule"].kind, name.replace("_", "-")
    usual = f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}"
    option = typer.Option(
        *_SPELLINGS.get(name, [usual]),
        help=declared["meaning"] + " May be repeated." * (repeated or kind is list),
        rich_help_panel=declared["group"],
        metavar=_METAVARS.get(kind),
        show_default=False,
    )
    parsed: Any = list[str] if kind is list else list[kind] if repeated else kind  # type: ignore[valid-type]
    annotation: Any = Annotated[parsed | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def parsed(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, as Python would give them."""
    options = {name: value for name, value in flags.items() if value not in (None, [])}
    for name in options.keys() & {"l1", "l2", "initial"}:
        try:
            numbers = [float(piece) for piece in options[name].split(",")]
        except ValueError:
            continue  # A word, such as auto. The options check it.
        options[name] = numbers[0] if len(numbers) == 1 else numbers
    return options
