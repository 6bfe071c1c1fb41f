"""Read a term into plain data. The operations listed here are the only ones that it can hold."""

import math
from collections.abc import Callable, Collection, Iterator
from functools import reduce
from typing import Any, TypeAlias

from gradfit.errors import DataError
from gradfit.inputs.expressions.tokens import Token, Tokens
from gradfit.inputs.names import column_finder, unknown_column

Term: TypeAlias = "str | float | tuple[Any, ...]"
"""A column's name, a number, or an operation's name followed by its operands.

The names are NumPy's, but for `("text", quoted)` and `("in", operand, *values)`.
"""

MOST_CHARACTERS = 1000
MOST_DEPTH = 32
FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
COMPARISONS = {
    "<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal",
    "==": "equal", "!=": "not_equal",
}  # fmt: skip
CONNECTIVES = ("logical_and", "logical_or", "logical_not")
_CONDITIONS = {*COMPARISONS.values(), *CONNECTIVES, "in", "level", "truth"}
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER = range(8)
_BINARY = {
    "|": (_OR, "logical_or"), "or": (_OR, "logical_or"),
    "&": (_AND, "logical_and"), "and": (_AND, "logical_and"),
    "+": (_SUM, "add"), "-": (_SUM, "subtract"),
    "*": (_PRODUCT, "multiply"), "/": (_PRODUCT, "divide"),
    "^": (_POWER, "power"),
    "in": (_COMPARISON, "in"), "%in%": (_COMPARISON, "in"), "not": (_COMPARISON, "in"),
    **{sign: (_COMPARISON, name) for sign, name in COMPARISONS.items()},
}  # fmt: skip

Finder: TypeAlias = Callable[[str], str | None]


def parse(text: str, names: Collection[str], find: Finder | None = None) -> Term:
    """Read a term over the columns `names`. Text that is a column's name is always that column.

    To read many terms, pass one `column_finder(names)` as `find`.

    >>> parse("log(Lot) / 2", ["lot"])
    ('divide', ('log', 'lot'), 2.0)
    """
    find = find or column_finder(names)
    if (column := find(text)) is not None:
        return column
    if len(text) > MOST_CHARACTERS:
        raise DataError(
            "The term {text:q} is longer than {most} characters, which is the limit.",
            text=text,
            most=MOST_CHARACTERS,
        )
    term = _Parser(text, names, find).whole()
    if not any(columns_of(term)):
        raise DataError(
            "The term {text:q} uses no column. Put a name with spaces or signs in `backticks`, "
            "not in quotes. The columns are {names:q20}.",
            text=text,
            names=list(names),
        )
    return term


def columns_of(term: Term) -> Iterator[str]:
    match term:
        case str():
            yield term
        case ("text", _):
            pass
        case ("level", column, *_):
            yield column
        case (_, *operands):
            for operand in operands:
                yield from columns_of(operand)


def operands_of(term: Term, operation: str) -> list[Term]:
    """The parts of a sum (`add`) or a product (`multiply`). Any other term is its only part."""
    if isinstance(term, tuple) and term[0] == operation:
        return [*operands_of(term[1], operation), *operands_of(term[2], operation)]
    return [term]


def is_condition(term: Term) -> bool:
    """Whether the term is true or false in each row."""
    return isinstance(term, tuple) and term[0] in _CONDITIONS


