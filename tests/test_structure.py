"""Rules of the source's layout that the layers of import-linter do not cover."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter

import pytest
from oracles import ROOT

SOURCE = ROOT / "src"
TREES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text("utf-8")
    )
    for path in SOURCE.rglob("*.py")
}


def imported(node):
    """The modules that this code imports when it runs, and so not under TYPE_CHECKING."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.ImportFrom):
        for name in node.names:
            yield next(
                filter(TREES.__contains__, [f"{node.module}.{name.name}", node.module]), None
            )
    for child in ast.iter_child_nodes(node):
        yield from imported(child)


def test_no_files_import_one_another():
    graph = {name: set(imported(tree)) - {name, None, "gradfit"} for name, tree in TREES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(TREES)


def test_no_public_class_name_stands_for_two_things():
    nodes = (node for tree in TREES.values() for node in tree.body)
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1 and name[0] != "_"] == []


def test_a_type_checker_knows_the_options_of_fit(tmp_path):
    mypy = pytest.importorskip("mypy")
    calls = ["learning_rate=0.1, method='batch'", "learnin_rate=0.1", "method='bach'"]
    lines = ["import gradfit", *(f"gradfit.fit('a.csv', {each})" for each in calls)]
    (tmp_path / "user.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", mypy.__name__, "--follow-imports=silent", tmp_path / "user.py"]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    assert {line.split(".py:")[1][0] for line in printed.splitlines() if "error:" in line} == {
        *"34"
    }


def test_no_file_name_stands_for_two_things():
    counts = Counter(path.name for path in SOURCE.rglob("*.py"))
    assert [name for name, count in counts.items() if count > 1] == ["__init__.py"]
