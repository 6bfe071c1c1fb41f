"""Users' text in a picture: never read as mathematics, and drawn in a font that has its letters."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from gradfit.errors import warn
from gradfit.messages import Message, spoken

_BASE = "DejaVu Sans"
"""It comes with Matplotlib, and has Latin, Greek and Cyrillic."""
_PREFERRED = (
    _BASE, "Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "PingFang SC",
    "Hiragino Sans GB", "Microsoft YaHei", "SimHei", "Noto Sans CJK JP", "WenQuanYi Micro Hei",
    "Arial Unicode MS",
)  # fmt: skip


@contextmanager
def in_english_without_a_font() -> Iterator[None]:
    """Word a picture in English if no font has the characters of the current language."""
    word = Message("cost")
    if word.isascii() or not _families_for(frozenset(word))[1]:
        yield
        return
    _advise(
        Message(
            "The pictures are in English, because no installed font has Chinese characters. "
            "Install Noto Sans CJK (on Debian or Ubuntu: apt install fonts-noto-cjk)."
        )
    )
    token = spoken.set("en")
    try:
        yield
    finally:
        spoken.reset(token)


def make_literal(text: Text) -> None:
    """A character that no font has becomes a box, so that Matplotlib has nothing to warn of."""
    content = text.get_text()
    families, missing = _families_for(frozenset(c for c in content if not c.isascii()))
    if missing:
        _advise(
            Message(
                "Some names are drawn as □, because no installed font has their characters. For "
                "Chinese, Japanese or Korean, install Noto Sans CJK (on Debian or Ubuntu: apt "
                "install fonts-noto-cjk)."
            )
        )
        text.set_text("".join("□" if c in missing else c for c in content))
    text.set(fontfamily=families, parse_math=False, usetex=False)


@cache
def _families_for(characters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """The fonts to fall back through, and the characters that are in none."""
    families, missing, candidates = {_BASE: None}, characters, _installed()
    while missing and (font := next(candidates, None)):
        if (still_missing := _lacking(font, missing)) != missing:
            families[font.name], missing = None, still_missing
    return list(families), missing


def _lacking(font: FontEntry, characters: frozenset[str]) -> frozenset[str]:
    """It opens the file itself, since `findfont` logs a line for each inexact match."""
    try:
        face = FT2Font(font.fname)
    except (OSError, RuntimeError):  # It was removed after Matplotlib listed it.
        return characters
    return frozenset(c for c in characters if not face.get_char_index(ord(c)))


def _installed() -> Iterator[FontEntry]:
    yield from _regular_fonts()
    _register_new_fonts()
    yield from _regular_fonts()


def _regular_fonts() -> list[FontEntry]:
    """The best first. Matplotlib's Last Resort font has every character, as a placeholder."""
    fonts = {
        font.name: font
        for font in fontManager.ttflist
        if font.weight in (400, "normal")
        and font.style == "normal"
        and "lastresort" not in font.name.lower().replace(" ", "")
    }
    return [fonts[name] for name in dict.fromkeys([*_PREFERRED, *sorted(fonts)]) if name in fonts]


@cache
def _register_new_fonts() -> None:
    """Matplotlib caches its list of fonts, and so misses any that are installed later."""
    known = {font.fname for font in fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - known):
        with suppress(OSError, RuntimeError, ValueError):  # Such as a font of bitmaps.
            fontManager.addfont(path)


@cache
def _advise(advice: Message) -> None:
    """Once, and not for each label."""
    warn(advice, UserWarning)
