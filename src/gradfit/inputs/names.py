"""Find the column that a user means."""

import difflib
import unicodedata
from collections.abc import Callable, Collection

from gradfit.errors import DataError
from gradfit.wording import listed, quoted


def folded(text: str) -> str:
    """The same for all spellings that differ only in case, width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def column_finder(names: Collection[str]) -> Callable[[str], str | None]:
    """Finds the column with a name or, failing that, the only one that folds to the same."""
    by_fold: dict[str, list[str]] = {}

    def find(name: str) -> str | None:
        if name in names:
            return name
        for candidate in () if by_fold else names:
            by_fold.setdefault(folded(candidate), []).append(candidate)
        alike = by_fold.get(folded(name), [])
        if len(alike) > 1:
            raise DataError(
                f"{quoted(name)} could be {listed([quoted(match) for match in alike])}. "
                "Spell it exactly as the one that you mean."
            )
        return alike[0] if alike else None

    return find


def find_column(name: str, names: Collection[str]) -> str | None:
    return column_finder(names)(name)


def match_column(name: str, names: Collection[str]) -> str:
    """Like `find_column`, but a name that is not there is an error that offers the nearest."""
    found = find_column(name, names)
    if found is not None:
        return found
    by_fold = {folded(candidate): candidate for candidate in names}
    close = [quoted(by_fold[key]) for key in difflib.get_close_matches(folded(name), by_fold)]
    hint = (
        f"Did you mean {' or '.join(close)}?"
        if close
        else f"The columns are {listed([quoted(candidate) for candidate in names], 20)}."
    )
    raise DataError(f"There is no column {quoted(name)}. {hint}")
