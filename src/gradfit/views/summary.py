"""The summary: warnings, the equation, how good it is, the coefficients, the descent and notes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from gradfit.analysis.coefficients import coefficients
from gradfit.cached import cached_property
from gradfit.grid import Grid
from gradfit.language import in_own_language
from gradfit.messages import Caution, Message
from gradfit.results.result import Result
from gradfit.views import descent_words
from gradfit.views.coefficient_rows import CoefficientRow, coefficient_rows
from gradfit.views.equation import equation_pieces
from gradfit.views.labels import (
    NumberStyle,
    absorbed_sizes,
    held_out_loss,
    loss_headline,
    p_value,
    r2_name,
    r2_text,
)
from gradfit.wording import encodable, line_width, number, paragraph, width

_MOST_TERMS = 12

Figures = list[tuple[Message, str]]


@dataclass(frozen=True, repr=False)
class Summary:
    """`str` gives it as text, and a notebook shows it as HTML."""

    result: Result
    most_rows: int | None = 60
    """Past this many rows of coefficients, categories are folded. None shows everything."""
    style: NumberStyle = number

    @property
    def language(self) -> str | None:
        return self.result.language

    def warnings(self) -> list[Message]:
        cautions = [note.reworded() for note in self.result.notes if isinstance(note, Caution)]
        return [*cautions, *descent_words.on_unfinished_descent(self.result)]

    def notes(self) -> list[Message]:
        return [note.reworded() for note in self.result.notes if not isinstance(note, Caution)]

    def equation(self) -> list[str]:
        most_terms = None if self.most_rows is None else _MOST_TERMS
        return equation_pieces(self.result, most_terms, style=self.style)

    def quality(self) -> Figures:
        """The figures that say how well the model fits its training rows."""
        result = self.result
        figures = {name: self._cell(value, 4) for name, value in loss_headline(result).items()} or {
            r2_name(result): r2_text(result.r2),
            Message("within R²"): r2_text(result.within_r2),
            Message("adjusted R²"): r2_text(result.adj_r2),
            Message("residual s.d."): self._cell(result.residual_sd, 4),
        }
        original = Message("held-out RMSE of {target}", target=result.design.response or "y")
        figures |= {
            Message("held-out RMSE"): self._cell(result.cv_rmse, 4),
            original: self._cell(result.cv_rmse_original, 4),
        }
        if result.cv_loss is not None:
            figures[held_out_loss(result)] = self._cell(result.cv_loss, 4)
        figures[Message("rows")] = f"{result.n_rows:,}"
        return [(name, value) for name, value in figures.items() if value]

    def details(self) -> Figures:
        """The figures that compare one model with another."""
        result = self.result
        f_value = self._cell(result.f_value, 4)
        figures = {
            Message("F"): f_value and f"{f_value} (p {p_value(result.f_p_value)})",
            Message("AIC"): self._cell(result.aic, 5),
            Message("BIC"): self._cell(result.bic, 5),
            Message("l1"): self._cell(result.l1 or None, 4),
            Message("l2"): self._cell(result.l2 or None, 4),
        }
        return [(name, value) for name, value in figures.items() if value]

    def remarks(self) -> list[Message]:
        """What a reader of the figures must know: other rows, units, and the kind of errors."""
        result, remarks = self.result, []
        if (sample := result.training_sample) and not sample.own and math.isfinite(sample.r2):
            remarks.append(
                Message(
                    "These figures are those of the training rows. On the {n:# row|# rows} "
                    "drawn, {name} is {r2}.",
                    n=sample.n_rows,
                    name=r2_name(result),
                    r2=r2_text(sample.r2),
                )
            )
        if factors := absorbed_sizes(result).items():
            sizes = [
                Message("{name} ({n:# level|# levels})", name=name, n=n) for name, n in factors
            ]
            remarks.append(Message("Absorbed: {factors:30}.", factors=sizes))
        if units := [_unit(*each) for each in result.design.units.items()]:
            remarks.append(Message("Units: {units:30}.", units=units))
        if result.inference and result.inference.covariance != "classical":
            remarks.append(Message("Standard errors: {kind}.", kind=kind_of_errors(result)))
        return remarks

    def descent(self) -> list[Message]:
        return [descent_words.ending(self.result), descent_words.agreement(self.result)]

    @cached_property
    def rows(self) -> list[CoefficientRow]:
        return coefficient_rows(self.result.design, self.most_rows, self.result.theta)

    def coefficients(self) -> Grid:
        table, skipped = coefficients(self.result), int(not self.result.design.intercept)
        columns = {"coef": (Message("coefficient"), 6)}
        if "exact" in table.columns:
            columns["exact"] = (Message("exact"), 6)
        if self.result.inference:
            columns |= {
                "stderr": (Message("std. error"), 4),
                "t": (Message("t"), 3),
                "p": (Message("p"), 2),
                "lower": (Message("95% from"), 4),
                "upper": (Message("to"), 4),
            }

        def cells(row: CoefficientRow) -> list[str]:
            if row.position is None:  # The remark of a folded row runs across the table.
                return [row.remark, *[""] * (0 if row.n_hidden else len(columns) - 1)]
            at = row.position - skipped
            return [
                p_value(table[name][at]) if name == "p" else self._cell(table[name][at], digits)
                for name, (_, digits) in columns.items()
            ]

        header = [Message("term"), *(heading for heading, _ in columns.values())]
        return Grid(header, [[row.name, *cells(row)] for row in self.rows])

    def _footnotes(self) -> list[str]:
        hint = Message("To see every term, use summary(all=True) or --all.")
        folded = any(row.n_hidden for row in self.rows)
        return [*[hint] * folded, *self.remarks(), *self.descent()]

    def _cell(self, value: float | None, digits: int) -> str:
        return "" if value is None or math.isnan(value) else self.style(float(value), digits)

    @in_own_language
    def __repr__(self) -> str:
        footnotes = [_flowed(_named(self.details()), "   "), *map(paragraph, self._footnotes())]
        parts = [
            *notes_text(Message("Warnings"), self.warnings()),
            _flowed(self.equation(), " ", "    "),
            _flowed(_named(self.quality()), "   "),
            self.coefficients().text(),
            "\n".join(filter(None, footnotes)),
            *notes_text(Message("Notes"), self.notes()),
        ]
        return encodable("\n\n".join(parts))

    @in_own_language
    def _repr_html_(self) -> str:
        warnings = "".join(f"<li><b>{escape(each)}</b></li>" for each in self.warnings())
        notes = "".join(f"<li>{escape(each)}</li>" for each in self.notes())
        footnotes = filter(None, [" · ".join(_named(self.details())), *self._footnotes()])
        # The classes keep a notebook from reading a name with dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><ul>{warnings}</ul>'
            f"<p><b>{escape(' '.join(self.equation()))}</b></p>"
            f"<p>{escape(' · '.join(_named(self.quality())))}</p>{self.coefficients().html()}"
            f"<p>{'<br>'.join(map(escape, footnotes))}</p><ul>{notes}</ul></div>"
        )


def kind_of_errors(result: Result) -> Message:
    if (inference := result.inference) is None:
        return Message("none")
    match inference.covariance:
        case "robust":
            return Message("robust (HC1)")
        case "hc3":
            return Message("robust (HC3)")
        case "sandwich":
            return Message("sandwich")
        case "hac":
            return Message("Newey-West, {n:# lag|# lags}", n=inference.lags)
        case "cluster":
            return Message("clustered ({n} clusters)", n=inference.n_clusters)
    return Message("classical")


def notes_text(heading: Message, notes: Sequence[str]) -> list[str]:
    """A paragraph that lists the notes, or no paragraph."""
    lines = [heading, *(paragraph(note, "- ") for note in notes)]
    return [encodable("\n".join(lines))] if notes else []


def _unit(column: str, unit: str) -> Message:
    if unit == "%":
        return Message("{column} as a fraction (12% is 0.12)", column=column)
    return Message("{column} in {unit}", column=column, unit=unit)


def _named(figures: Figures) -> list[str]:
    return [f"{name} {value}" for name, value in figures]


def _flowed(pieces: Sequence[str], separator: str, indent: str = "") -> str:
    """In lines that break only between pieces."""
    lines, room = list(pieces[:1]), line_width()
    for piece in pieces[1:]:
        if width(lines[-1] + separator + piece) > room:
            lines.append(indent + piece)
        else:
            lines[-1] += separator + piece
    return "\n".join(lines)
