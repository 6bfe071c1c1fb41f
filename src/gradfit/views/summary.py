"""The summary: the equation, how good it is, the coefficients, the descent, and the notes."""

import math
import textwrap
from dataclasses import dataclass
from html import escape

import numpy as np

from gradfit.grid import Grid
from gradfit.options import STOCHASTIC
from gradfit.results.result import Result
from gradfit.views.equation import equation
from gradfit.wording import counted, number, printable

_MOST_ROWS = 60
_MOST_TERMS = 12
_WIDTH = 88
_OUTCOMES = {
    "converged": "Converged in",
    "min_step": "Stopped by min_step after",
    "target_cost": "Stopped by target_cost after",
    "max_iter": "Stopped at the limit of",
}


@dataclass(frozen=True, repr=False)
class Summary:
    """`str` gives it as text, and a notebook shows it as HTML."""

    result: Result

    def quality(self) -> list[tuple[str, str]]:
        """The figures that say how well the model fits, as names and values."""
        result = self.result
        figures = {
            "R²" if result.design.intercept else "uncentred R²": _share(result.r2),
            "adjusted R²": _share(result.adj_r2),
            "residual s.d.": _cell(result.residual_sd, 4),
            "held-out RMSE": _cell(result.cv_rmse, 4),
            "rows": f"{result.n_rows:,}",
        }
        return [(name, value) for name, value in figures.items() if value]

    def details(self) -> list[tuple[str, str]]:
        """The figures that compare one model with another."""
        result = self.result
        f_value = _cell(result.f_value, 4)
        figures = {
            "F": f_value and f"{f_value} (p {_p_value(result.f_p_value)})",
            "AIC": _cell(result.aic, 5),
            "BIC": _cell(result.bic, 5),
            "l1": _cell(result.l1 or None, 4),
            "l2": _cell(result.l2 or None, 4),
        }
        return [(name, value) for name, value in figures.items() if value]

    def descent(self) -> str:
        result = self.result
        steps = counted(result.n_iter, "epoch" if result.method in STOCHASTIC else "step")
        settings = [f"method {result.method}"]
        if result.learning_rate is not None:
            settings.append(f"rate {result.learning_rate:.3g}")
        if result.momentum is not None:
            settings.append(f"momentum {result.momentum:.3g}")
        settings.append(seconds(result.seconds))
        where = "the optimum" if result.exact is None else "the exact solution"
        return (
            f"{_OUTCOMES[result.outcome]} {steps} ({', '.join(settings)}). "
            f"Gap to {where}: {result.gap:.2g}."
        )

    def coefficients(self, most_rows: int = _MOST_ROWS) -> Grid:
        result, first = self.result, int(not self.result.design.intercept)
        shown = slice(first, most_rows)
        columns = {
            "term": ["(intercept)", *result.terms[: most_rows - 1]][shown],
            "coefficient": [_cell(value) for value in result.theta[shown]],
        }
        if result.exact is not None and result.gap > 1e-7:
            columns["exact"] = [_cell(value) for value in result.exact[shown]]
        errors, t_values, p_values = result.theta_stderr, result.t_values, result.p_values
        bounds = result.conf_int()
        if not (errors is None or t_values is None or p_values is None or bounds is None):
            robust = result.inference and result.inference.covariance == "robust"
            columns["HC1 error" if robust else "std. error"] = [_cell(v, 4) for v in errors[shown]]
            columns["t"] = [_cell(value, 3) for value in t_values[shown]]
            columns["p"] = [_p_value(value) for value in p_values[shown]]
            columns["95% from"] = [_cell(value, 4) for value in bounds[shown, 0]]
            columns["to"] = [_cell(value, 4) for value in bounds[shown, 1]]
        rows: list[tuple[str, ...]] = list(zip(*columns.values(), strict=True))
        if (hidden := len(result.theta) - most_rows) > 0:
            rows.append((f"… {hidden:,} more", *[""] * (len(columns) - 1)))
        return Grid(list(columns), rows)

    def __str__(self) -> str:
        notes = [_wrapped(note, "- ", "  ") for note in self.result.notes]
        parts = [
            _wrapped_equation(equation(self.result, _MOST_TERMS)),
            _in_a_line(self.quality()),
            self.coefficients().text(),
            "\n".join(filter(None, [_in_a_line(self.details()), _wrapped(self.descent())])),
            "\n".join(["Notes", *notes]) if notes else "",
        ]
        return "\n\n".join(filter(None, parts))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.result.notes)
        # The classes keep a notebook from reading a name with dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{escape(equation(self.result, _MOST_TERMS))}</b></p>"
            f"<p>{escape(_in_a_line(self.quality(), ' · '))}</p>{self.coefficients().html()}"
            f"<p>{escape(_in_a_line(self.details(), ' · '))}<br>{escape(self.descent())}</p>"
            f"<ul>{notes}</ul></div>"
        )


def seconds(value: float) -> str:
    return f"{number(value * 1000, 2)} ms" if value < 1 else f"{number(value, 3)} s"


def _cell(value: float | np.floating | None, digits: int = 6) -> str:
    return "" if value is None or math.isnan(value) else number(float(value), digits)


def _share(value: float | None) -> str:
    """An R² near 1 gets the digits that tell it from 1."""
    return _cell(value, 8 if value is not None and value > 0.9999 else 4)


def _p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else _cell(value, 2)


def _in_a_line(figures: list[tuple[str, str]], separator: str = "   ") -> str:
    return separator.join(f"{name} {value}" for name, value in figures)


def _wrapped(text: str, first: str = "", later: str = "") -> str:
    return textwrap.fill(
        printable(text), _WIDTH, initial_indent=first, subsequent_indent=later,
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip


def _wrapped_equation(text: str) -> str:
    """Broken only before a sign."""
    lines = [""]
    for piece in text.replace(" + ", "\n+ ").replace(" - ", "\n- ").split("\n"):
        if lines[-1] and len(lines[-1]) + len(piece) >= _WIDTH:
            lines.append("   ")
        lines[-1] += f" {piece}" if lines[-1] else piece
    return "\n".join(lines)
