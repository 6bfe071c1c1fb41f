"""Notes and errors, each a template with its values, so that it can be saved and translated.

A template is a literal, and a whole sentence wherever it can be. Its placeholders are:

    {x}                  text, made safe to print; a whole number, with separators; another
                         message; or a list of these, as "a, b and c", cut short after eight
    {x:q}                the same, with each text in quotes
    {x:20}  {x:q20}      a list that is cut short after twenty
    {x:or}  {x:qor}      a list as "a, b or c"
    {x:.3g}  {x:.0%}     a real number
    {n:# row|# rows}     one form if n is 1, and the other if not; # stands for n

>>> Message("Left out {n:# row|# rows}: {names:q}.", n=1200, names=["a", "b"])
'Left out 1,200 rows: "a" and "b".'
"""

import re
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

from gradfit.wording import number, printable, quoted

_PLACEHOLDER = re.compile(r"\{(\w+)(?::([^{}]*))?\}")
_NUMBER_FORMAT = re.compile(r",?(\.\d\d?)?[gf%]")
_MOST_LISTED = 8


class Private(NamedTuple):
    """A value for the user's own screen, and what replaces it in a saved model or a report."""

    shown: Any
    shared: Any = "..."


class Message(str):
    """The text itself, which also remembers how it was made."""

    template: str
    values: Mapping[str, Any]

    def __new__(cls, template: str, /, **values: Any) -> Self:
        text = _PLACEHOLDER.sub(lambda match: _filled(match, values), template)
        message = super().__new__(cls, text)
        message.template, message.values = template, values
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str], Mapping[str, Any]]:
        return (self.template,), self.values

    def shared(self) -> Self:
        """Without its private values."""
        values = {name: _shared(value) for name, value in self.values.items()}
        return type(self)(self.template, **values)


class Caution(Message):
    """A note that is also a warning: rows were left out, or the result is in doubt."""


def sentences(messages: Iterable[Message]) -> Message:
    """Several messages, one after the other."""
    numbered = {f"s{at}": message for at, message in enumerate(messages)}
    return Message(" ".join(f"{{{name}}}" for name in numbered), **numbered)


def _shared(value: Any) -> Any:
    if isinstance(value, Private):
        return _shared(value.shared)
    if isinstance(value, Message):
        return value.shared()
    return [_shared(item) for item in value] if isinstance(value, list | tuple) else value


def _filled(match: re.Match[str], values: Mapping[str, Any]) -> str:
    return _formatted(values[match[1]], match[2] or "") if match[1] in values else match[0]


def _formatted(value: Any, spec: str) -> str:
    if isinstance(value, Private):
        return _formatted(value.shown, spec)
    if isinstance(value, list | tuple):
        return _listed(value, spec)
    if isinstance(value, Message):
        return str(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        if _NUMBER_FORMAT.fullmatch(spec):
            return format(value, spec)
        text = f"{value:,}" if isinstance(value, Integral) else number(float(value))
        forms = spec.split("|")
        return forms[0 if value == 1 else -1].replace("#", text) if spec else text
    return quoted(str(value)) if spec.startswith("q") else printable(str(value))


def _listed(items: list[Any] | tuple[Any, ...], spec: str) -> str:
    most = int(re.sub(r"\D", "", spec) or _MOST_LISTED)
    texts = [_formatted(item, "q" * spec.startswith("q")) for item in items[:most]]
    if len(items) > most:
        texts.append(Message("{n} more", n=len(items) - most))
    if len(texts) < 2:
        return "".join(texts)
    first, last = ", ".join(texts[:-1]), texts[-1]
    if spec.endswith("or"):
        return Message("{first} or {last}", first=first, last=last)
    return Message("{first} and {last}", first=first, last=last)
