"""A result in brief: its equation, and its figures as plain data."""

import math
from typing import Any

import numpy as np

from gradfit.results.result import Result
from gradfit.wording import number, printable

_FIGURES = (
    "target", "terms", "intercept", "coef", "stderr", "intercept_stderr", "t_values", "p_values",
    "exact", "n_rows", "r2", "adj_r2", "residual_sd", "f_value", "f_p_value", "aic", "bic", "cost",
    "cv_rmse", "loss", "l1", "l2", "method", "learning_rate", "momentum", "outcome", "n_iter",
    "seconds", "gap", "notes",
)  # fmt: skip


def equation(result: Result, most_terms: int | None = None, digits: int = 6) -> str:
    """Such as `price = 1000 + 20·area`. Terms that a penalty set to zero are left out."""
    shown = np.flatnonzero(result.coef) if result.l1 or result.positive else range(len(result.coef))
    digits = _digits_needed(result, digits)
    pieces = [number(result.intercept, digits)] if result.design.intercept else []
    for index in shown[:most_terms]:
        value = float(result.coef[index])
        term = f"{number(abs(value), digits)}·{_factor(result, result.terms[index])}"
        sign = ("- " if value < 0 else "+ ") if pieces else "-" * (value < 0)
        pieces.append(sign + term)
    if most_terms is not None and len(shown) > most_terms:
        pieces.append(f"+ … ({len(shown) - most_terms:,} more)")
    return f"{printable(result.target)} = {' '.join(pieces) or '0'}"


def _factor(result: Result, term: str) -> str:
    """A formula with a sum in it needs brackets to be multiplied."""
    design = result.design
    is_formula = design.columns and term not in design.columns and term in design.starts
    return printable(f"({term})" if is_formula and ("+" in term or "-" in term) else term)


def _digits_needed(result: Result, digits: int) -> int:
    """Large terms that cancel, as with a cubic in years, need more digits to mean anything."""
    predictor = result.predictor
    size = abs(predictor.level) + float((predictor.high - predictor.low) @ np.abs(predictor.coef))
    if not 0 < 100 * size < abs(result.intercept):
        return digits
    return min(digits + int(math.log10(abs(result.intercept)) - math.log10(size)), 15)


def to_dict(result: Result) -> dict[str, Any]:
    figures = {name: getattr(result, name) for name in _FIGURES}
    return {name: _strict(value) for name, value in figures.items()}


def _strict(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
