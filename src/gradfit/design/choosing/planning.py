"""Choose the target and the features of a table."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from gradfit.design.choosing.factors import absorbed_factors, absorbed_of
from gradfit.design.choosing.features import Features, requested
from gradfit.design.choosing.unusable import unusable
from gradfit.design.design import NUMBER, Design
from gradfit.errors import DataError
from gradfit.inputs import expressions
from gradfit.inputs.expressions import Formula, columns_of
from gradfit.inputs.names import column_finder, match_column, unknown_column
from gradfit.inputs.selection import role_names
from gradfit.messages import Message, sentences
from gradfit.options import Options
from gradfit.tables import Column, InputTable


@dataclass(frozen=True)
class Plan:
    """A design whose levels, means and powers are still to be learnt from the rows."""

    design: Design
    notes: tuple[Message, ...] = ()
    optional: frozenset[str] = frozenset()
    """Text columns that nobody asked for, to be left out if they turn out to be identifiers."""
    baselines: Mapping[str, str] = field(default_factory=dict)
    """The level that the user chose, by category."""
    only_intercept: bool = False
    """Whether the formula asks for no features, as `y ~ 1` does."""


def columns_to_read(design: Design) -> dict[str, Column]:
    """All that training needs from the table."""
    others = [name for name in (design.response, design.weights) if name is not None]
    return {
        **design.all_inputs,
        **{name: design.other_columns.get(name, NUMBER) for name in others},
    }


def plan(table: InputTable, options: Options, given_target: str | None) -> Plan:
    """`given_target` is the target's name if its values come from outside the table."""
    names = dict.fromkeys(table.names)
    exclude, categorical = _matched(options.exclude, names), _matched(options.categorical, names)
    weights = match_column(options.weights, names) if isinstance(options.weights, str) else None
    clusters = _matched(role_names(options).get("cluster", ()), names)
    response, target, log_target = None, given_target, False
    written, factors = _written_target(options, given_target), absorbed_factors(options, names)
    grouping = {name for factor in factors for name in factor}
    groups = clusters | grouping
    if target is None:
        response, log_target = _choose_target(table, written, {*exclude, weights}, groups)
        target = response if table.has_header else "y"
        target = f"log({target})" if log_target else target

    taken = {response, weights, *exclude, *groups}
    formula = requested(options, names, [name for name in names if name not in taken])
    only_intercept = bool(formula.intercept) and not formula.features
    if options.formula is not None and not formula.features and not only_intercept:
        raise DataError("The formula leaves no feature. For an intercept alone, write y ~ 1.")
    if only_intercept and (options.penalised or options.missing == "mean" or options.degree > 1):
        raise DataError(
            'An intercept alone has no feature for a penalty, degree or missing="mean" to act on. '
            "Leave those unset."
        )
    named = {name for term in formula.variables.values() for name in columns_of(term)}
    used = {
        column
        for feature in formula.features
        for name in feature
        for column in columns_of(formula.variables.get(name, name))
    }
    _refuse_conflicts(used | (grouping - exclude), response, exclude, categorical)
    columns = table.describe([name for name in names if name in used], categorical)
    features = Features.of(formula, columns, products=options.features is not None)
    baselines = _baselines(options, features, names)
    unasked = used - named - categorical - baselines.keys()
    features, notes = _usable(table, features, columns, unasked)

    variables = [name for each in features.variables_of.values() for name in each]
    others = table.describe([name for name in (response, weights) if name is not None])
    design = Design(
        target,
        tuple(features.variables_of),
        _has_intercept(options, formula),
        columns=_columns_used(features, columns),
        layout=tuple(names),
        named=table.has_header,
        response=response,
        log_target=log_target,
        weights=weights,
        other_columns={name: each for name, each in others.items() if each.kind == "number"},
        interactions={name: each for name, each in features.variables_of.items() if len(each) > 1},
        levels={name: () for name in variables if name in features.categories},
        match_case=options.match_case,
    )
    if factors:
        design = replace(design, absorbed=absorbed_of(table, options, factors, design))
    _ = design.formulas  # A term that does not suit its columns is refused before any row is read.
    # The table's own notes are read last, since describing its columns adds to them.
    all_notes = (*table.notes, *formula.notes, *notes)
    optional = frozenset(unasked & design.levels.keys())
    return Plan(design, all_notes, optional, baselines, only_intercept)


def _columns_used(features: Features, columns: Mapping[str, Column]) -> dict[str, Column]:
    """The features' columns. `is_feature` marks those that could be made categorical instead."""
    used = {name: columns[name] for name in features.columns(features.variables_of)}
    terms = (term for term in features.terms.values() if not isinstance(term, str))
    fixed = {name for term in terms for name in columns_of(term)}
    marked = {each: replace(each, is_feature=True) for each in set(used.values())}
    return {
        name: each if name in fixed or each.kind == "text" else marked[each]
        for name, each in used.items()
    }


