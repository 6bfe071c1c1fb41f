"""How much each feature adds to the predictions: in the training rows, and in each new row.

Features that are all functions of one number, such as `x` and `x^2`, count as one.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gradfit.analysis.meanings import Meanings
from gradfit.backends.arrays import Floats, dense, on_host
from gradfit.design.design import Design
from gradfit.errors import DataError
from gradfit.inputs.records import Records
from gradfit.messages import Message
from gradfit.moments.moments import FullMoments, Moments
from gradfit.results.prediction import open_rows
from gradfit.results.result import Result
from gradfit.results.unused import encoded
from gradfit.table import Table
from gradfit.tables import Reading


def importances(design: Design, moments: Moments, coef: Floats) -> Floats:
    """The standard deviation of each of `design.groups` in the training rows.

    `coef` is that of the encoded columns. It is NaN for a curve if `moments` are diagonal.
    """
    variances = coef**2 * moments.squares[1:] / moments.weight
    if design.plain and (not design.columns or len(design.groups) == len(coef)):
        return np.sqrt(variances)
    found = []
    for features in design.groups.values():
        if len(terms := _terms_of(design, features)) == 1:
            found.append(variances[terms[0]])
        elif features[0] in design.codings:  # At most one of its terms is not zero in any row.
            means = coef[terms] * (moments.shift + moments.offset)[terms + 1]
            found.append(variances[terms].sum() + means @ means - means.sum() ** 2)
        elif isinstance(moments, FullMoments):
            cross = moments.cross[np.ix_(terms + 1, terms + 1)]
            found.append(coef[terms] @ cross @ coef[terms] / moments.weight)
        else:
            found.append(np.nan)
    return np.sqrt(np.maximum(found, 0))


def _terms_of(design: Design, features: Sequence[str]) -> NDArray[np.intp]:
    spans = [design.spans[feature] for feature in features]
    return np.concatenate([np.arange(span.start, span.stop) for span in spans])


def drivers(result: Result, most: int | None = None) -> Table:
    """A row for each feature, or for the `most` important, with the most important first."""
    if result.importance is None:
        raise DataError(
            "This model was saved without the spread of its features. Fit it again to rank them."
        )
    groups, sizes, meanings = list(result.design.groups), result.importance, Meanings(result)
    names = [*groups, *part_names(result.design)[len(groups) + 1 :]]
    if result.fixed_effects:
        sizes = np.r_[sizes, result.fixed_effects.deviations]
    order = np.argsort(-sizes, kind="stable")[:most].tolist()
    sentences = [
        meanings.of(groups[at]) if at < len(groups) else _of_effects(result, at - len(groups))
        for at in order
    ]
    features = [names[at] for at in order]
    return Table({"feature": features, "importance": sizes[order], "meaning": sentences})


def _of_effects(result: Result, factor: int) -> Message:
    assert result.design.absorbed
    return Message(
        "Each of the {n} levels of {name} has an absorbed effect of its own.",
        n=result.design.absorbed.sizes[factor],
        name=result.design.absorbed.names[factor],
    )


def part_names(design: Design) -> list[str]:
    """The columns of `explain`."""
    names = ["base", *("`base`" if name == "base" else name for name in design.groups)]
    absorbed = design.absorbed.names if design.absorbed else []
    return [*names, *(f"| {name}" if name in names else name for name in absorbed)]


def parts(result: Result, records: Records) -> Mapping[str, Floats]:
    """By `part_names`, what adds up to each row's prediction, or to its logarithm."""
    from scipy.sparse import csr_array

    design, predictor = result.design, result.predictor
    group_of = {name: at for at, each in enumerate(design.groups.values()) for name in each}
    sizes = [span.stop - span.start for span in design.spans.values()]
    groups = np.repeat([group_of[name] for name in design.features], sizes)
    shape = len(groups), len(design.groups)
    by_group = csr_array((predictor.coef, groups, np.arange(len(groups) + 1)), shape)
    X = on_host(encoded(result, records).X)
    with np.errstate(all="ignore"):
        found = dense(X @ by_group) - predictor.mean @ by_group
    found[np.isinf(found)] = np.nan
    if records.unread is not None:
        found[records.unread] = np.nan
    base = predictor.level + float((predictor.mean - predictor.origin) @ predictor.coef)
    columns = np.full(len(records), base), *found.T, *result.absorbed_parts(records.roles).values()
    return dict(zip(part_names(design), columns, strict=True))


def _listed_parts(result: Result, records: Records) -> list[Mapping[str, Floats]]:
    return [parts(result, records)]


def explain(result: Result, new: object, reading: Reading) -> Table:
    """A row for each new row. A feature that cannot be worked out in it is NaN."""
    records = open_rows(result, new, None, reading).records
    found = records.reduce(partial(_listed_parts, result)) or []
    names = part_names(result.design)
    return Table({name: np.concatenate([[], *(each[name] for each in found)]) for name in names})
