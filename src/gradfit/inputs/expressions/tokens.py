"""Split the text of a term or a formula into names, numbers, quoted texts and signs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""`(?P<name>[^`]+)`
    | (?P<text>"[^"]*"|'[^']*'|“[^”]*”|‘[^’]*’)
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)
    | (?P<word>[^\W\d][\w.]*)
    | (?P<sign>%in%|\*\*|&&|\|\||<>|[<>=!＜＞＝！][=＝]|\S)""",
    re.VERBOSE,
)
_FULL_WIDTH = str.maketrans("（）［］＋－−＊／×÷＾＜＞＝！＆｜，、：～", "()[]+--*/*/^<>=!&|,,:~")
_SYNONYMS = {
    "**": "^", "&&": "&", "||": "|", "=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=",
}  # fmt: skip


class Token(NamedTuple):
    kind: str
    """`word`, `name` (in backticks), `number`, `text` (in quotes), `sign` or `end`."""
    value: str
    start: int
    end: int


class Tokens:
    """The tokens of a text, and how far a parser has read."""

    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0
        self.all = [*_split(text), Token("end", "", len(text), len(text))]
        self._closing: dict[int, int] = {}
        opened = []
        for position, token in enumerate(self.all):
            if token[:2] == ("sign", "("):
                opened.append(position)
            elif token[:2] == ("sign", ")") and opened:
                self._closing[opened.pop()] = position

    def peek(self, ahead: int = 0) -> Token:
        return self.all[min(self.position + ahead, len(self.all) - 1)]

    def take(self) -> Token:
        token = self.peek()
        self.position += 1
        return token

    def sign(self, ahead: int = 0) -> str:
        """The next token if it is a sign, and otherwise the empty string."""
        token = self.peek(ahead)
        return token.value if token.kind == "sign" else ""

    def accept(self, *signs: str) -> str:
        """Take the next token if it is one of these signs."""
        return self.take().value if self.sign() in signs else ""

    def bracketed(self) -> list[Token]:
        """From the bracket that comes next to its partner. Empty if there is no such pair."""
        return self.all[self.position : self._closing.get(self.position, -1) + 1]

    def rest(self) -> str:
        return self.text[self.peek().start :]


def _split(text: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup or ""
        value = match[kind]
        if kind == "sign":
            value = value.translate(_FULL_WIDTH)
            value = _SYNONYMS.get(value, value)
        yield Token(kind, value[1:-1] if kind == "text" else value, *match.span())
