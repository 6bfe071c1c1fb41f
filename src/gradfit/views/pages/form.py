"""The report's form, with as much of the model as its script needs to predict."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.design.coding import UNSEEN
from gradfit.design.levels import value_of
from gradfit.inputs.expressions import Term
from gradfit.inputs.names import matching_key
from gradfit.messages import LANGUAGES, Message, current_language
from gradfit.results.fitted_values import centred_optimum, redundancy_vectors
from gradfit.results.result import Result
from gradfit.views.labels import quantile_of, shortened, with_unit
from gradfit.views.pages.form_fields import LONGEST_LABEL, MOST_LEVELS, Field, field_of
from gradfit.views.points import plain_target

# Together these keep the form under about a megabyte.
_MOST_FIELDS = 200
_MOST_TERMS = 4 * MOST_LEVELS
_MOST_TERMS_WITH_INTERVALS = 250
_CONFIDENCE = (0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class Form:
    outcome: str
    """The name of what is predicted."""
    fields: list[Field]
    model: dict[str, Any]
    confidence: list[tuple[float, float]]
    """Each level on offer, and its critical value. Empty if the form gives no interval."""
    kinds: dict[str, Message]
    """The kinds of interval on offer."""
    remarks: list[Message]


def form_of(result: Result) -> Form | None:
    """None if the model has more inputs than anyone would type, or absorbed levels."""
    design, predictor = result.design, result.predictor
    if design.absorbed or len(design.inputs) > _MOST_FIELDS or len(design.features) > _MOST_TERMS:
        return None
    encoder = _Encoder(result, {name: field_of(result, name) for name in design.inputs})
    model = encoder.data()
    if len(terms := encoder.terms) > _MOST_TERMS:
        return None
    absent = np.ones(len(predictor.coef), dtype=bool)
    absent[terms] = False

    def on_offer(values: Floats) -> Floats:
        """The rows for the constant and `terms`. An absent term is 0, so it joins the constant."""
        constant = values[0] - predictor.origin[absent] @ values[1:][absent]
        return np.concatenate([[constant], values[1:][terms]])

    theta = np.r_[predictor.level, predictor.coef]
    model |= {
        "fields": [each.reading for each in encoder.fields.values()],
        "level": float(on_offer(theta)[0]),
        "coef": _packed(predictor.coef[terms]),
        "origin": _packed(predictor.origin[terms]),
        "logTarget": design.log_target,
        "words": _words(),
        "betweenSentences": LANGUAGES[current_language()].between_sentences,
    }
    confidence, remarks = [], []
    if (quantile := quantile_of(result)) is not None:
        remarks.append(Message("The prediction is the {quantile:g} quantile.", quantile=quantile))
    elif design.log_target:
        remarks.append(Message("The model is of a logarithm, so the prediction is a median."))
    if (inference := result.inference) is None:
        remarks.append(Message("This model has no standard errors, so it gives no interval."))
    elif len(result.terms) > _MOST_TERMS_WITH_INTERVALS:
        remarks.append(
            Message(
                "The interval is left out, since the covariance of {n} terms would make this file "
                "too large. Use gradfit predict --interval, or Model.interval.",
                n=len(result.terms),
            )
        )
    else:
        model |= {"root": _packed(on_offer(inference.root)), "sigma": inference.sigma}
        # An unfinished descent's interval lies about the optimum, and not about its prediction.
        if not result.finished:
            model["toOptimum"] = _packed(on_offer(centred_optimum(result) - theta))
            remarks.append(Message("The descent is unfinished. The interval is the optimum's."))
        if (vectors := redundancy_vectors(result)) is not None:
            model["redundancies"] = _packed(on_offer(vectors))
        if inference.mean_weight is not None and design.weights in design.inputs:
            position = list(design.inputs).index(design.weights or "")
            model["weight"] = {"field": position, "mean": inference.mean_weight}
        elif inference.mean_weight is not None and result.has_prediction_intervals:
            remarks.append(Message("The interval is for a row of average weight."))
        confidence = [(level, inference.critical(level)) for level in _CONFIDENCE]
    outcome = with_unit(result, plain_target(result), LONGEST_LABEL)
    kinds = {"mean": Message("interval for the fitted value")}
    if result.has_prediction_intervals:
        kinds = {
            "prediction": Message("interval for a new row"),
            "mean": Message("interval for the mean"),
        }
    return Form(outcome, list(encoder.fields.values()), model, confidence, kinds, remarks)


def _words() -> dict[str, Message]:
    """The script fills in what is in braces."""
    return {
        "empty": Message("Enter {name}."),
        "unreadable": Message("{name}: “{text}” cannot be read. Write a number such as {example}."),
        "undefined": Message("{name} is undefined for these values."),
        "unseen": Message("{name} has a level not seen in training."),
        "outside": Message("{name} is outside the training range."),
        "far": Message("{name} is far outside the training range."),
        "breaks": Message(
            "These values break a relation that held in every training row, so the data do not "
            "settle the prediction."
        ),
        "withheld": Message("The equation gives {value}, but the data say nothing of such a row."),
    }


@dataclass
class _Encoder:
    """What form.js needs to turn the fields into a row of `X`, as `encode` does."""

    result: Result
    fields: Mapping[str, Field]
    terms: list[int] = field(default_factory=list)
    """The model's terms that the script's row has: all but those of levels not on offer."""

    def data(self) -> dict[str, Any]:
        design = self.result.design
        values = {name: self._values(name) for name in design.levels}
        categories = [
            {
                "name": shortened(name, LONGEST_LABEL),
                "formula": self._over_fields(design.sources[name]),
                "values": list(values[name].values()),
            }
            for name in design.levels
        ]
        features = [
            self._coded(name, values) if name in design.codings else self._powers(name)
            for name in design.features
        ]
        numbers = [self._number(at) for at in range(len(design.numeric))]
        return {"numbers": numbers, "categories": categories, "features": features}

    def _number(self, position: int) -> dict[str, Any]:
        design, predictor = self.result.design, self.result.predictor
        formula, start = design.formulas[position], design.numeric_starts[position]
        powers = design.powers
        number = {
            "name": shortened(design.numeric[position], LONGEST_LABEL),
            "formula": self._over_fields(formula),
            "centre": float(powers.centre[position]) if powers else 0.0,
            "unit": float(powers.unit[position]) if powers else 1.0,
        }
        if start >= 0 and not isinstance(formula, str):  # A column's range is its field's.
            number |= {"low": float(predictor.low[start]), "high": float(predictor.high[start])}
        return number

    def _values(self, category: str) -> dict[int, float]:
        """For each level on offer, by position, the value of the category's formula."""
        design = self.result.design
        source, index = design.sources[category], design.indexes[category]
        if isinstance(source, str) and (offered := self.fields[source].levels):
            return {index.position(level or ""): at for at, level in enumerate(offered)}
        return {at: value_of(level) for at, level in enumerate(design.levels[category]) if level}

    def _powers(self, feature: str) -> dict[str, Any]:
        design, start = self.result.design, len(self.terms)
        self.terms += range(design.spans[feature].start, design.spans[feature].stop)
        return {"number": design.numeric.index(feature), "start": start, "degree": design.degree}

    def _coded(self, feature: str, values: Mapping[str, Mapping[int, float]]) -> dict[str, Any]:
        """`cells` has each known combination of the levels on offer, and its term or −1."""
        design = self.result.design
        coding, cells = design.codings[feature], {}
        places = [
            {level: at for at, level in enumerate(values[name])} for name in coding.categories
        ]
        known = np.flatnonzero(coding.offsets != UNSEEN)
        for offset, levels in zip(
            coding.offsets[known].tolist(), coding.levels_at(known).tolist(), strict=True
        ):
            found = [place.get(level) for place, level in zip(places, levels, strict=True)]
            if None not in found:
                cells[",".join(map(str, found))] = len(self.terms) if offset >= 0 else -1
                self.terms += [design.starts[feature] + offset] * (offset >= 0)
        return {
            "name": shortened(feature, LONGEST_LABEL),
            "categories": [list(design.levels).index(name) for name in coding.categories],
            "numbers": [design.numeric.index(name) for name in coding.numbers],
            "cells": cells,
        }

    def _over_fields(self, term: Term) -> Term:
        """The term with `("field", position)` for each column, and positions for quoted levels."""
        match term:
            case str():
                return ("field", list(self.fields).index(term))
            case ("level", column, match_case, *levels):
                wanted = {matching_key(level, bool(match_case)) for level in levels}
                found = [
                    at
                    for at, level in enumerate(self.fields[column].levels)
                    if level is not None and matching_key(level, bool(match_case)) in wanted
                ]
                return ("in", self._over_fields(column), *found)
            case (name, *operands):
                return (name, *map(self._over_fields, operands))
        return term


def _packed(values: Floats) -> str:
    """Base64 keeps every bit, in half the space of decimals."""
    return base64.b64encode(values.astype("<f8").tobytes()).decode()
