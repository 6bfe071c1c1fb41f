"""Choosing the language of messages for a block of code. Each thread has its own."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar, cast

from gradfit.errors import DataError, DivergenceError
from gradfit.messages import LANGUAGES, chosen_language, current_language, spoken

Method = TypeVar("Method", bound=Callable[..., Any])


@contextmanager
def speaking(language: Any) -> Iterator[None]:
    """Word the messages made here, and the errors that leave, in `language`.

    None keeps the language of the calling code, or else that of GRADFIT_LANGUAGE.
    """
    token = spoken.set(checked_language(language))
    try:
        yield
    except (DataError, DivergenceError) as error:  # It may come from another thread or machine.
        if not hasattr(error, "_worded"):  # The innermost choice of a language holds.
            error.message = error.message.reworded()
            error.args = (error.message, *error.args[1:])
            vars(error)["_worded"] = True
        raise
    finally:
        spoken.reset(token)


def checked_language(given: Any) -> str | None:
    """The language that is given, or else the one that is already chosen, if there is one."""
    name, language = (
        ("GRADFIT_LANGUAGE", chosen_language()) if given is None else ("language", given)
    )
    if language is None or (isinstance(language, str) and language in LANGUAGES):
        return language
    raise DataError(
        "{name} must be {languages:or}, not {given}.",
        name=name, languages=[*LANGUAGES], given=repr(language),
    )  # fmt: skip


def in_own_language(method: Method) -> Method:
    """The method's messages are in its object's `language`, and not in the caller's."""

    @wraps(method)
    def speak(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        with speaking(self.language):
            return method(self, *arguments, **keywords)

    return cast(Method, speak)


@dataclass(frozen=True, repr=False, kw_only=True)
class Worded:
    """A result that is printed later, in the language in which it was made."""

    language: str = field(default_factory=current_language, compare=False)


def language_of_locale() -> str | None:
    """`zh` in any Chinese locale. The variables are read in the order that gettext gives them."""
    names = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
    name = next(filter(None, map(os.environ.get, names)), None)
    if name is None and os.name == "nt":
        import locale

        name = locale.getlocale()[0]  # Such as "Chinese (Simplified)_China".
    return "zh" if name and name.lower().startswith(("zh", "chinese")) else None
