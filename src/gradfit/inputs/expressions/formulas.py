"""Read a model formula, such as `price ~ area * district + log(lot) | estate`, as R does."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from gradfit.errors import DataError
from gradfit.inputs.expressions.parsing import COMPARISONS, MOST_DEPTH, Term, parse
from gradfit.inputs.expressions.tokens import Token, Tokens
from gradfit.inputs.names import column_finder
from gradfit.messages import Message

MOST_INTERACTIONS = 10_000
MOST_ORDER = 32
# Many pairs may give the same interaction, so the work has a limit of its own.
_MOST_PAIRS = 300_000
_OPERATORS = ("+", "-", "*", ":", "^", "/", "%in%", "|", "~", ")")
_CONDITIONS = (*COMPARISONS, "%in%", "&", "|", "!", "in", "and", "or", "not")

_Features: TypeAlias = dict[frozenset[str], tuple[str, ...]]
"""The variables of each feature as they were written, by their set. The intercept has none."""


@dataclass(frozen=True)
class Formula:
    """A model's features, before anything is known of what its columns hold."""

    features: Sequence[Sequence[str]]
    """The variables of each feature, with interactions after the simpler features."""
    variables: dict[str, Term]
    """The variables that were written, parsed. Any other is a column that `.` stands for."""
    categories: Collection[str] = ()
    """The variables written as `C(...)`."""
    intercept: bool | None = None
    """None if the formula does not say."""
    absorbed: Sequence[Sequence[str]] = ()
    """The factors after `|`, each as the columns that it combines."""
    notes: Sequence[Message] = ()


def split_target(text: str) -> tuple[str | None, str]:
    """What stands before the `~`, if anything does, and what follows it."""
    tildes = [token for token in Tokens(text).all if token[:2] == ("sign", "~")]
    if len(tildes) != 1:
        raise DataError(
            "The formula {text:q} must have one ~, between the target and the features, as in "
            "price ~ area + district.",
            text=text,
        )
    return text[: tildes[0].start].strip() or None, text[tildes[0].end :]


def parse_formula(text: str, names: Collection[str], others: Sequence[str]) -> Formula:
    """Read the right side of a formula over the columns `names`. `.` stands for `others`.

    >>> parse_formula("a * log(b) - a", ["a", "b"], []).features
    [('log(b)',), ('a', 'log(b)')]
    """
    return _Parser(Tokens(text), names, others).whole()


def split_product(text: str) -> list[str]:
    """The texts that `*` joins, outside brackets. Anything but a product is left whole."""
    tokens, stars = Tokens(text), list[Token]()
    for token in _outermost(tokens.all):
        if token[:2] == ("sign", "*"):
            stars.append(token)
        elif _is_one_of(token, ("+", "-", *_CONDITIONS)):
            return [text]
    starts, ends = [0, *(star.end for star in stars)], [*(star.start for star in stars), None]
    return [text[start:end].strip() for start, end in zip(starts, ends, strict=True)]


def _outermost(tokens: Iterable[Token]) -> Iterable[Token]:
    depth = 0
    for token in tokens:
        depth += _is_one_of(token, ("(", "[")) - _is_one_of(token, (")", "]"))
        if not depth:
            yield token


def _is_one_of(token: Token, spellings: Collection[str]) -> bool:
    return token.kind in ("sign", "word") and token.value.lower() in spellings


