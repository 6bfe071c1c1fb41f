"""A count of the rows that reading passed over, which merges from chunk to chunk."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from gradfit.messages import Caution, Message

Reason = Literal["bad", "comment", "header", "summary"]
Example = Callable[[], Message]
"""Says where a row is. That may read the file from its start, so it is put off until the end."""

MOST_NAMED = 3


@dataclass(frozen=True)
class Skipped:
    """For each reason: how many rows, and the first few."""

    rows: Mapping[Reason, tuple[int, Sequence[Example]]] = field(default_factory=dict)

    @classmethod
    def of(cls, reason: Reason, examples: Sequence[Example], count: int = 0) -> "Skipped":
        """`count` is needed only if there are more rows than examples."""
        return cls({reason: (count or len(examples), examples[:MOST_NAMED])} if examples else {})

    def __add__(self, later: "Skipped") -> "Skipped":
        rows = dict(self.rows)
        for reason, (count, examples) in later.rows.items():
            before, first = rows.get(reason, (0, ()))
            rows[reason] = before + count, [*first, *examples][:MOST_NAMED]
        return Skipped(rows)

    def notes(self) -> list[Message]:
        return [_note(reason, *self.rows[reason]) for reason in sorted(self.rows)]


def _note(reason: Reason, n: int, examples: Sequence[Example]) -> Message:
    places = [example() for example in examples]
    if n > len(places):
        places.append(Message("{n} more", n=n - len(places)))
    if reason == "bad":
        return Caution("Skipped {n:# bad row|# bad rows}: {places}.", n=n, places=places)
    if reason == "summary":
        return Caution(
            "Skipped {n:# summary row whose|# summary rows whose} cells do not match the columns: "
            "{places}.",
            n=n,
            places=places,
        )
    if reason == "comment":
        return Message("Skipped {n:# comment|# comments}: {places}.", n=n, places=places)
    return Message(
        "Skipped {n:# row that repeats|# rows that repeat} the header: {places}.",
        n=n,
        places=places,
    )
