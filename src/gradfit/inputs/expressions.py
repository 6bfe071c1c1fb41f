"""Terms such as `log(lot)` and `area*rooms`: arithmetic on columns, which can never run code.

Python's parser reads the text, and an allow-list turns its tree into plain data.
"""

import ast
import math
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from gradfit.errors import DataError
from gradfit.inputs.names import find_column, match_column
from gradfit.wording import quoted

Term: TypeAlias = "str | float | tuple[Any, ...]"
"""A column's name, a number, or an operation's name followed by its operands."""

MOST_CHARACTERS = 1000
MOST_DEPTH = 32
FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.UAdd: "positive",
}
# A name in backticks, a number (so that the e of 1e3 is not a name), or a word.
_TOKEN = re.compile(r"`(?P<odd>[^`]+)`|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?P<word>[^\W\d]\w*)")
_FULL_WIDTH = str.maketrans("（）＋－＊／×÷", "()+-*/*/")


def parse(text: str, names: Collection[str]) -> Term:
    """Read a term over the columns `names`. Text that is a column's name is always that column.

    >>> parse("log(Lot) / 2", ["lot"])
    ('divide', ('log', 'lot'), 2.0)
    """
    if (column := find_column(text, names)) is not None:
        return column
    if len(text) > MOST_CHARACTERS:
        raise _refusal(text, f"it is longer than {MOST_CHARACTERS:,} characters")
    call = re.fullmatch(r"\s*(\w+)\((.+)\)\s*", text)
    if call and call[1] in FUNCTIONS and (column := find_column(call[2], names)) is not None:
        return (call[1], column)
    if not re.search(r"[-+*/^(`.（＋－＊／×÷]", text):
        return match_column(text, names)

    # Names are set aside first: the parser would reject some, and silently respell others.
    words: dict[str, str] = {}

    def set_aside(token: re.Match[str]) -> str:
        if (word := token["odd"] or token["word"]) is None:
            return token[0]
        placeholder = f"v{len(words)}"
        words[placeholder] = word
        return f" {placeholder} "

    source = _TOKEN.sub(set_aside, text).translate(_FULL_WIDTH).replace("^", "**").strip()
    depths = np.cumsum([(character == "(") - (character == ")") for character in source])
    if depths.max() > MOST_DEPTH:
        raise _refusal(text, f"it is nested more than {MOST_DEPTH} levels deep")
    try:
        if "#" in source:  # The parser would drop the rest as a comment.
            raise SyntaxError
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise _refusal(text, "it is not a column or a formula") from None
    term = _allowed(tree, text, words, names, 0)
    if not any(True for _ in columns_of(term)):
        raise _refusal(text, "it uses no column")
    return term


def _allowed(
    node: ast.expr, text: str, words: Mapping[str, str], names: Collection[str], depth: int
) -> Term:
    if depth > MOST_DEPTH:
        raise _refusal(text, f"it is nested more than {MOST_DEPTH} levels deep")

    def operation(name: str, *operands: ast.expr) -> Term:
        return (name, *(_allowed(each, text, words, names, depth + 1) for each in operands))

    match node:
        case ast.Name(id=placeholder) if placeholder in words:
            return match_column(words[placeholder], names)
        case ast.Constant(value=int() | float() as value) if abs(value) < 1e308:
            return float(value)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return operation(_OPERATORS[type(operator)], left, right)
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return operation(_OPERATORS[type(sign)], operand)
        case ast.Call(ast.Name(id=called), [operand], []) if words.get(called) in FUNCTIONS:
            return operation(words[called], operand)
    raise _refusal(text, "it has more than arithmetic in it")


def _refusal(text: str, reason: str) -> DataError:
    return DataError(
        f"Cannot use the term {quoted(text)}: {reason}. A term may have columns, numbers, "
        f"+ - * / ^ and {', '.join(FUNCTIONS)}. Put a name with spaces or signs in `backticks`."
    )


def columns_of(term: Term) -> Iterator[str]:
    if isinstance(term, str):
        yield term
    elif isinstance(term, tuple):
        for operand in term[1:]:
            yield from columns_of(operand)


def evaluate(term: Term, columns: Mapping[str, Any]) -> Any:
    """The term's value in each row: NaN where a column is missing, infinity where undefined."""
    if isinstance(term, str):
        return columns[term]
    values = _compute(term, columns)
    values[~np.isfinite(values)] = math.inf
    for name in columns_of(term):
        values[np.isnan(columns[name])] = math.nan
    return values


def _compute(term: Term, columns: Mapping[str, Any]) -> Any:
    if isinstance(term, tuple):
        return getattr(np, term[0])(*(_compute(operand, columns) for operand in term[1:]))
    return np.asarray(columns[term], dtype=np.float64) if isinstance(term, str) else term