@dataclass
class _Parser:
    tokens: Tokens
    names: Collection[str]
    others: Sequence[str]
    intercept: bool | None = None
    n_pairs: int = 0
    spelling: dict[tuple[bool, Term], str] = field(default_factory=dict)
    """The first name of each variable, by whether it is in `C(...)`, and its term."""
    notes: list[Message] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.find = column_finder(self.names)

    def whole(self) -> Formula:
        features = self._sum(0, True)
        variables = {name: term for (_, term), name in self.spelling.items()}
        categories = {name for (is_category, _), name in self.spelling.items() if is_category}
        intercept, absorbed = self.intercept, self._absorbed() if self.tokens.accept("|") else []
        if self.tokens.peek().kind != "end":
            raise self._unreadable()
        ordered = sorted(filter(None, features.values()), key=len)
        return Formula(ordered, variables, categories, intercept, absorbed, self.notes)

    def _absorbed(self) -> list[tuple[str, ...]]:
        factors = self._sum(0, True).values()
        terms = {name: term for (_, term), name in self.spelling.items()}
        columns = [tuple(terms.get(name, name) for name in factor) for factor in factors]
        if not all(each and all(isinstance(name, str) for name in each) for each in columns):
            raise DataError("After | a formula takes only columns, as in | worker + firm:year.")
        return [tuple(map(str, each)) for each in columns]

    def _sum(self, depth: int, added: bool) -> _Features:
        """`added` is False inside something that is taken away, as in `- (a + 1)`."""
        features: _Features = {}
        sign = self.tokens.accept("+", "-") or "+"
        while sign:
            sign = (sign == "+" and self.tokens.accept("-")) or sign  # R allows `a + -1`.
            found = self._product(depth, added == (sign == "+"))
            for key, variables in found.items():
                if sign == "+":
                    features.setdefault(key, variables)
                else:
                    features.pop(key, None)
            sign = self.tokens.accept("+", "-")
        return features

    def _product(self, depth: int, added: bool) -> _Features:
        left = self._nested(depth, added)
        while sign := self.tokens.accept("*", "/"):
            right = self._nested(depth, added)
            if sign == "*":
                left = self._joined(left, right, self._crossed(left, right))
            else:
                left = self._joined(left, self._crossed(_all_together(left), right))
                self.notes.append(
                    Message("In a formula, a / b is a + a:b. For a ratio, write I(a / b).")
                )
        return left

    def _nested(self, depth: int, added: bool) -> _Features:
        left = self._interaction(depth, added)
        while self.tokens.accept("%in%"):
            left = self._joined(self._crossed(left, _all_together(self._interaction(depth, added))))
        return left

    def _interaction(self, depth: int, added: bool) -> _Features:
        left = self._power(depth, added)
        while self.tokens.accept(":"):
            left = self._joined(self._crossed(left, self._power(depth, added)))
        return left

    def _power(self, depth: int, added: bool) -> _Features:
        features = base = newest = self._operand(depth, added)
        if not self.tokens.accept("^"):
            return base
        power = self.tokens.peek()
        if power.kind != "number" or not power.value.isdecimal() or not float(power.value):
            raise self._unreadable()
        self.tokens.take()
        if len(base) == 1:
            self.notes.append(
                Message(
                    "In a formula, ^ makes interactions, so {name}^{power} is {name} alone. For "
                    "the power, write I({name}^{power}).",
                    name=":".join(*base.values()),
                    power=power.value,
                )
            )
        for _ in range(int(min(float(power.value), len(base))) - 1):
            crossed = self._crossed(newest, base)
            newest = {key: each for key, each in crossed.items() if key not in features}
            features = self._joined(features, newest)
        return features

    def _crossed(self, left: _Features, right: _Features) -> _Features:
        self.n_pairs += len(left) * len(right)
        if self.n_pairs > _MOST_PAIRS:
            raise _too_many()
        crossed: _Features = {}
        for first, variables in left.items():
            for second, further in right.items():
                if (key := first | second) not in crossed:
                    crossed[key] = (*variables, *(name for name in further if name not in first))
        return crossed

    def _joined(self, *groups: _Features) -> _Features:
        joined: _Features = {}
        for group in groups:
            joined |= {key: each for key, each in group.items() if key not in joined}
        orders = [len(key) for key in joined if len(key) > 1]
        self.n_pairs += len(joined)
        if len(orders) > MOST_INTERACTIONS or max(orders, default=0) > MOST_ORDER:
            raise _too_many()
        return joined

    def _operand(self, depth: int, added: bool) -> _Features:
        tokens = self.tokens
        if depth > MOST_DEPTH:
            raise DataError(
                "The formula is nested more than {most} levels deep, which is the limit.",
                most=MOST_DEPTH,
            )
        inside = _outermost(tokens.bracketed()[1:-1])
        if tokens.sign() == "(" and not any(_is_one_of(each, _CONDITIONS) for each in inside):
            tokens.take()
            features = self._sum(depth + 1, added)
            if not tokens.accept(")"):
                raise self._unreadable()
            return features
        first = tokens.position
        while tokens.peek().kind != "end" and tokens.sign() not in _OPERATORS:
            tokens.position += len(tokens.bracketed()) or 1
        if not (run := tokens.all[first : tokens.position]):
            raise self._unreadable()
        text = tokens.text[run[0].start : run[-1].end]
        if text in ("0", "1"):
            self.intercept = added == (text == "1")
            return {frozenset(): ()} if text == "1" else {}
        names = self.others if text == "." else [self._variable(text, run)]
        return {frozenset([name]): (name,) for name in names}

    def _variable(self, text: str, run: list[Token]) -> str:
        is_category = False
        if self.find(text) is None:
            if any(each.kind == "sign" and each.value in _CONDITIONS for each in _outermost(run)):
                raise DataError(
                    "In a formula, a comparison such as {text:q} needs brackets: I(age > 20).",
                    text=text,
                )
            is_category = run[0][:2] == ("word", "C") and len(list(_outermost(run))) == 2
            is_category = is_category and _is_one_of(run[1], ("(",))
        inner = self.tokens.text[run[1].end : run[-1].start].strip() if is_category else text
        term = parse(inner, self.names, self.find)
        name = f"C({inner})" if is_category else term if isinstance(term, str) else text
        return self.spelling.setdefault((is_category, term), name)

    def _unreadable(self) -> DataError:
        return DataError(
            "Cannot read the formula from {rest:q} on. Its operators are + - * : / %in% and ^ "
            "with a whole number. Put arithmetic inside I(...), as in I(area / rooms), and a name "
            "with signs in `backticks`.",
            rest=self.tokens.rest() or self.tokens.text.rstrip()[-1:] or "~",
        )


def _all_together(features: _Features) -> _Features:
    """The one interaction of all their variables."""
    variables = tuple(dict.fromkeys(name for each in features.values() for name in each))
    return {frozenset(variables): variables}


def _too_many() -> DataError:
    return DataError(
        "The formula has too many interactions. The limit is {most}, each of at most {order} "
        "variables. Cross fewer variables, or lower the power.",
        most=MOST_INTERACTIONS,
        order=MOST_ORDER,
    )
