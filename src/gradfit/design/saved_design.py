"""The `design` section of a model file."""

from typing import Any

from gradfit.design.design import Design
from gradfit.design.powers import Powers
from gradfit.inputs.expressions import columns_of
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
    text = {name for name, column in design.columns.items() if column.kind == "text"}
    require(0 < len(design.features) == len(set(design.features)), "features")
    require(text == design.levels.keys() <= set(design.features), "levels")
    require(all(design.levels.values()), "levels")
    require(not design.log_target or design.response is not None, "response")
    shape = (len(design.numeric),)
    require(design.fill is None or all_finite(shape, design.fill), "fill")
    if powers := design.powers:
        require(1 <= powers.degree <= MOST_DEGREE, "degree")
        require(all_finite(shape, powers.centre, powers.unit) and powers.unit.all(), "powers")
    require(not any(text.intersection(columns_of(each)) for each in design.formulas), "features")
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
    levels=map_of(list_of(TEXT)),
    powers=section(Powers, degree=INTEGER, centre=NUMBERS, unit=NUMBERS),
    fill=NUMBERS,
)


def from_format_1(design: dict[str, Any]) -> dict[str, Any]:
    """The section of a file of format 1, as format 2 has it."""
    return design
