"""The units that people write beside numbers, and which of them convert into each other."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

CURRENCY = re.compile(
    r"(?:US|HK|NT|NZ|[ACRS])?\$|[¢£¥฿₠-₿＄￡￥円원]|[美欧港日]?元|zł|Kč|kr\.?|Rs\.?"
    r"|USD|EUR|GBP|CNY|RMB|JPY|CHF|CAD|AUD|INR"
)
_SPELLINGS = {
    "$": "＄ US$ USD 美元",
    "€": "EUR 欧元",
    "£": "￡ GBP",
    "¥": "￥ 元 CNY RMB",
    "₹": "Rs INR",
    "m²": "㎡ 平 平米 平方 平方米 sqm",
    "kg": "公斤",
}
_STANDARD = {other: unit for unit, others in _SPELLINGS.items() for other in others.split()}
_CHINESE_MULTIPLIERS = {"千": 1e3, "万": 1e4, "百万": 1e6, "千万": 1e7, "亿": 1e8, "万亿": 1e12}
_CHINESE_MULTIPLIERS |= {"萬": 1e4, "億": 1e8}
_MULTIPLIERS = {
    **dict.fromkeys(["k", "thousand"], 1e3),
    "w": 1e4,  # For 万, as Chinese sites abbreviate it.
    **dict.fromkeys(["lakh", "lakhs", "lac", "lacs"], 1e5),
    **dict.fromkeys(["m", "mn", "mio", "million"], 1e6),
    **dict.fromkeys(["cr", "crore", "crores"], 1e7),
    **dict.fromkeys(["b", "bn", "mrd", "billion"], 1e9),
    "trillion": 1e12,
    **_CHINESE_MULTIPLIERS,
}
_MULTIPLIER = re.compile(
    "|".join(
        text if text in _CHINESE_MULTIPLIERS else rf"{text}\.?(?![a-z²³/])"
        for text in sorted(_MULTIPLIERS, key=len, reverse=True)
    ),
    re.IGNORECASE,
)
_MOSTLY_SOMETHING_ELSE = ("m", "b", "B")  # Metres, and the letter of a flat or a class.
_UNIT = re.compile(r"(?:[^\W\d_]|[°℃℉㎡‰/$€£¥])[^\s\d,()+]{0,11}(?: [^\s\d,()+]{1,8})?")
# After these, the digits name a rank, a time of day, a month, a group or an open band.
_NAMES_A_LEVEL = re.compile(
    r"(?i)(st|nd|rd|th)\b.*|[ap]m|月份?|季度?|号.*|[班组区类型级期]|.*[以及][上下内]|后"
)
_MOST_UNITS = 4
# However many of these a column has, they are units and not parts of names.
_MEASURE = re.compile(
    r"[gmlLsht]|(?i:[kmc][gml]|lbs?|oz|ton(ne)?s?|ft|in|yd|mi|gal|[kmgt]b|secs?|mins?|hrs?"
    r"|(second|minute|hour|day|week|month|year)s?)"
    r"|[千毫厘]?[克米升]|公?[斤里]|吨|两|秒|分钟|小时|天|周|个月|年"
)


class Unit(NamedTuple):
    base: str
    """In a standard spelling, without any multiplier."""
    scale: float = 1


class Usage(NamedTuple):
    """How many cells have a unit, and the sizes of their numbers. Zeros are not counted."""

    n_cells: int
    least: float
    most: float

    def merged(self, other: "Usage") -> "Usage":
        least, most = min(self.least, other.least), max(self.most, other.most)
        return Usage(self.n_cells + other.n_cells, least, most)


class ColumnUnit(NamedTuple):
    """The unit in which a column is read."""

    unit: str
    multiplied: bool = False


def is_symbol(text: str) -> bool:
    """Whether a unit is a currency or the percent sign, which no word or typing slip resembles."""
    return text == "%" or CURRENCY.fullmatch(text) is not None


def is_unit(text: str) -> bool:
    return _UNIT.fullmatch(text) is not None and not _NAMES_A_LEVEL.fullmatch(text)


@lru_cache(maxsize=1_024)
def parse(text: str) -> Unit:
    """`$K` is a thousand dollars, and `万元` is ten thousand yuan."""
    currency, rest = "", text
    if (found := CURRENCY.match(text)) and not (found[0] + text[found.end() :][:1]).isalpha():
        currency, rest = found[0], text[found.end() :]
    scale = 1.0
    if found := _MULTIPLIER.match(rest):
        scale, rest = _MULTIPLIERS[found[0].lower().rstrip(".")], rest[found.end() :]
    parts = [_standard(part) for part in (currency + rest).split("/")]
    return Unit("/".join(parts), scale)


def _standard(text: str) -> str:
    text = text.replace(" ", "").replace(".", "")
    if CURRENCY.fullmatch(text) or text in _STANDARD:
        return _STANDARD.get(text, text)
    # A first M keeps its case, since mW and MW differ. `years` is `year`.
    text = text[:1] + text[1:].lower() if text[:1] == "M" and len(text) < 4 else text.lower()
    return text.removesuffix("s") if len(text) > 2 else text


def factor(written: str, column: ColumnUnit) -> float | None:
    """What turns a cell's number into the column's unit, or None if nothing does."""
    if not written or written == column.unit:
        return 0.01 if written == "%" else 1
    theirs, own = parse(written), parse(column.unit)
    if theirs.base:
        converts = theirs.base == own.base or (not own.base and _is_money(theirs))
    elif written in _MOSTLY_SOMETHING_ELSE:
        converts = column.multiplied or (own.scale != 1 and not own.base)
    else:  # The M in a column of kilometres is no million.
        converts = not own.base or _is_money(own) or written in _CHINESE_MULTIPLIERS
    return theirs.scale / own.scale if converts else None


def _is_money(unit: Unit) -> bool:
    return CURRENCY.fullmatch(unit.base) is not None


def credible(counts: Mapping[str, int], n_cells: int) -> list[str]:
    """Which of the texts after a column's numbers are units, and not typing errors or names."""
    words = [text for text in counts if text and not is_symbol(text)]
    bases = {parse(text).base for text in words}
    is_code = all(re.fullmatch("[a-zA-Z]", text) for text in words) and any(bases)
    n_measured = sum(counts[text] for text in words if _MEASURE.fullmatch(text))
    are_names = len(bases) > _MOST_UNITS or (is_code and len(words) > 1)  # Addresses, 1A and 2B.
    if are_names and n_measured <= 0.8 * sum(counts[text] for text in words):
        words = []
    elif 2 * sum(counts[text] for text in words) < n_cells:
        scales = {parse(text).scale for text in words if text not in _MOSTLY_SOMETHING_ELSE}
        is_multiplied = bool(scales - {1})
        words = [
            text
            for text in words
            if (is_multiplied and parse(text).scale != 1)
            or (counts[text] > 2 and not re.fullmatch("[a-zA-Z]", text))
        ]
    return [text for text in counts if not text or is_symbol(text) or text in words]


