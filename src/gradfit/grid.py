"""Rows of text cells, laid out for a terminal, HTML, Markdown or LaTeX. Every cell stays text."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from html import escape
from itertools import zip_longest

from gradfit.wording import encodable, line_width, printable, width, wrapped

_WIDTH = 100
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "²": r"\textsuperscript{2}",
    }
)


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    """The last cell of a short row runs on through the remaining columns."""
    left: Collection[int] = (0,)
    """The columns that hold words. The others hold numbers, and are aligned to the right."""
    footer: Sequence[Sequence[str]] = ()
    """Further rows, under a rule of their own."""

    def text(self) -> str:
        (header, *rows), widths = self._aligned(encodable)
        indent = sum(widths[:-1]) + 2 * len(widths[:-1])
        if len(widths) > 1 and len(widths) - 1 in self.left:  # A last column of sentences wraps.
            room = line_width(_WIDTH)
            widths[-1] = min(widths[-1], max(room - indent, room // 2))
            for row in rows:
                if len(row) == len(widths):
                    row[-1] = f"\n{' ' * indent}".join(wrapped(row[-1], widths[-1]))
        rule = [encodable("─") * each for each in widths]
        body, footer = rows[: len(self.rows)], rows[len(self.rows) :]
        lines = [header, rule, *body, *[rule] * bool(footer), *footer]
        return "\n".join("  ".join(line).rstrip() for line in lines)

    def markdown(self) -> str:
        (header, *rows), widths = self._aligned(_as_markdown)
        rule = [
            ":" + "-" * (each - 1) if column in self.left else "-" * (each - 1) + ":"
            for column, each in enumerate(max(each, 3) for each in widths)
        ]
        return "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *rows))

    def latex(self) -> str:
        """A `tabular`, which needs no package."""

        def row(cells: list[str]) -> str:
            if n_missing := len(self.header) - len(cells):
                cells[-1] = rf"\multicolumn{{{n_missing + 1}}}{{l}}{{{cells[-1]}}}"
            return " & ".join(cells) + r" \\"

        header, *rows = map(row, self._aligned(_as_latex)[0])
        sides = "".join("l" if column in self.left else "r" for column in range(len(self.header)))
        parts = filter(None, [[header], rows[: len(self.rows)], rows[len(self.rows) :]])
        lines = [line for part in parts for line in (*part, r"\hline")]
        return "\n".join([rf"\begin{{tabular}}{{{sides}}}", r"\hline", *lines, r"\end{tabular}"])

    def html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            spans = [*[1] * (len(cells) - 1), 1 + len(self.header) - len(cells)]
            sides = ("left" if at in self.left or n > 1 else "right" for at, n in enumerate(spans))
            return "".join(
                f'<{tag} colspan={n} style="text-align:{side}">{escape(printable(cell))}</{tag}>'
                for n, side, cell in zip(spans, sides, cells, strict=True)
            )

        body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in (*self.rows, *self.footer))
        # The classes keep a notebook from reading a name with dollar signs as mathematics.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<thead><tr>{row('th', self.header)}</tr></thead><tbody>{body}</tbody></table>"
        )

    def _aligned(self, escaped: Callable[[str], str]) -> tuple[list[list[str]], list[int]]:
        """Every row, the header first, with its cells padded; and the width of each column."""
        lines = [
            [escaped(printable(cell)) for cell in line]
            for line in (self.header, *self.rows, *self.footer)
        ]
        own = [line if len(line) == len(self.header) else line[:-1] for line in lines]
        widths = [max(map(width, column)) for column in zip_longest(*own, fillvalue="")]

        def padded(column: int, cell: str) -> str:
            padding = " " * (widths[column] - width(cell))
            return cell + padding if column in self.left else padding + cell

        return [[padded(*each) for each in enumerate(line)] for line in lines], widths


def _as_markdown(cell: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$^]", r"\\\g<0>", cell)


def _as_latex(cell: str) -> str:
    # At the start of a row, `[` or `*` would be read as part of the `\\` before it.
    return "{}" * cell.startswith(("[", "*")) + cell.translate(_LATEX)