def _matched(given: Collection[str], names: Collection[str]) -> set[str]:
    find = column_finder(names)
    return {find(name) or match_column(name, names) for name in given}


def _written_target(options: Options, given_target: str | None) -> str | None:
    if options.formula is None:
        return options.target
    if options.features is not None:
        raise DataError("formula and features each choose the features. Give only one.")
    target = expressions.split_target(options.formula)[0]
    if target not in (None, given_target) and (options.target or given_target):
        raise DataError(
            "The target is given twice. Leave it to the formula, or start the formula with ~."
        )
    return target or options.target


def _has_intercept(options: Options, formula: Formula) -> bool:
    if formula.intercept and not options.fit_intercept:
        raise DataError("The formula has an intercept, 1, but fit_intercept is off. Choose one.")
    return options.fit_intercept and formula.intercept is not False


def _choose_target(
    table: InputTable, written: str | None, taken: set[str | None], groups: set[str]
) -> tuple[str, bool]:
    """The target's column, and whether its logarithm is fitted."""
    names = dict.fromkeys(table.names)
    free = [name for name in names if name not in taken and name not in groups]
    if not free:
        raise DataError("Every column is excluded, so there is nothing to predict.")
    if written is None:  # An empty last column, as for remarks, is not the target.
        while len(free) > 2 and table.describe(free[-1:])[free[-1]].kind == "empty":
            free.pop()
    if not table.has_header:
        names["y"] = None  # A nameless last column is shown as y, and may be named so.
    match free[-1] if written is None else expressions.parse(written, names):
        case str(name):
            log_target = False
        case ("log", str(name)):
            log_target = True
        case _:
            raise DataError(
                "The target must be a column or log(column), not {text:q}.", text=written
            )
    name = name if name in table.names else free[-1]
    if name in taken:
        raise DataError("The target {name:q} is also excluded or used as the weights.", name=name)
    if (column := table.describe([name])[name]).kind == "number":
        return name, log_target
    if column.kind == "empty" and all(x.kind == "empty" for x in table.describe(free).values()):
        raise DataError("The table has no rows of data. A fit needs at least 2 rows.")
    causes = {
        "text": Message("The target {name:q} has text and not numbers.", name=name),
        "date": Message("The target {name:q} has dates and not numbers.", name=name),
        "empty": Message("The target {name:q} has no values.", name=name),
    }
    advice = Message("Name a numeric column as the target (--target).")
    if written is None:
        advice = Message("It is the last column unless you name another (--target).")
    elif column.kind == "text" and not column.problem:
        advice = Message(
            "Name a numeric column as the target (--target). If the text stands for missing "
            "numbers, list it in na_values (--na-values)."
        )
    raise DataError(sentences(filter(None, [causes[column.kind], column.problem, advice])))


def _refuse_conflicts(
    used: set[str], response: str | None, exclude: set[str], categorical: set[str]
) -> None:
    if response in used:
        raise DataError("The target {name:q} cannot be part of a feature as well.", name=response)
    if both := used & exclude:
        raise DataError(
            "Column {name:q} is both a feature and excluded. Choose one.", name=min(both)
        )
    if unused := categorical - used:
        raise DataError(
            "Column {name:q} is marked categorical, but it is not a feature.", name=min(unused)
        )


def _baselines(options: Options, features: Features, names: Collection[str]) -> dict[str, str]:
    """A category made by `C(...)` may be named with or without that."""
    variables = {name for each in features.variables_of.values() for name in each}
    find = column_finder(categories := variables & {*features.categories})
    baselines = {}
    for name, level in (options.baseline or {}).items():
        if (category := find(name) or find(f"C({name})")) is None:
            if column_finder(names)(name) is None:
                raise unknown_column(name, [*names, *sorted(categories)])
            raise DataError(
                "baseline names {name:q}, which is not a category among the features. Make it a "
                "feature, and if it holds numbers, mark it categorical.",
                name=name,
            )
        baselines[category] = str(level)
    return baselines


def _usable(
    table: InputTable, features: Features, columns: Mapping[str, Column], unasked: set[str]
) -> tuple[Features, list[Message]]:
    """Leave out the unusable columns that nobody asked for, and refuse those that were named."""
    for name, column in columns.items():
        if name not in unasked and column.kind == "empty":
            raise DataError("Column {name:q} has no values. Choose other features.", name=name)
        if name not in unasked and column.problem:
            raise DataError(column.problem)
    candidates = {name: column for name, column in columns.items() if name in unasked}
    notes, first = [], table.names[0]
    if first in candidates and table.has_row_labels:
        notes.append(Message("Left out the unnamed first column ({name}): row labels.", name=first))
        del candidates[first]
    for left_out, note in unusable(table, dict(candidates)):
        notes.append(note)
        for name in left_out:
            del candidates[name]
    return features.without(unasked - candidates.keys()) if notes else features, notes
