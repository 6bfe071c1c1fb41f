"""Labels that differ only in case are one level. Find them, so that a note can say so."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gradfit.effects.numbering import Codes
from gradfit.inputs.keys import Keys
from gradfit.inputs.names import ambiguous_case, is_short_code, level_key
from gradfit.messages import Message

_MOST_VARIANTS = 50


class Spellings:
    """Of one factor. A spelling is known by a key in which case counts."""

    def __init__(self) -> None:
        self.first: Keys = np.empty(0, np.int64)
        """By level, the spelling that was met first. It has spare room at its end."""
        self.others: Counter[str] = Counter()
        """Some of the other spellings, and how often each was met."""

    def add(
        self, codes: Codes, new: Codes, keys: Keys, texts: Callable[[NDArray[np.intp]], list[str]]
    ) -> None:
        """`new` has the first row of each new level, and `texts` spells any rows."""
        if len(new) and codes[new[-1]] >= len(self.first):
            self.first = np.resize(self.first, 2 * int(codes[new[-1]]) + 1)
        self.first[codes[new]] = keys[new]
        rows = np.flatnonzero(self.first.take(codes) != keys)
        if len(rows) and len(self.others) < _MOST_VARIANTS:
            _, at, counts = np.unique(keys[rows], return_index=True, return_counts=True)
            found = texts(rows[at[:_MOST_VARIANTS]])
            self.others.update(dict(zip(found, counts.tolist(), strict=False)))

    def notes(self, name: str, levels: Callable[[], Sequence[str]], ask: bool) -> Iterator[Message]:
        """With `ask`, short codes that recur in two cases are an error, as in a category."""
        if not self.others:
            return
        variants: dict[str, list[str]] = {}
        for text in sorted(self.others):
            variants.setdefault(level_key(text), []).append(text)
        merged = []
        for level in levels():
            others = [each for each in variants.get(level_key(level), ()) if each != level]
            if ask and is_short_code(level) and any(self.others[each] > 1 for each in others):
                raise ambiguous_case(name, sorted([level, *others]))
            if others:
                merged.append(Message("{name:q} (also {others:q})", name=level, others=others))
        yield Message(
            "In {name:q}, spellings that differ only in case are one level: {merged}. Set "
            "match_case (--match-case) to keep them apart.",
            name=name,
            merged=merged,
        )
