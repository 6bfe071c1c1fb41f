"""The model as an equation."""

import math
import re

import numpy as np

from gradfit.messages import Message
from gradfit.results.result import Result
from gradfit.views.labels import NumberStyle, absorbed_sizes
from gradfit.wording import number, printable

_BRACKETED = re.compile(r"\((?:[^()]|\([^()]*\))*\)|`[^`]*`")
_LOOSER_THAN_A_PRODUCT = re.compile(r"[-+<>=]|\b(?:and|or|not|in)\b")


def equation(
    result: Result, most_terms: int | None = None, digits: int = 6, style: NumberStyle = number
) -> str:
    """Such as `price = 1000 + 20·area`. Terms that a penalty set to zero are left out."""
    return " ".join(equation_pieces(result, most_terms, digits, style))


def equation_pieces(
    result: Result, most_terms: int | None = None, digits: int = 6, style: NumberStyle = number
) -> list[str]:
    """The equation, cut where a line may break: before each sign."""
    shown = np.flatnonzero(result.coef) if result.l1 or result.positive else range(len(result.coef))
    digits = _digits_needed(result, digits)
    pieces = [style(result.intercept, digits)] if result.design.intercept else []
    for index in shown[:most_terms]:
        value = float(result.coef[index])
        term = f"{style(abs(value), digits)}·{_factor(result, result.terms[index])}"
        sign = ("- " if value < 0 else "+ ") if pieces else "-" * (value < 0)
        pieces.append(sign + term)
    if most_terms is not None and len(shown) > most_terms:
        pieces.append(Message("+ … ({n} more)", n=len(shown) - most_terms))
    for factor in absorbed_sizes(result):
        pieces.append("+ " * bool(pieces) + Message("effect[{factor}]", factor=factor))
    first, *rest = pieces or ["0"]
    return [f"{printable(result.target)} = {first}", *rest]


def _factor(result: Result, term: str) -> str:
    """A sum or a comparison needs brackets to be multiplied."""
    design = result.design
    is_formula = design.columns and term not in design.columns and term in design.spans
    needs_brackets = is_formula and _LOOSER_THAN_A_PRODUCT.search(_BRACKETED.sub("", term))
    return printable(f"({term})" if needs_brackets else term)


def _digits_needed(result: Result, digits: int) -> int:
    """Large terms that cancel, as with a cubic in years, need more digits to mean anything."""
    predictor = result.predictor
    size = abs(predictor.level) + float((predictor.high - predictor.low) @ np.abs(predictor.coef))
    if not 0 < 100 * size < abs(result.intercept):
        return digits
    return min(digits + int(math.log10(abs(result.intercept)) - math.log10(size)), 15)
