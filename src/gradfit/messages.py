"""Notes and errors, each a template with its values, so that it can be saved and translated.

A template is a literal, and a whole sentence wherever it can be. Its placeholders are:

    {x}                  text, made safe to print; a whole number, with separators; another
                         message; or a list of these, as "a, b and c", cut short after eight
    {x:q}                the same, with each text in quotes
    {x:20}  {x:q20}      a list that is cut short after twenty
    {x:or}  {x:qor}      a list as "a, b or c"
    {x:clauses}          a list as "a, b, c"; and {x:sentences}, as "A. B. C."
    {x:.3g}  {x:.0%}     a real number
    {n:# row|# rows}     one form if n is 1, and the other if not; # stands for n

A translation has the same placeholders, but needs no forms: `{n}行`. It has no space between a
placeholder and a Chinese character, since one is added there if the value is Latin or a number.

>>> Message("Left out {n:# row|# rows}: {names:q}.", n=1200, names=["a", "b"])
'Left out 1,200 rows: "a" and "b".'
"""

import os
import re
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

from gradfit.catalogue import translated
from gradfit.wording import number, printable

PLACEHOLDER = re.compile(r"\{(\w+)(?::([^{}]*))?\}")
_NUMBER_FORMAT = re.compile(r",?(\.\d\d?)?[gf%]")
_HAN_AND_LATIN = r"[\u3400-\u9fff][!-\u03ff−□]"
_MOST_LISTED = 8


class _Punctuation(NamedTuple):
    between_items: str
    between_clauses: str
    between_sentences: str
    quotes: str


LANGUAGES = {"en": _Punctuation(", ", ", ", " ", '""'), "zh": _Punctuation("、", "，", "", "“”")}
spoken: ContextVar[str | None] = ContextVar("language", default=None)
"""`gradfit.language.speaking` sets it."""


def chosen_language() -> str | None:
    return spoken.get() or os.environ.get("GRADFIT_LANGUAGE") or None


def current_language() -> str:
    language = chosen_language() or "en"
    return language if language in LANGUAGES else "en"


class Private(NamedTuple):
    """A value for the user's own screen, and what replaces it in a saved model or a report."""

    shown: Any
    shared: Any = "..."


class Message(str):
    """The text itself, in the current language. It also remembers how it was made."""

    template: str
    values: Mapping[str, Any]
    language: str

    def __new__(cls, template: str, /, **values: Any) -> Self:
        return cls._worded(template, values, current_language())

    @classmethod
    def _worded(cls, template: str, values: Mapping[str, Any], language: str) -> Self:
        pattern = translated(template, language)
        text = PLACEHOLDER.sub(lambda match: _filled(match, values, language), pattern)
        message = str.__new__(cls, text)
        message.template, message.values, message.language = template, values, language
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return self._worded, (self.template, self.values, self.language)

    def reworded(self, language: str | None = None) -> Self:
        """In another language: by default, the current one."""
        language = language or current_language()
        if language == self.language:
            return self
        return self._worded(self.template, self.values, language)

    def shared(self) -> Self:
        """Without its private values."""
        values = {name: _shared(value) for name, value in self.values.items()}
        return self._worded(self.template, values, self.language)

    def as_caution(self) -> "Caution":
        return Caution._worded(self.template, self.values, self.language)


class Caution(Message):
    """A note that is also a warning: rows were left out, or the result is in doubt."""


def sentences(messages: Iterable[Message]) -> Message:
    """Several messages, one after the other."""
    return Message("{all:sentences}", all=list(messages))


def _shared(value: Any) -> Any:
    if isinstance(value, Private):
        return _shared(value.shared)
    if isinstance(value, Message):
        return value.shared()
    return [_shared(item) for item in value] if isinstance(value, list | tuple) else value


def _filled(match: re.Match[str], values: Mapping[str, Any], language: str) -> str:
    if match[1] not in values:
        return match[0]
    text = _formatted(values[match[1]], match[2] or "", language)
    if language == "en":
        return text
    before, after = match.string[: match.start()][-1:], match.string[match.end() :][:1]
    return _gap(before, text[:1]) + text + _gap(after, text[-1:])


def _gap(of_template: str, of_value: str) -> str:
    """What stands between two neighbouring characters: a space, if one is Chinese and one Latin."""
    return " " if re.match(_HAN_AND_LATIN, of_template + of_value) else ""


def _formatted(value: Any, spec: str, language: str) -> str:
    if isinstance(value, Private):
        return _formatted(value.shown, spec, language)
    if isinstance(value, list | tuple):
        return _listed(value, spec, language)
    if isinstance(value, Message):
        return str(value.reworded(language))
    if isinstance(value, Real) and not isinstance(value, bool):
        if _NUMBER_FORMAT.fullmatch(spec):
            return format(value, spec)
        text = f"{value:,}" if isinstance(value, Integral) else number(float(value))
        forms = spec.split("|")
        return forms[0 if value == 1 else -1].replace("#", text) if spec else text
    if spec.startswith("q"):
        return _quoted(str(value), LANGUAGES[language].quotes)
    return printable(str(value))


def _quoted(text: str, marks: str) -> str:
    """A name or a cell, safe to print and short enough to read."""
    return marks[0] + printable(text if len(text) <= 60 else text[:57] + "...") + marks[1]


def _listed(items: list[Any] | tuple[Any, ...], spec: str, language: str) -> str:
    marks = LANGUAGES[language]
    if spec in ("sentences", "clauses"):
        between = marks.between_sentences if spec == "sentences" else marks.between_clauses
        return between.join(_formatted(item, "", language) for item in items)
    most = int(re.sub(r"\D", "", spec) or _MOST_LISTED)
    texts = [_formatted(item, "q" * spec.startswith("q"), language) for item in items[:most]]
    if len(items) > most:
        texts.append(Message("{n} more", n=len(items) - most).reworded(language))
    if len(texts) < 2:
        return "".join(texts)
    first, last = marks.between_items.join(texts[:-1]), texts[-1]
    if spec.endswith("or"):
        return Message("{first} or {last}", first=first, last=last).reworded(language)
    return Message("{first} and {last}", first=first, last=last).reworded(language)
