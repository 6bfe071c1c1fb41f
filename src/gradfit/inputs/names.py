"""Find the column, or the level, that a user means."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Collection

from gradfit.errors import DataError

DECIMAL = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
TRUTHS = {"false": "0", "true": "1", "0": "0", "1": "1"}
"""The number that each spelling of a boolean stands for, by its `level_key`."""


def folded(text: str) -> str:
    """The same for all spellings that differ only in case, width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def level_key(text: str, match_case: bool = False) -> str:
    """The same for all spellings of one level, such as `North` and `north`, or `3` and `3.0`."""
    key = " ".join(unicodedata.normalize("NFKC", text).split()) if match_case else folded(text)
    return key.partition(".")[0] if "." in key and re.fullmatch(r"-?\d+\.0+", key) else key


def matching_key(text: str, match_case: bool = False) -> str:
    """The `level_key` by which a condition finds a level. `True` and `1` have the same."""
    return TRUTHS.get(level_key(text)) or level_key(text, match_case)


def is_short_code(key: str) -> bool:
    """Whether case may be all that tells two such levels apart, as with the genotypes AA and Aa."""
    return len(key) <= 2 and key != "na"


def ambiguous_case(column: str, spellings: list[str]) -> DataError:
    return DataError(
        "Column {column:q} has {spellings:q}, which differ only in case. Set match_case to True "
        "(--match-case) to keep them apart, or to False (--no-match-case) to make them one level.",
        column=column,
        spellings=spellings,
    )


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
                "{name:q} could be {alike:qor}. Spell it exactly as the one that you mean.",
                name=name,
                alike=alike,
            )
        return alike[0] if alike else None

    return find


def match_column(name: str, names: Collection[str]) -> str:
    """The column that a name means. If there is none, the error offers the nearest."""
    found = column_finder(names)(name)
    if found is None:
        raise unknown_column(name, names)
    return found


def unknown_column(name: str, names: Collection[str]) -> DataError:
    by_fold = {folded(candidate): candidate for candidate in names}
    if close := [by_fold[key] for key in difflib.get_close_matches(folded(name)[:200], by_fold)]:
        return DataError(
            "There is no column {name:q}. Did you mean {close:qor}? The columns are {names:q}.",
            name=name,
            close=close,
            names=list(names),
        )
    return DataError(
        "There is no column {name:q}. The columns are {names:q20}.", name=name, names=list(names)
    )