class _Parser:
    """Precedence climbing, with Python's order of operations."""

    def __init__(self, text: str, names: Collection[str], find: Finder) -> None:
        self.text, self.names, self.find = text, names, find
        self.tokens = Tokens(text)

    def whole(self) -> Term:
        term = self._expression(_OR, 0)
        if self.tokens.peek().kind != "end":
            raise self._unreadable()
        # A long sum is a deep tree, and a chain of comparisons holds its middle operands twice.
        layer = [term]
        for _ in range(MOST_DEPTH + 1):
            layer = [operand for each in layer if isinstance(each, tuple) for operand in each[1:]]
            if len(layer) > MOST_CHARACTERS:
                break
        if layer:
            raise self._too_deep()
        return term

    def _operator(self) -> tuple[int, str]:
        token = self.tokens.peek()
        spelling = token.value.lower() if token.kind in ("sign", "word") else ""
        return _BINARY.get(spelling, (-1, ""))

    def _expression(self, weakest: int, depth: int) -> Term:
        if depth > MOST_DEPTH:
            raise self._too_deep()
        left = self._operand(depth + 1)
        while (operator := self._operator())[0] >= weakest:
            strength, name = operator
            if strength == _COMPARISON:
                left = self._comparisons(left, depth + 1)
            else:
                self.tokens.take()
                right = self._expression(_SIGN if strength == _POWER else strength + 1, depth + 1)
                left = (name, left, right)
        return left

    def _comparisons(self, left: Term, depth: int) -> Term:
        """`a < b < c` is `a < b and b < c`."""
        chain: list[Term] = []
        while (operator := self._operator())[0] == _COMPARISON:
            negated = self.tokens.take().value.lower() == "not"
            if negated and not self._accept_word("in"):
                raise self._unreadable()
            if operator[1] == "in":
                member = ("in", left, *self._values(depth))
                chain.append(("logical_not", member) if negated else member)
            else:
                chain.append((operator[1], left, left := self._expression(_SUM, depth)))
        return reduce(lambda first, second: ("logical_and", first, second), chain)

    def _values(self, depth: int) -> Iterator[Term]:
        self._accept_word("c")  # R writes a list as c(1, 2).
        self._expect("(", "[")
        yield self._expression(_SUM, depth)
        while self.tokens.accept(",") and self.tokens.sign() not in (")", "]"):
            yield self._expression(_SUM, depth)
        self._expect(")", "]")

    def _operand(self, depth: int) -> Term:
        tokens = self.tokens
        if sign := tokens.accept("-", "+"):
            return ("negative" if sign == "-" else "positive", self._expression(_SIGN, depth))
        if tokens.accept("!") or ("not" not in self.names and self._accept_word("not")):
            return ("logical_not", self._expression(_NOT, depth))
        if tokens.accept("("):
            inner = self._expression(_OR, depth)
            self._expect(")")
            return inner
        token = tokens.peek()
        if token.kind in ("sign", "end") or (
            token.kind == "number" and math.isinf(float(token.value))
        ):
            raise self._unreadable()
        tokens.take()
        if token.kind == "number":
            return float(token.value)
        if token.kind == "text":
            return ("text", token.value)
        if token.kind == "word" and (brackets := tokens.bracketed()):
            return self._call(token, brackets, depth)
        return self._column(token)

    def _call(self, word: Token, brackets: list[Token], depth: int) -> Term:
        """A function, or a name that ends in brackets, such as `income(USD)`."""
        whole = self.text[word.start : brackets[-1].end]
        is_function = word.value in (*FUNCTIONS, "I")
        column = self.find(
            self.text[brackets[0].end : brackets[-1].start] if is_function else whole
        )
        if column is not None:
            self.tokens.position += len(brackets)
        if is_function:
            inner = self._operand(depth) if column is None else column
            return inner if word.value == "I" else (word.value, inner)
        if column is not None:
            return column
        if not self._names_a_column(brackets):
            raise unknown_column(whole, self.names)
        raise DataError(
            "The term {text:q} calls {name:q}, which is not one of the functions {functions:20}. "
            "In a formula, C(...) makes a category. For powers, set degree.",
            text=self.text,
            name=word.value,
            functions=FUNCTIONS,
        )

    def _column(self, token: Token) -> Term:
        if (column := self.find(token.value)) is not None:
            return column
        if token.value.lower() in ("true", "false"):
            return ("text", token.value)
        if not self._names_a_column(self.tokens.all) and self.tokens.peek().kind == "word":
            raise unknown_column(self.text, self.names)
        error = unknown_column(token.value, self.names)
        if self.tokens.position > 1 and self.tokens.sign(-2) in ("==", "!="):
            raise DataError("{error} To compare with text, put it in quotes.", error=error.message)
        raise error

    def _accept_word(self, word: str) -> bool:
        token = self.tokens.peek()
        found = token.kind == "word" and token.value.lower() == word
        self.tokens.position += found
        return found

    def _expect(self, *signs: str) -> None:
        if not self.tokens.accept(*signs):
            raise self._unreadable()

    def _names_a_column(self, tokens: list[Token]) -> bool:
        return any(self.find(each.value) for each in tokens if each.kind in ("word", "name"))

    def _unreadable(self) -> DataError:
        if not self._names_a_column(self.tokens.all):
            return unknown_column(self.text, self.names)
        return DataError(
            "Cannot read {text:q}, from {rest:q} on. A term may have columns, numbers, + - * / ^, "
            "comparisons, and, or, not, in, and the functions {functions:20}. Put a name with "
            "spaces or signs in `backticks`. The columns are {names:q}.",
            text=self.text,
            rest=self.tokens.rest() or self.text.rstrip()[-1:],
            functions=FUNCTIONS,
            names=list(self.names),
        )

    def _too_deep(self) -> DataError:
        return DataError(
            "The term {text:q} is nested more than {most} levels deep, which is the limit.",
            text=self.text,
            most=MOST_DEPTH,
        )
