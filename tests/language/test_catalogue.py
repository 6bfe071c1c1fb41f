"""Every message is a literal with a translation. `make messages` lists what is left to do."""

import ast
import gettext
import io
import runpy

import pytest
from babel.messages import Catalog
from oracles import ROOT

script = runpy.run_path(str(ROOT / "scripts/update_messages.py"))


@pytest.fixture(scope="module")
def calls():
    return list(script["calls"]())


@pytest.fixture(scope="module")
def catalogue():
    return script["read"]()


def test_every_message_has_a_translation_with_its_placeholders(calls, catalogue):
    templates = {template for _, template in calls if isinstance(template, str)}
    assert {"Play", "The path", "Every run"} <= templates  # The last is in a page's template.
    assert list(script["faults"](catalogue, templates)) == []


def test_every_template_is_a_literal(calls):
    """An error may also be given a finished message."""
    finished = ("sentences(", "column.problem")
    computed = [
        place
        for place, template in calls
        if not isinstance(template, str)
        and not place.startswith("errors.py")
        and not (isinstance(template, ast.expr) and ast.unparse(template).startswith(finished))
    ]
    assert computed == []


def test_the_compiled_catalogue_is_that_of_the_source(catalogue):
    def entries(content):  # The header names Babel's version.
        return gettext.GNUTranslations(io.BytesIO(content))._catalog | {"": ""}

    assert entries(script["MO"].read_bytes()) == entries(script["compiled"](catalogue))


def test_each_fault_is_found():
    catalogue = Catalog()
    catalogue.add("{n:# row|# rows} of {name:q}, {n:it|them}", "{name:q}的{n}行")
    catalogue.add("a {x}", "")
    catalogue.add("b {x}", "乙{x}", flags=["fuzzy"])
    catalogue.add("c {x:q}", "丙{x}")
    catalogue.add("d {x}", "丁{y}")
    templates = {entry.id for entry in catalogue if entry.id} | {"e"}
    catalogue.add("f", "己")
    assert list(script["faults"](catalogue, templates)) == [
        "no translation: a {x}",
        "fuzzy: b {x}",
        "other placeholders: c {x:q}",
        "other placeholders: d {x}",
        "no translation: e",
        "obsolete: f",
    ]
