"""Variance inflation by feature: Fox and Monette's generalised VIF, as a factor for each term.

Features made from the same column, such as `x`, `x^2` and `x:district`, overlap by their nature.
So each is judged only against the features with which it shares no column.
"""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.design.design import Design
from gradfit.inference.coordinates import triangular_factor
from gradfit.inputs import expressions
from gradfit.messages import Message
from gradfit.objectives.factor import Factor

_HIGH = 10
# A larger feature would be slow to judge. If it nearly predicts a small one, that one is named.
_MOST_TERMS = 500


def inflation_notes(design: Design, factor: Factor, identified: NDArray[np.bool_]) -> list[Message]:
    if not design.intercept:  # Columns that were never centred overlap by their means.
        return []
    if not (high := inflated_features(design, factor, identified)):
        return []
    note = Message(
        "High variance inflation (VIF): {features}. Other features nearly predict these, so their "
        "separate coefficients are uncertain.",
        features=[
            Message("{name:q} ({factor})", name=name, factor=float(f"{high[name]:.3g}"))
            for name in sorted(high, key=high.__getitem__, reverse=True)
        ],
    )
    return [note]


def inflated_features(
    design: Design, factor: Factor, identified: NDArray[np.bool_]
) -> dict[str, float]:
    """GVIF^(1/terms) of each feature for which that is high. It never exceeds its terms' VIFs."""
    suspect = ((factor.inflation > _HIGH) & identified)[1:]
    if not suspect.any():
        return {}
    columns, users = _columns_by_feature(design), defaultdict[str, list[str]](list)
    for feature, names in columns.items():
        for name in names:
            users[name].append(feature)
    varies = factor.inflation > 0
    rows = {
        feature: span.start + 1 + np.flatnonzero(varies[1:][span])
        for feature, span in design.spans.items()
    }
    found = {}
    for feature, own in rows.items():
        if not suspect[own - 1].any() or not identified[own].all():
            continue
        relatives = {each for name in columns[feature] for each in users[name]} - {feature}
        together = np.concatenate([*(rows[each] for each in sorted(relatives)), own])
        if len(together) <= min(_MOST_TERMS, factor.rank):
            # The last diagonal entries give the inverse's block in a model without the relatives.
            inverse = _log_diagonal(factor.whitener[together].T)[-len(own) :]
            found[feature] = float(
                np.exp(2 * (inverse + _log_diagonal(factor.root[:, own])).mean())
            )
    return {feature: value for feature, value in found.items() if value > _HIGH}


def _log_diagonal(matrix: Floats) -> Floats:
    """Of the matrix's triangular factor."""
    with np.errstate(divide="ignore"):
        logs: Floats = np.log(np.abs(triangular_factor(matrix).diagonal()))
    return logs


def _columns_by_feature(design: Design) -> dict[str, set[str]]:
    terms = dict(zip(design.numeric, design.formulas, strict=True)) | dict(design.sources)
    return {
        feature: {
            column
            for variable in design.variables_of(feature)
            for column in expressions.columns_of(terms[variable])
        }
        for feature in design.features
    }
