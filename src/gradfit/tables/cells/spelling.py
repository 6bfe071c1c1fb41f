"""How people write a number, and how they write that there is none."""

import re
from typing import NamedTuple

MISSING = (
    *("", "NA", "N/A", "NaN", "-NaN", "NULL", "#N/A", "#NA", "<NA>", "NaT"),
    *("?", "-", "--", "–", "—", "−"),
)
UNCALCULATED = "#UNCALCULATED!"
"""Stands for a workbook's formula that was saved without its value."""

FULL_WIDTH = {wide: chr(ord(wide) - 0xFEE0) for wide in "０１２３４５６７８９．，％（）＋－／：？"}
PADDING = " \t\r\n\v\f\0\u00a0\u2009\u200b\u202f\u3000\ufeff"
LONGEST_VALUE = 400  # The largest float, written out in full, has 309 digits.

_MISSING = frozenset(text.lower() for text in MISSING) | {"－", "？"}
_FAILED = re.compile(
    r"#(DIV/\d!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|UNCALCULATED!|#{2,})|Err:\d+"
    r"|[-+−]?(inf|infinity|∞)",
    re.IGNORECASE,
)
_CURRENCY = re.compile(
    r"(?:US|HK|NT|NZ|[ACRS])?\$|[¢£¥฿₠-₿＄￡￥元円원]|zł|Kč|kr|USD|EUR|GBP|CNY|RMB|JPY|CHF|CAD|AUD|INR"
)
# What may stand around the digits (#), apart from padding and a currency, and what it divides by.
_DIVISORS = {
    **{"#": 1, "+#": 1, "-#": -1, "#-": -1, "(#)": -1},
    **{"#%": 100, "+#%": 100, "-#%": -100, "(#%)": -100, "(#)%": -100},
}
_AFFIX = str.maketrans("−–", "--", PADDING)
_NARROW = str.maketrans(FULL_WIDTH)


def _grammar(mark: str, thousands: str) -> re.Pattern[str]:
    gap = rf"(?P<gap>[{thousands} \u00a0\u2009\u202f'’])"
    integer = rf"\d++|[1-9]\d{{0,2}}{gap}\d{{3}}(?:(?P=gap)\d{{3}})*"
    if mark == ".":
        integer += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # Lakhs and crores: 12,34,567.
    digits = rf"(?:(?:{integer})(?:[{mark}]\d*+)?|[{mark}]\d++)(?:[eE][-+]?\d++)?"
    return re.compile(rf"[^\d.,]*+(?P<digits>{digits})[^\d.,]*+", re.ASCII)


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class Number(NamedTuple):
    """Where the digits of a number lie in its cell, and what the signs around them mean."""

    start: int
    stop: int
    divisor: int


def trimmed(text: str) -> str:
    return text.strip(PADDING)


def narrowed(text: str) -> str:
    """The text with its full-width digits and signs as ordinary ones."""
    return text if text.isascii() else text.translate(_NARROW)


def is_missing(text: str) -> bool:
    return text.strip(PADDING).lower() in _MISSING


def truth(text: str) -> bool | None:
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
    affix = f"{text[:start]}#{text[stop:]}"
    divisor = _DIVISORS.get(affix) or _DIVISORS.get(_CURRENCY.sub("", affix, 1).translate(_AFFIX))
    return Number(start, stop, divisor) if divisor else None


def is_number(text: str) -> bool:
    return bool(find_number(text, ".") or find_number(text, ","))


def mark_shown(text: str) -> str | None:
    """The decimal mark that a cell proves, "?" if it reads two ways, None if it says nothing."""
    if "." not in text and "," not in text:
        return None
    with_point, with_comma = find_number(text, "."), find_number(text, ",")
    if with_point and with_comma:
        # Nobody prices in thousandths of a dollar, pound or yuan and writes a decimal comma too.
        return "." if re.match(r"\W*[$£¥￥]\s*\d+,", text) else "?"
    return "." if with_point else "," if with_comma else None


def is_plain(text: str, mark: str) -> bool:
    """Whether a cell is a number with nothing to clean away."""
    return re.fullmatch(rf" *-?\d*[{mark}]?\d*([eE][-+]?\d+)? *", text[:LONGEST_VALUE]) is not None
