"""The `design` section of a model file."""

import math
from typing import Any

import numpy as np

from gradfit.design.absorbed import ABSORBED
from gradfit.design.design import MOST_COMBINATIONS, Design
from gradfit.design.powers import Powers
from gradfit.options import MOST_DEGREE
from gradfit.schema import (
    BOOLEAN,
    INTEGER,
    NUMBERS,
    TEXT,
    all_finite,
    list_of,
    map_of,
    require,
    section,
)
from gradfit.tables.chunks import COLUMN


def _checked(**fields: Any) -> Design:
    design = Design(**fields)
    features = set(design.features)
    require(len(design.features) == len(features) and (features or design.intercept), "features")
    require(design.interactions.keys() <= features - design.levels.keys(), "interactions")
    require(all(1 < len(x) == len(set(x)) for x in design.interactions.values()), "interactions")
    variables = {name for feature in features for name in design.variables_of(feature)}
    require(design.levels.keys() <= variables and all(design.levels.values()), "levels")
    require(design.columns or not (design.levels or design.interactions), "columns")
    kinds = (design.columns[name].kind for name in design.levels if name in design.columns)
    require(all(kind == "text" for kind in kinds), "levels")
    require(all(column.kind == "number" for column in design.other_columns.values()), "columns")
    require(not design.log_target or design.response is not None, "response")
    shape = (len(design.formulas),)
    texts = {name for name, column in design.columns.items() if column.kind == "text"}
    require(not any(each in texts for each in design.formulas), "features")
    require(design.fill is None or all_finite(shape, design.fill), "fill")
    require(all_finite((3,), *design.ranges.values()), "ranges")
    if powers := design.powers:
        require(1 <= powers.degree <= MOST_DEGREE, "degree")
        require(all_finite(shape, powers.centre, powers.unit) and powers.unit.all(), "powers")
        # Each power of these must be a float, or `expand` overflows.
        sizes = np.log10(np.abs([powers.unit, np.maximum(np.abs(powers.centre), powers.unit)]))
        require((np.abs([*sizes, sizes[1] - sizes[0]]) * powers.degree < 300).all(), "powers")
    require(design.n_combinations <= MOST_COMBINATIONS, "interactions")
    for feature, unseen in design.unseen_combinations.items():
        n_levels = (len(design.levels.get(name, [""])) for name in design.variables_of(feature))
        n_combinations = math.prod(n_levels)
        is_valid = feature in design.interactions and all(0 <= x < n_combinations for x in unseen)
        require(is_valid, "unseen_combinations")
    require(all(coding.n_terms for coding in design.codings.values()), "levels")
    return design


DESIGN = section(
    _checked,
    target=TEXT,
    features=list_of(TEXT),
    intercept=BOOLEAN,
    columns=map_of(COLUMN),
    layout=list_of(TEXT),
    named=BOOLEAN,
    response=TEXT,
    log_target=BOOLEAN,
    weights=TEXT,
    other_columns=map_of(COLUMN),
    interactions=map_of(list_of(TEXT)),
    levels=map_of(list_of(TEXT)),
    unseen_combinations=map_of(list_of(INTEGER)),
    match_case=BOOLEAN,
    powers=section(Powers, degree=INTEGER, centre=NUMBERS, unit=NUMBERS),
    fill=NUMBERS,
    ranges=map_of(NUMBERS),
    absorbed=ABSORBED,
)


def from_format_1(design: dict[str, Any]) -> dict[str, Any]:
    """The section of a file of format 1, as format 2 has it.

    Such a model filled gaps in training only, and predicts NaN for them.
    """
    columns = {name: {**each, "is_format_1": True} for name, each in design["columns"].items()}
    return {**design, "columns": columns, "fill": None}
