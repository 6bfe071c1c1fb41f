"""A small table of text cells, drawn for a terminal or as HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from gradfit.wording import printable, width


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: tuple[int, ...] = (0,)
    """The columns that hold words. The others hold numbers, and are aligned to the right."""

    def text(self) -> str:
        lines = [[printable(cell) for cell in line] for line in (self.header, *self.rows)]
        widths = [max(map(width, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["─" * each for each in widths])

        def padded(column: int, cell: str) -> str:
            padding = " " * (widths[column] - width(cell))
            return cell + padding if column in self.left else padding + cell

        return "\n".join(
            "  ".join(padded(*each) for each in enumerate(line)).rstrip() for line in lines
        )

    def html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            sides = ("left" if column in self.left else "right" for column in range(len(cells)))
            return "".join(
                f'<{tag} style="text-align:{side}">{escape(printable(cell))}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )

        body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in self.rows)
        return (
            f"<table><thead><tr>{row('th', self.header)}</tr></thead><tbody>{body}</tbody></table>"
        )
