"""What people call a row that summarises others."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gradfit.tables.cells.spelling import trimmed
from gradfit.tables.chunks import Labels, Texts, texts_at

# For each statistic: its names as whole words, and those that need no space around them.
_NAMES = {
    "sum": (
        "(grand |sub[ -]?)?totals?|sum|summe|gesamt|insgesamt|ergebnis|totale|totaal|all|overall",
        "[合总總総小共累集] *[计計]|汇总|彙總|加總|总[和额数体]|全[国省市县区年部]"
        "|[합소]계|итого|всего",
    ),
    "mean": ("mean|average|avg|mittelwert|durchschnitt|moyenne|promedio", "平均[值数]?|均值|평균"),
    "max": ("max|maximum|highest", "最[大高]值?"),
    "min": ("min|minimum|lowest", "最[小低]值?"),
    "count": ("count", "计数|个数|样本[量数]"),
    "sd": ("std|sd|stdev|std[. ]+dev|standard deviation", "标准差"),
    "median": ("median", "中位数|中值|^(25|50|75)%$"),  # With the quartiles of pandas' describe.
}
_WORDS = {name: rf"\b({words})\b|{signs}" for name, (words, signs) in _NAMES.items()}
_ANYWHERE = "|".join(_WORDS.values())
_UNBOUNDED = re.sub(r"\\b|[$^]", "", _ANYWHERE)
_NEVER_DATA = r"(grand |sub[ -]?)totals?|.*([合总總総小] *[计計]|汇总)|共计|总和|[합소]계"
# By the whole text, the first that fits: how many bits of evidence make a last row a summary.
_BITS_NEEDED = {
    _NEVER_DATA: -np.inf,
    r"all|overall|全.": 0.5,  # Also a group of rows like any other.
    r"total|max|min|count|sd|highest|lowest|最[大小高低]|总[额数体]|..%": 4,  # Also a name.
    _ANYWHERE: 0,
    r".*": 10,  # The word is only part of the text, as in `Total knee`.
}
_MOST_CHARACTERS = 60
_LEAST_FOR_ARROW = 1_001  # Fewer texts take Python less time than importing Arrow's kernels.


class Label(NamedTuple):
    """What a cell's text suggests about its row."""

    statistic: str
    is_bare: bool
    """Whether the text is the statistic's name and no more, unlike `Total knee`."""
    bits_needed: float
    """The evidence that its numbers must give. The likelier the text is as data, the more."""

    @property
    def is_certain(self) -> bool:
        """Whether no row of data is ever called so."""
        return self.bits_needed == -np.inf


@lru_cache(maxsize=4096)
def label_of(text: str) -> Label | None:
    """A word in an alphabet must begin or end the text. A unit in brackets may follow."""
    if len(text) > _MOST_CHARACTERS:
        return None
    text = re.sub(r"(?<=.)[(（].*[)）]", "", trimmed(text))
    text = " ".join(text.casefold().split()).strip(":：*. ")
    for statistic, words in _WORDS.items():
        if re.search(f"^({words})|({words})$|{_NAMES[statistic][1]}", text, re.ASCII):
            needed = (bits for x, bits in _BITS_NEEDED.items() if re.fullmatch(x, text, re.ASCII))
            return Label(statistic, re.fullmatch(words, text, re.ASCII) is not None, next(needed))
    return None


def find_labels(texts: Sequence[str] | Any) -> list[int]:
    """The positions of the texts that have a label. It takes an Arrow array of strings too."""
    texts = texts.strings if isinstance(texts, Texts) else texts
    if len(texts) >= _LEAST_FOR_ARROW:
        import pyarrow.compute as pc

        from gradfit.tables.arrow import from_bytes, from_texts, to_bytes

        cells = from_texts(texts) if isinstance(texts, Sequence) else texts
        # One search through all the bytes is several times faster than one in each cell.
        data = to_bytes(cells)[0]
        joined = from_bytes(data, np.array([len(data)]))
        if not pc.match_substring_regex(joined, _UNBOUNDED, ignore_case=True)[0].as_py():
            return []
        rows = pc.indices_nonzero(pc.match_substring_regex(cells, _ANYWHERE, ignore_case=True))
        found = zip(rows.to_pylist(), cells.take(rows).to_pylist(), strict=True)
        return [at for at, text in found if label_of(text)]
    texts = texts if isinstance(texts, Sequence) else texts.to_pylist()
    if not re.search(_ANYWHERE, "\n".join(texts).casefold(), re.ASCII | re.MULTILINE):
        return []
    return [at for at, text in enumerate(texts) if label_of(text)]


def labelled_rows(column: Labels) -> dict[int, str]:
    """The rows of a text column that have a label, with their text."""
    if not (codes := find_labels(column.levels)):
        return {}
    rows = np.flatnonzero(np.isin(column.codes, codes))
    return dict(zip(rows.tolist(), texts_at(column.levels, column.codes[rows]), strict=True))