def shared_unit(usage: Mapping[str, Usage]) -> ColumnUnit | None:
    """The unit for a column whose cells have these, with "" for none. None if they clash."""
    written = sorted(filter(None, usage), key=lambda text: -usage[text].n_cells)
    if not written:
        return ColumnUnit("")
    if "%" in written:
        return ColumnUnit("%") if len(usage) == 1 else None
    chosen = ColumnUnit(next((text for text in written if parse(text).base), written[0]))
    scales = {parse(text).scale for text in written}
    if len(scales) > 1 or (
        scales != {1} and "" in usage and not _lacks_multiplier(usage, written[0])
    ):
        plain = [text for text in written if parse(text).scale == 1]
        chosen = ColumnUnit(plain[0] if plain else parse(chosen.unit).base, multiplied=True)
    money = {unit.base for unit in map(parse, written) if _is_money(unit)}
    has_metres = "m" in written and bool(parse(chosen.unit).base) and not money
    converts = all(factor(text, chosen) for text in written) and len(money) < 2
    return chosen if converts and not has_metres else None


def _lacks_multiplier(usage: Mapping[str, Usage], text: str) -> bool:
    """Whether bare numbers only lack the multiplier, as 700 does among 650万 and 820万.

    The alternative is that it abbreviates only the larger numbers, as with 950 and 1.2K.
    """
    bare, others = usage[""], usage[text]
    is_apart = others.least * parse(text).scale ** 0.5 > bare.most
    is_alike = any(
        outer.least / 2 <= inner.least and inner.most <= 2 * outer.most
        for inner, outer in ((bare, others), (others, bare))
    )
    return (is_apart and is_alike) or text in _MOSTLY_SOMETHING_ELSE
