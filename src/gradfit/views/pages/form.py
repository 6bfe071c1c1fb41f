"""The report's form: its fields, and as much of the model as its script needs to predict."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.inputs.expressions import Term
from gradfit.results.result import Result
from gradfit.views.labels import amount, shortened
from gradfit.views.points import plain_target, plain_values

# Together these keep the form under about a megabyte.
_MOST_FIELDS = 200
_MOST_LEVELS = 3000
_MOST_TERMS_WITH_INTERVALS = 250
_LONGEST_LABEL = 60
_CONFIDENCE = (0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class Field:
    label: str
    kind: str
    """The `type` of an input element, or `select`."""
    value: str = ""
    hint: str = ""
    options: tuple[tuple[int, str], ...] = ()
    """Each level's column in the script's model, which is −1 for the baseline, and its name."""


@dataclass(frozen=True)
class Form:
    outcome: str
    """The name of what is predicted."""
    fields: list[Field]
    model: dict[str, Any]
    confidence: list[tuple[float, float]]
    """Each level on offer, and its critical value. Empty if the form gives no interval."""
    remarks: list[str]


def form_of(result: Result) -> Form | None:
    """None if the model has more inputs than anyone would type."""
    design, predictor = result.design, result.predictor
    if max(len(design.inputs), len(design.features)) > _MOST_FIELDS:
        return None
    # The script's model has the numeric columns, and then those of the levels on offer.
    columns = (design.numeric_starts[:, None] + np.arange(design.degree)).ravel().tolist()
    fields = [
        _category(result, name, columns) if name in design.levels else _number(result, name)
        for name in design.inputs
    ]
    absent = np.ones(len(predictor.coef), dtype=bool)
    absent[columns] = False
    model = {
        "features": [_feature(result, position) for position in range(len(design.numeric))],
        "degree": design.degree,
        "level": predictor.level - float(predictor.origin[absent] @ predictor.coef[absent]),
        "coef": _packed(predictor.coef[columns]),
        "origin": _packed(predictor.origin[columns]),
        "logTarget": design.log_target,
    }
    confidence, remarks = [], []
    if design.log_target:
        remarks.append("The model is of a logarithm, so the prediction is a median.")
    if (inference := result.inference) is None:
        remarks.append("This model has no standard errors, so it gives no interval.")
    elif len(result.terms) > _MOST_TERMS_WITH_INTERVALS:
        remarks.append(
            f"The interval is left out, since the covariance of {len(result.terms):,} terms would "
            "make this file too large. Use gradfit predict --interval, or Model.interval."
        )
    else:
        rows = [0, *(column + 1 for column in columns)]
        model |= {"root": _packed(inference.root[rows]), "sigma": inference.sigma}
        confidence = [(level, inference.critical(level)) for level in _CONFIDENCE]
    return Form(shortened(plain_target(result), _LONGEST_LABEL), fields, model, confidence, remarks)


def _category(result: Result, name: str, columns: list[int]) -> Field:
    """A choice of the commonest levels, whose columns it appends to `columns`."""
    design = result.design
    levels, n_indicated = design.levels[name], len(design.indicated(name))
    start, has_baseline = design.starts[name], len(levels) - n_indicated
    shares = result.predictor.mean[start : start + n_indicated]
    shares = np.r_[[1 - shares.sum()] * has_baseline, shares]
    most = len(levels) if len(design.terms) < _MOST_LEVELS else _MOST_LEVELS // len(design.levels)
    commonest = np.argsort(-shares, kind="stable")[:most].tolist()
    places = {}
    for level in sorted(commonest):
        places[level] = len(columns) if level >= has_baseline else -1
        columns += [start + level - has_baseline] * (level >= has_baseline)
    options = tuple(
        (place, shortened(levels[level], _LONGEST_LABEL) or "(empty)")
        for level, place in places.items()
    )
    hint = f"the {most:,} commonest of {len(levels):,} levels" if most < len(levels) else ""
    return Field(
        shortened(name, _LONGEST_LABEL), "select", str(places[commonest[0]]), hint, options
    )


def _number(result: Result, name: str) -> Field:
    """It starts at the mean. That is known only of a column that is a feature in its own right."""
    design, predictor = result.design, result.predictor
    label, dated = shortened(name, _LONGEST_LABEL), design.inputs[name].kind == "date"
    if name not in design.formulas:
        return Field(label, "date" if dated else "number")
    position = design.formulas.index(name)
    column = design.numeric_starts[position]
    encoded = np.array([each[column] for each in (predictor.low, predictor.mean, predictor.high)])
    low, mean, high = values = plain_values(result, position, encoded)
    if dated:
        whole_days = low.is_integer() and high.is_integer()
        moments = np.round(values * 86_400).astype("datetime64[s]")
        first, middle, last = np.datetime_as_string(moments, "D" if whole_days else "s").tolist()
        hint = f"{first} to {last}".replace("T", " ")
        return Field(label, "date" if whole_days else "datetime-local", middle, hint)
    decimals = 1 - int(np.floor(np.log10(high - low))) if high > low else 15
    if low.is_integer() and high.is_integer() and high - low > 1:  # Probably a count.
        decimals = min(decimals, 0)
    start = min(max(round(float(mean), decimals), low), high)
    digits = 12 if high - low < 1e-3 * abs(high) else 6
    hint = f"{amount(low, digits)} to {amount(high, digits)}"
    return Field(label, "number", f"{start:.15g}", hint)


def _feature(result: Result, position: int) -> dict[str, Any]:
    """How to work out a numeric feature, and the range of its first column in training."""
    design, powers = result.design, result.design.powers
    column = design.numeric_starts[position]
    return {
        "name": shortened(design.numeric[position], _LONGEST_LABEL),
        "formula": _over_fields(design.formulas[position], list(design.inputs)),
        "centre": float(powers.centre[position]) if powers else 0.0,
        "unit": float(powers.unit[position]) if powers else 1.0,
        "low": float(result.predictor.low[column]),
        "high": float(result.predictor.high[column]),
    }


def _over_fields(term: Term, names: list[str]) -> Term:
    """The term with each column's name replaced by `("field", position)`."""
    if isinstance(term, tuple):
        return (term[0], *(_over_fields(operand, names) for operand in term[1:]))
    return ("field", names.index(term)) if isinstance(term, str) else term


def _packed(values: Floats) -> str:
    """Base64 keeps every bit, in half the space of decimals."""
    return base64.b64encode(values.astype("<f8").tobytes()).decode()
