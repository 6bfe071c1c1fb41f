"""Choose the target and the features of a table."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from gradfit.design.design import NUMBER, Design
from gradfit.errors import DataError
from gradfit.inputs import expressions
from gradfit.inputs.names import match_column
from gradfit.options import Options
from gradfit.tables.chunks import Column, InputTable
from gradfit.wording import listed, quoted

_CAPTIONS = 8  # People put a row's label in one of its first cells.


@dataclass(frozen=True)
class Plan:
    """A design whose levels, means and powers are still to be learnt from the rows."""

    design: Design
    notes: tuple[str, ...] = ()
    optional: frozenset[str] = frozenset()
    """Text columns that nobody asked for, to be left out if they turn out to be identifiers."""
    captions: Mapping[str, Column] = field(default_factory=dict)

    @property
    def wanted(self) -> dict[str, Column]:
        return columns_to_read(self.design) | dict(self.captions)


def columns_to_read(design: Design) -> dict[str, Column]:
    """All that training needs from the table."""
    extra = [name for name in (design.response, design.weights) if name is not None]
    return {**design.inputs, **dict.fromkeys(extra, NUMBER)}


def captions_of(table: InputTable, read: Container[str]) -> dict[str, Column]:
    """Further columns to read, only because they may label some rows as totals."""
    unread = [name for name in table.names[:_CAPTIONS] if name not in read]
    return dict.fromkeys(table.grouping(unread), Column("text"))


def plan(table: InputTable, options: Options, given_target: str | None) -> Plan:
    """`given_target` is the target's name if its values come from outside the table."""
    names = dict.fromkeys(table.names)
    exclude = {match_column(name, names) for name in options.exclude}
    categorical = {match_column(name, names) for name in options.categorical}
    weights = match_column(options.weights, names) if isinstance(options.weights, str) else None
    response, target, log_target = None, given_target, False
    if target is None:
        response, log_target = _choose_target(table, options, {*exclude, weights})
        target = response if table.has_header else "y"
        target = f"log({target})" if log_target else target

    notes = []
    if options.features is None:
        features = [name for name in names if name not in (response, weights)]
        features = [name for name in features if name not in exclude]
        first = table.names[0]
        if table.has_row_labels and features[:1] == [first] and first not in categorical:
            notes.append(f"Left out the unnamed first column ({features.pop(0)}): row labels.")
        formulas: dict[str, expressions.Term] = {name: name for name in features}
    else:
        formulas = _parse_features(options, names)
    used = {name for formula in formulas.values() for name in expressions.columns_of(formula)}
    _refuse_conflicts(used, response, exclude, categorical)

    found = table.describe([name for name in names if name in used and name not in categorical])
    found |= dict.fromkeys(categorical, Column("text"))
    empty = [name for name, column in found.items() if column.kind == "empty"]
    if empty and options.features is not None:
        raise DataError(f"Column {quoted(empty[0])} has no values. Choose other features.")
    if empty:
        notes.append(f"Left out for having no values: {listed([*map(quoted, empty)], 50)}.")
        formulas = {name: name for name in formulas if found[name].kind != "empty"}
    columns = {
        name: found[name]
        for formula in formulas.values()
        for name in expressions.columns_of(formula)
    }
    text = _categories(formulas, columns)
    design = Design(
        target,
        tuple(formulas),
        options.fit_intercept,
        columns=columns,
        layout=tuple(names),
        named=table.has_header,
        response=response,
        log_target=log_target,
        weights=weights,
        levels=dict.fromkeys(text, ()),
    )
    optional = frozenset(text) - categorical if options.features is None else frozenset()
    captions = captions_of(table, columns_to_read(design)) if response else {}
    # The table's own notes are read last, since describing its columns adds to them.
    return Plan(design, (*table.notes, *notes), optional, captions)


def _choose_target(table: InputTable, options: Options, taken: set[str | None]) -> tuple[str, bool]:
    """The target's column, and whether its logarithm is fitted."""
    names = dict.fromkeys(table.names)
    free = [name for name in names if name not in taken]
    if not free:
        raise DataError("Every column is excluded, so there is nothing to predict.")
    if options.target is None:  # A last column for remarks, with none in it, is no target.
        while len(free) > 2 and table.describe(free[-1:])[free[-1]].kind == "empty":
            free.pop()
    if not table.has_header:
        names["y"] = None  # What a nameless last column is shown as.
    match free[-1] if options.target is None else expressions.parse(options.target, names):
        case str(name):
            log_target = False
        case ("log", str(name)):
            log_target = True
        case _:
            raise DataError(
                f"The target must be a column or log(column), not {quoted(options.target or '')}."
            )
    name = name if name in table.names else free[-1]
    if name in taken:
        raise DataError(f"The target {quoted(name)} is also excluded or used as the weights.")
    kind = table.describe([name])[name].kind
    if kind == "empty" and all(each.kind == kind for each in table.describe(free).values()):
        raise DataError("The table has no rows of data. A fit needs at least 2 rows.")
    if kind != "number":
        holds = {"text": "text", "date": "dates", "empty": "no values"}[kind]
        role = "target" if options.target else "target, by default the last column,"
        raise DataError(
            f"The {role} is {quoted(name)}, which has {holds} and not numbers. "
            "Name a numeric column as the target (--target)."
        )
    return name, log_target


def _parse_features(options: Options, names: dict[str, None]) -> dict[str, expressions.Term]:
    formulas: dict[str, expressions.Term] = {}
    for text in options.features or ():
        formula = expressions.parse(text, names)
        name = formula if isinstance(formula, str) else text
        if name in formulas:
            raise DataError(f"The feature {quoted(name)} is given twice. Give it once.")
        formulas[name] = formula
    return formulas


def _refuse_conflicts(
    used: set[str], response: str | None, exclude: set[str], categorical: set[str]
) -> None:
    if response in used:
        raise DataError(f"The target {quoted(response)} cannot be part of a feature as well.")
    if both := used & exclude:
        raise DataError(f"Column {quoted(min(both))} is both a feature and excluded. Choose one.")
    if unused := categorical - used:
        raise DataError(
            f"Column {quoted(min(unused))} is marked categorical, but it is not a feature."
        )


def _categories(formulas: dict[str, expressions.Term], columns: dict[str, Column]) -> list[str]:
    """The features that are text columns. Text cannot be part of a formula."""
    for feature, formula in formulas.items():
        for name in expressions.columns_of(formula):
            if columns[name].kind == "text" and name != feature:
                raise DataError(
                    f"The term {quoted(feature)} does arithmetic on {quoted(name)}, which is a "
                    "category. Terms work on numbers and dates."
                )
    return [name for name in formulas if name in columns and columns[name].kind == "text"]
