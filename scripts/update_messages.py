"""Bring the Chinese catalogue up to date with the source, compile it, and list what is left to do.

Run it with `make messages`. Then, in src/gradfit/catalogue/zh.po, fill in each empty `msgstr`, and
correct each one marked `fuzzy` and delete the mark. Run it again, and commit zh.po and zh.mo.
"""

import ast
import io
import sys
from collections.abc import Iterator
from pathlib import Path

from babel.messages import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po
from jinja2 import Environment, nodes

from gradfit.messages import PLACEHOLDER

SOURCE = Path(__file__).resolve().parents[1] / "src/gradfit"
PO, MO = SOURCE / "catalogue/zh.po", SOURCE / "catalogue/zh.mo"
MAKERS = {"Message", "Caution", "DataError"}


def calls() -> Iterator[tuple[str, str | ast.expr | nodes.Expr]]:
    """Where each message is made, and its template, or the expression that stands in its place."""
    trees = {path: ast.parse(path.read_bytes()) for path in sorted(SOURCE.rglob("*.py"))}
    found = [(path, node) for path, tree in trees.items() for node in ast.walk(tree)]
    makers = MAKERS | {
        node.name
        for _, node in found
        if isinstance(node, ast.ClassDef) and MAKERS & set(map(ast.unparse, node.bases))
    }
    for path, node in found:
        is_call = isinstance(node, ast.Call) and node.args
        if is_call and getattr(node.func, "id", getattr(node.func, "attr", None)) in makers:
            first = node.args[0]
            template = first.value if isinstance(first, ast.Constant) else first
            yield f"{path.relative_to(SOURCE).as_posix()}:{node.lineno}", template
    for path in sorted(SOURCE.rglob("*.html")):
        for call in Environment().parse(path.read_text("utf-8")).find_all(nodes.Call):
            if getattr(call.node, "name", None) in MAKERS:
                first = call.args[0]
                template = first.value if isinstance(first, nodes.Const) else first
                yield f"{path.relative_to(SOURCE).as_posix()}:{call.lineno}", template


def read() -> Catalog:
    with PO.open("rb") as stream:
        return read_po(stream, abort_invalid=True)


def placeholders(template: str) -> set[tuple[str, str]]:
    """Each name and its format. Forms for one and for many count only if they show the number."""
    return {
        (name, "" if "|" in spec else spec)
        for name, spec in PLACEHOLDER.findall(template)
        if "#" in spec or "|" not in spec
    }


def faults(catalogue: Catalog, templates: set[str]) -> Iterator[str]:
    for template in sorted(templates):
        entry = catalogue.get(template)
        if entry is None or not entry.string:
            yield f"no translation: {template}"
        elif entry.fuzzy:
            yield f"fuzzy: {template}"
        elif placeholders(entry.string) != placeholders(template):
            yield f"other placeholders: {template}"
    for entry in [*catalogue, *catalogue.obsolete.values()]:
        if entry.id and entry.id not in templates:
            yield f"obsolete: {entry.id}"


def compiled(catalogue: Catalog) -> bytes:
    stream = io.BytesIO()
    write_mo(stream, catalogue)
    return stream.getvalue()


def main() -> None:
    templates = {template for _, template in calls() if isinstance(template, str)}
    catalogue = read()
    extracted = Catalog(creation_date=catalogue.creation_date)
    for template in templates:
        extracted.add(template)
    catalogue.update(extracted)
    for entry in catalogue:
        entry.flags &= {"fuzzy"}  # Babel's guesses at a format do not apply to these placeholders.
    with PO.open("wb") as stream:
        write_po(stream, catalogue, width=0, sort_output=True, ignore_obsolete=True)
    catalogue = read()
    MO.write_bytes(compiled(catalogue))
    sys.exit("\n".join(faults(catalogue, templates)) or None)


if __name__ == "__main__":
    main()
