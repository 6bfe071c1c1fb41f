"""How people write a number, and how they write that there is none."""

import re
from functools import lru_cache
from typing import NamedTuple

from gradfit.tables.cells.units import CURRENCY, is_symbol, is_unit

MISSING = (
    *("", "NA", "N/A", "NaN", "-NaN", "NULL", "#N/A", "#NA", "<NA>", "NaT"),
    *("?", "-", "--", "–", "—", "−"),
)
UNCALCULATED = "#UNCALCULATED!"
"""Stands for a workbook's formula that was saved without its value."""

FULL_WIDTH = {wide: chr(ord(wide) - 0xFEE0) for wide in "０１２３４５６７８９．，％（）＋－／：？"}
PADDING = " \t\r\n\v\f\0\u00a0\u2009\u200b\u202f\u3000\ufeff"
LONGEST_VALUE = 400  # The largest float, written out in full, has 309 digits.

WRAPPED = r'^="([^"]*)"$'
"""How an export keeps Excel from changing a cell: `="0123"` stands for `0123`."""

_MISSING = frozenset(text.lower() for text in MISSING) | {"－", "？", '=""'}
_FAILED = re.compile(
    r"#(DIV/\d!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|UNCALCULATED!|#{2,})|Err:\d+"
    r"|[-+−]?(inf|infinity|∞)",
    re.IGNORECASE,
)
_FILLER = re.compile(r"none|\\n|[-.:*/\\_?~–—−…·。．：／－？]+", re.IGNORECASE)
# Listings put a word such as "unit price" or "about" before a number that has a unit.
_LEAD_IN = re.compile("[单总均售]价:?|约|共")
_PRICED_WITH_COMMA = re.compile(r"^\W*[$£¥￥]\s*\d+,|,\d+ *[\u4e00-\u9fff]")
_SUFFIX = re.compile(r"(?P<first>[-)]?) *(?P<unit>.*?) *(?P<last>[-)]?)", re.DOTALL)
# The signs that may stand around the digits (#), and whether they make the number negative.
_IS_NEGATIVE = {"#": False, "+#": False, "-#": True, "#-": True, "(#)": True}
_AFFIX = str.maketrans("−–" + PADDING, "--" + " " * len(PADDING))
_NARROW = str.maketrans(FULL_WIDTH)


def _grammar(mark: str, thousands: str) -> re.Pattern[str]:
    gap = rf"(?P<gap>[{thousands} \u00a0\u2009\u202f'’])"
    integer = rf"\d++|[1-9]\d{{0,2}}{gap}\d{{3}}(?:(?P=gap)\d{{3}})*"
    if mark == ".":
        integer += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # Lakhs and crores: 12,34,567.
    digits = rf"(?:(?:{integer})(?:[{mark}]\d*+)?|[{mark}]\d++)(?:[eE][-+]?\d++)?"
    return re.compile(rf"(?: *Rs\. ?|[^\d.,]*+)(?P<digits>{digits})(?:[^\d.,]\D*+)?", re.ASCII)


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class Number(NamedTuple):
    """Where the digits of a number lie in its cell, and what stands around them."""

    start: int
    stop: int
    is_negative: bool
    unit: str
    """A currency before the digits, and whatever follows them: `$`, `%`, `kg`, `$K`, `万元`."""


def trimmed(text: str) -> str:
    """A cell without its padding, and without the `="…"` around it."""
    text = text.strip(PADDING)
    return re.sub(WRAPPED, r"\1", text).strip(PADDING) if text.startswith('="') else text


def narrowed(text: str) -> str:
    """The text with its full-width digits and signs as ordinary ones."""
    return text if text.isascii() else text.translate(_NARROW)


def is_always_missing(text: str) -> bool:
    return text.strip(PADDING).lower() in _MISSING


def is_missing(text: str) -> bool:
    """Whether a cell among numbers or dates is missing. Among words, `None` and `*` are not."""
    text = text.strip(PADDING)
    return text.lower() in _MISSING or _FILLER.fullmatch(text) is not None


def boolean(text: str) -> bool | None:
    return {"true": True, "false": False}.get(trimmed(text).lower())


def is_failed_number(text: str) -> bool:
    """Whether a calculation left this where a number should be: `#DIV/0!`, `inf`."""
    return _FAILED.fullmatch(trimmed(text)) is not None


def find_number(text: str, mark: str) -> Number | None:
    """The number in a cell if `mark` is the decimal mark, or None if it then holds none."""
    match = _GRAMMARS[mark].fullmatch(text) if len(text) <= LONGEST_VALUE else None
    if match is None:
        return None
    start, stop = match.span("digits")
    affixes = _read_affixes(text[:start], text[stop:])
    return Number(start, stop, *affixes) if affixes else None


@lru_cache(maxsize=1_024)
def _read_affixes(before: str, after: str) -> tuple[bool, str] | None:
    """The sign and the unit, or None if this text around the digits makes the cell no number."""
    before, currency = before.translate(_AFFIX).replace(" ", ""), ""
    if found := CURRENCY.search(before):
        before, currency = before.replace(found[0], "", 1), found[0]
    suffix = _SUFFIX.fullmatch(after.translate(_AFFIX).strip())
    assert suffix is not None
    unit = suffix["unit"]
    if unit and not is_symbol(unit):
        if not is_unit(unit) or "-" in suffix["first"] + suffix["last"]:
            return None
        before = _LEAD_IN.sub("", before, 1)
    is_negative = _IS_NEGATIVE.get(f"{before}#{suffix['first']}{suffix['last']}")
    return None if is_negative is None else (is_negative, currency + unit)


def any_number(text: str) -> Number | None:
    return find_number(text, ".") or find_number(text, ",")


def is_number(text: str) -> bool:
    """Whether a cell is a number in any column. `12 kg` is one only if others have that unit."""
    number = any_number(text)
    return number is not None and (not number.unit or is_symbol(number.unit))


def mark_shown(text: str) -> str | None:
    """The decimal mark that a cell proves; "?" if it could be either; None if it has no mark."""
    if "." not in text and "," not in text:
        return None
    with_point, with_comma = find_number(text, "."), find_number(text, ",")
    if with_point and with_comma:
        # Those who price in dollars, pounds or yuan, or write Chinese units, use a decimal point.
        return "." if _PRICED_WITH_COMMA.search(text) else "?"
    return "." if with_point else "," if with_comma else None


def is_plain(text: str, mark: str) -> bool:
    """Whether a cell is a bare number, with no unit and no thousands mark."""
    return re.fullmatch(rf" *-?\d*[{mark}]?\d*([eE][-+]?\d+)? *", text[:LONGEST_VALUE]) is not None
