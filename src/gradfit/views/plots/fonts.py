"""Users' text in a picture: never read as mathematics, and drawn in a font that has its letters."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.text import Text

_BASE = "DejaVu Sans"
"""It comes with Matplotlib, and has Latin, Greek and Cyrillic."""
_PREFERRED = (
    "Noto Sans CJK SC", "Noto Sans SC", "Parts Han Sans SC", "PingFang SC", "Hiragino Sans GB",
    "Microsoft YaHei", "SimHei", "Noto Sans CJK JP", "WenQuanYi Micro Hei", "Arial Unicode MS",
)  # fmt: skip


def make_literal(text: Text) -> None:
    """A character that no font has becomes a box, so that Matplotlib has nothing to warn of."""
    content = text.get_text()
    families, missing = _families_for(frozenset(c for c in content if not c.isascii()))
    if missing:
        _advise()
        text.set_text("".join("□" if c in missing else c for c in content))
    text.set(fontfamily=families, parse_math=False, usetex=False)


@cache
def _families_for(characters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """The fonts to fall back through, and the characters that are in none."""
    families, missing = [_BASE], _lacking(_BASE, characters)
    candidates = _installed()
    while missing and (family := next(candidates, None)):
        if (still_missing := _lacking(family, missing)) != missing:
            families.append(family)
            missing = still_missing
    return families, missing


def _lacking(family: str, characters: frozenset[str]) -> frozenset[str]:
    font = font_manager.get_font(fontManager.findfont(FontProperties(family=[family])))
    return frozenset(c for c in characters if not font.get_char_index(ord(c)))


def _installed() -> Iterator[str]:
    yield from _regular_families()
    _register_new_fonts()
    yield from _regular_families()


def _regular_families() -> list[str]:
    """The best first. Matplotlib's Last Resort font has every character, as a placeholder."""
    names = {
        font.name
        for font in fontManager.ttflist
        if font.weight in (400, "normal") and "lastresort" not in font.name.lower().replace(" ", "")
    }
    return [name for name in _PREFERRED if name in names] + sorted(names.difference(_PREFERRED))


@cache
def _register_new_fonts() -> None:
    """Matplotlib lists the fonts once and for all, and so misses any that are installed later."""
    known = {font.fname for font in fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - known):
        with suppress(OSError, RuntimeError, ValueError):  # Such as a font of bitmaps.
            fontManager.addfont(path)


@cache
def _advise() -> None:
    warnings.warn(
        "Some names are drawn as □, because no installed font has their characters. For Chinese, "
        "Japanese or Korean, install Noto Sans CJK (on Debian or Ubuntu: apt install "
        "fonts-noto-cjk).",
        stacklevel=2,
    )
