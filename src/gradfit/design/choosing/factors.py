"""The factors that the options ask to absorb, and how their columns are read."""

from collections.abc import Collection, Sequence

from gradfit.design.absorbed import Absorbed
from gradfit.design.design import Design
from gradfit.errors import DataError
from gradfit.inputs import expressions
from gradfit.inputs.names import column_finder, match_column
from gradfit.options import Options
from gradfit.tables import InputTable

Factors = Sequence[Sequence[str]]


def absorbed_factors(options: Options, names: Collection[str]) -> Factors:
    """Each factor's columns, from `absorb` or from what follows | in the formula."""
    factors: Factors = ()
    if options.formula is not None and "|" in options.formula:
        text = expressions.split_target(options.formula)[1]
        factors = expressions.parse_formula(text, names, list(names)).absorbed
    if options.absorb:
        if factors:
            raise DataError("absorb and the formula's | each name what is absorbed. Give only one.")
        find = column_finder(names)
        parts = ([text] if find(text) else text.split(":") for text in options.absorb)
        factors = [[match_column(name.strip(), names) for name in each] for each in parts]
    return list({frozenset(each): tuple(dict.fromkeys(each)) for each in factors}.values())


def absorbed_of(table: InputTable, options: Options, factors: Factors, design: Design) -> Absorbed:
    """A column that a feature or `where` also uses is read as they need it."""
    _refuse_conflicts(options, factors, design)
    names = dict.fromkeys(table.names)
    in_where = options.where and [*expressions.columns_of(expressions.parse(options.where, names))]
    columns, known = {}, {**design.other_columns, **design.columns}
    for name in dict.fromkeys(name for factor in factors for name in factor):
        columns[name] = known.get(name) or (
            table.describe([name])[name] if name in (in_where or ()) else table.describe_keys(name)
        )
        if columns[name].kind == "empty":
            raise DataError("Column {name:q} has no values, so it cannot be absorbed.", name=name)
    declared = [name for name in columns if columns[name].levels is not None]
    return Absorbed(factors, columns, tuple(columns if options.match_case else declared))


def _refuse_conflicts(options: Options, factors: Factors, design: Design) -> None:
    if not design.intercept:
        raise DataError(
            "Absorbed effects include a constant, so the intercept cannot be left out. Take 0 out "
            "of the formula, or leave fit_intercept unset."
        )
    if options.loss != "squared":
        raise DataError(
            "Effects can be absorbed only by least squares, and not with loss {loss}. Make the "
            "categories features, or leave loss unset.",
            loss=options.loss,
        )
    if options.folds:
        raise DataError(
            "cv, and a penalty set to auto, cannot be used with absorbed effects: a held-out row "
            "has helped to fit its own effects. Give the penalty as a number, and judge the model "
            "with score on other rows."
        )
