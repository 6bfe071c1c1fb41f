"""A model's prediction as one SQL expression."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.design.absorbed import Levels
from gradfit.design.coding import COVERED, UNSEEN, Coding
from gradfit.design.design import Design
from gradfit.design.levels import value_of
from gradfit.errors import DataError
from gradfit.inputs.expressions import Term, columns_of
from gradfit.inputs.names import TRUTHS, level_key
from gradfit.results.result import Result

# A check such as "x > 0" repeats its operand, so the text doubles with each nesting.
_MOST_TERM_CHARACTERS = 1_000_000
# SQLite and DuckDB refuse expressions that are 1,000 deep, and a sum is as deep as it is long.
_LONGEST_SUM = 100
# A database tries the branches of a CASE in turn, for every row.
_MOST_ABSORBED_LEVELS = 10_000


def _portable_days() -> str:
    """Days since 1970 from the digits of a date, as databases share no function for that."""

    def digits(start: int, length: str) -> str:
        text = f"NULLIF(SUBSTR(CAST({{0}} AS VARCHAR(32)), {start}, {length}), '')"
        return f"CAST({text} AS DOUBLE PRECISION)"

    # Counting from March puts each leap day at the end of a year.
    is_early = f"CASE WHEN {digits(6, '2')} < 3 THEN 1 ELSE 0 END"
    year, month = f"({digits(1, '4')} - {is_early})", f"({digits(6, '2')} + 12 * {is_early})"
    leap_days = f"FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400)"
    seconds = f"3600 * {digits(12, '2')} + 60 * {digits(15, '2')} + {digits(18, '2')}"
    return (
        f"(((365 * {year} + {leap_days} + FLOOR((153 * {month} - 457) / 5) + {digits(9, '2')}"
        f" - 719469) * 86400 + COALESCE({seconds}, 0)) / 86400)"
    )


@dataclass(frozen=True)
class _Dialect:
    """In each pattern, {0} is a column."""

    quote: str
    number: str
    days: str


_WITH_NAN = _Dialect(
    '"',
    "NULLIF(CAST({0} AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))",
    "(CAST(EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMP)) AS DOUBLE PRECISION) / 86400)",
)
DIALECTS = {
    "ansi": _Dialect('"', "CAST({0} AS DOUBLE PRECISION)", _portable_days()),
    "duckdb": _WITH_NAN,
    "postgresql": _WITH_NAN,
    # SQLite takes an unknown name in double quotes for text, and casts empty text to 0.
    "sqlite": _Dialect(
        "`", "CAST(NULLIF({0}, '') AS REAL)", "(CAST(STRFTIME('%s', {0}) AS REAL) / 86400)"
    ),
}

# Where NumPy gives NaN or infinity these give NULL, and not an error that ends the query.
_ARITHMETIC = {
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "({0} / NULLIF({1}, 0))",
    "negative": "(- {0})",
    "positive": "{0}",
    "power": "CASE WHEN {0} > 0 OR {0} = 0 AND {1} >= 0 OR {0} < 0 AND {1} = FLOOR({1}) "
    "THEN POWER({0}, {1}) END",
    "log": "CASE WHEN {0} > 0 THEN LN({0}) END",
    "log2": f"CASE WHEN {{0}} > 0 THEN LN({{0}}) / {math.log(2)!r}E0 END",
    "log10": f"CASE WHEN {{0}} > 0 THEN LN({{0}}) / {math.log(10)!r}E0 END",
    "log1p": "CASE WHEN {0} > -1 THEN LN(1 + {0}) END",
    "exp": "CASE WHEN {0} < -745 THEN 0 WHEN {0} < 709.78 THEN EXP({0}) END",
    "sqrt": "CASE WHEN {0} >= 0 THEN SQRT({0}) END",
    "abs": "ABS({0})",
    "sin": "SIN({0})",
    "cos": "COS({0})",
}
_CONDITIONS = {
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "equal": "{0} = {1}",
    "not_equal": "{0} <> {1}",
    "logical_and": "{0} <> 0 AND {1} <> 0",
    "logical_or": "{0} <> 0 OR {1} <> 0",
    "logical_not": "{0} = 0",
}


def to_sql(result: Result, dialect: str = "ansi") -> str:
    """It is NULL where `predict` gives NaN."""
    if not isinstance(dialect, str) or dialect not in DIALECTS:
        raise DataError(
            "dialect must be {known:or}, not {given:q}.", known=[*DIALECTS], given=str(dialect)
        )
    design, predictor = result.design, result.predictor
    writer = _Writer(design, DIALECTS[dialect])
    parts, constant = [], predictor.level
    for feature, span in design.spans.items():
        if not (coef := predictor.coef[span]).any():
            continue  # As in `predict`, the columns of such a feature need not be there.
        origin = predictor.origin[span]
        if feature in design.codings:
            parts.append(writer.coded(design.codings[feature], coef))
            constant -= float(origin @ coef)
        else:
            parts += writer.powers(feature, coef, origin)
    if result.fixed_effects and (absorbed := design.absorbed):
        if (n_levels := sum(absorbed.sizes)) > _MOST_ABSORBED_LEVELS:
            raise DataError(
                "The SQL has a branch for each absorbed level, so it takes at most {most} of them, "
                "and this model has {n}. Load the table that effects gives for each factor into "
                "the database, and add its effect to the equation.",
                most=_MOST_ABSORBED_LEVELS, n=n_levels,
            )  # fmt: skip
        parts += map(writer.effects, absorbed.factors, absorbed.levels, result.fixed_effects.values)
    total = _sum([_literal(constant), *parts])
    return _ARITHMETIC["exp"].format(total) if design.log_target else total


def _sum(parts: Sequence[str]) -> str:
    if len(parts) > _LONGEST_SUM:
        starts = range(0, len(parts), _LONGEST_SUM)
        return _sum([_sum(parts[start : start + _LONGEST_SUM]) for start in starts])
    return "(" + "\n + ".join(parts) + ")"


def _literal(value: float) -> str:
    """With an exponent, a number is floating point, and not a decimal or an integer."""
    text = repr(float(value) + 0.0).upper()
    text += "" if "E" in text else "E0"
    return f"({text})" if value < 0 else text


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise DataError("SQL cannot hold {text:q}, which has a NUL character.", text=text)
    return quote + text.replace(quote, 2 * quote) + quote


def _spellings(level: str) -> list[str]:
    """How a database may write the level as text, if its column holds numbers."""
    key = TRUTHS.get(key := level_key(level), key)
    further = [key, f"{key}.0"] if re.fullmatch(r"-?\d+", key) else []
    return list(dict.fromkeys([level.strip(" "), *further]))


class _Writer:
    def __init__(self, design: Design, dialect: _Dialect) -> None:
        self._design, self._dialect, self._inputs = design, dialect, design.all_inputs
        self._position = {name: at for at, name in enumerate(design.numeric)}

    def powers(self, feature: str, coef: Floats, origin: Floats) -> Iterator[str]:
        x, at = self._variable(feature), self._position[feature]
        if powers := self._design.powers:
            x = f"(({x} - {_literal(powers.centre[at])}) / {_literal(powers.unit[at])})"
        for k, (slope, centre) in enumerate(zip(coef, origin, strict=True), 1):
            power = x if k == 1 else f"POWER({x}, {k})"
            yield f"{_literal(slope)} * " + (f"({power} - {_literal(centre)})" if centre else power)

    def coded(self, coding: Coding, coef: Floats) -> str:
        values = {COVERED: "0", UNSEEN: "", **dict(enumerate(map(_literal, coef)))}
        cases = [values[offset] for offset in coding.offsets.tolist()]
        for name, size in zip(coding.categories, coding.shape, strict=True):
            subject, tests = self._levels(name)
            groups = (cases[start : start + size] for start in range(0, len(cases), size))
            cases = [_case(subject, tests, group) for group in groups]
        return " * ".join([*cases, *map(self._variable, coding.numbers)])

    def effects(self, columns: Sequence[str], levels: Sequence[Levels], values: Floats) -> str:
        """An absorbed factor's effect: a CASE on its first column, of CASEs on the others."""
        name, absorbed = columns[0], self._design.absorbed
        assert absorbed
        distinct, codes = np.unique(levels[0], return_inverse=True)
        if distinct.dtype == object:
            subject, tests = self._matching(name, distinct.tolist(), name in absorbed.cased)
        elif np.abs(distinct).max() >= 2**53:  # Floating point cannot tell such integers apart.
            subject, tests = _quoted(name, self._dialect.quote), [[str(x)] for x in distinct]
        else:
            subject, tests = self._column(name), [[_literal(x)] for x in distinct]
        cases = []
        for rows in (codes == code for code in range(len(distinct))):
            others = [each[rows] for each in levels[1:]]
            inner = others and self.effects(columns[1:], others, values[rows])
            cases.append(inner or _literal(values[rows][0]))
        return _case(subject, tests, cases)

    def _levels(self, category: str) -> tuple[str, list[list[str]]]:
        """What a CASE looks at, and what follows its WHEN for each level."""
        design = self._design
        source, levels = design.sources[category], design.levels[category]
        if isinstance(source, str) and design.columns[source].kind == "text":
            is_cased = design.match_case or len({*map(level_key, levels)}) < len(levels)
            return self._matching(source, levels, bool(is_cased))
        tests = ("IS NULL" if math.isnan(x) else f"= {_literal(x)}" for x in map(value_of, levels))
        value = self._value(source)
        return "", [[f"{value} {test}"] for test in tests]

    def _matching(
        self, column: str, levels: Sequence[str], match_case: bool
    ) -> tuple[str, list[list[str]]]:
        subject = f"COALESCE(CAST({_quoted(column, self._dialect.quote)} AS VARCHAR), '')"
        spellings = [_spellings(level) for level in levels]
        if len({text for texts in spellings for text in texts}) < sum(map(len, spellings)):
            # A categorical type may declare both "a" and "a ".
            spellings = [[level] for level in levels]
        else:
            subject = f"TRIM({subject})"
        # The database lowers both sides, since its idea of lower case may not be Python's.
        fold = "{0}" if match_case else "LOWER({0})"
        tests = [[fold.format(_quoted(text, "'")) for text in texts] for texts in spellings]
        return fold.format(subject), tests

    def _variable(self, name: str) -> str:
        """A missing value is filled if the model does that, but an undefined one never is."""
        design, at = self._design, self._position[name]
        value = self._value(term := design.formulas[at])
        columns = [each for each in columns_of(term) if self._inputs[each].kind != "text"]
        if design.fill is None or not columns:
            return value
        fill = _literal(design.fill[at])
        if not isinstance(term, str):
            gaps = " OR ".join(f"{self._column(each)} IS NULL" for each in dict.fromkeys(columns))
            fill = f"CASE WHEN {gaps} THEN {fill} END"
        return f"COALESCE({value}, {fill})"

    def _value(self, term: Term) -> str:
        match term:
            case str():
                return self._column(term)
            case float():
                return _literal(term)
            case ("power", base, float(power)) if power.is_integer() and power > 0:
                text = f"POWER({self._value(base)}, {_literal(power)})"
            case ("level", column, match_case, *levels):
                subject, tests = self._matching(column, [*dict.fromkeys(levels)], bool(match_case))
                text = _as_number(f"{subject} IN ({', '.join(x for each in tests for x in each)})")
            case ("in", operand, *values):
                tests_of_each = (f"{self._value(operand)} = {self._value(each)}" for each in values)
                text = _as_number(" OR ".join(tests_of_each))
            case (name, *operands) if name in _CONDITIONS:
                text = _as_number(_CONDITIONS[name].format(*map(self._value, operands)))
            case (name, *operands):
                text = _ARITHMETIC[name].format(*map(self._value, operands))
        if len(text) > _MOST_TERM_CHARACTERS:
            raise DataError("A term is nested too deeply to be written as SQL. Simplify it.")
        return text

    def _column(self, name: str) -> str:
        column, dialect = self._inputs[name], self._dialect
        pattern = dialect.days if column.kind == "date" else dialect.number
        text = pattern.format(_quoted(name, dialect.quote))
        for marker in column.na_values or () if column.kind == "number" else ():
            if re.fullmatch(r"-?\d+(\.\d*)?", marker.strip()) and math.isfinite(float(marker)):
                text = f"NULLIF({text}, {_literal(float(marker))})"
        return text


def _as_number(condition: str) -> str:
    return f"CASE ({condition}) WHEN TRUE THEN 1E0 WHEN FALSE THEN 0E0 END"


def _case(subject: str, tests: Sequence[Sequence[str]], values: Sequence[str]) -> str:
    """An empty value, or result, stands for NULL."""
    pairs = [(test, value) for each, value in zip(tests, values, strict=True) for test in each]
    branches = " ".join(f"WHEN {test} THEN {value}" for test, value in pairs if value)
    return branches and " ".join(filter(None, ["CASE", subject, branches, "END"]))
