"""Every example in the manual and in the docstrings runs, and prints what it says."""

import doctest
import importlib
import re
import shlex
import shutil

import pytest
from oracles import ROOT, gradfit_command

from gradfit.options import DECLARED

PAGES = [*sorted(ROOT.glob("README*.md")), *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "src").rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


def run_console(block):
    """Run each `$ gradfit` line. Times and rounding-level gaps differ from run to run."""
    for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, _, shown = example.replace("\\\n", "").partition("\n")
        program, *arguments = shlex.split(command, comments=True)
        if program == "gradfit" and "--show" not in arguments:
            result = gradfit_command(*arguments)
            assert result.returncode == shown.startswith("Error"), result.stderr
            shown = re.sub(r"[\d.]+ ms\b|[\d.]+e-1\d|1\d(?= digits)", "...", shown)
            shown = re.sub(r"(\.\d{4})\d{4,}", r"\1...", shown)
            printed = result.stdout + result.stderr
            assert not shown.strip() or doctest.OutputChecker().check_output(shown, printed, FLAGS)


@pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_and_links_of_a_page_work(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        elif language == "console":
            run_console(block)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed
            names = test.globs
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings(module):
    failed, attempted = doctest.testmod(importlib.import_module(module), optionflags=FLAGS)
    assert attempted > failed == 0


def test_the_reference_lists_every_option():
    text = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in DECLARED if f"`{name}`" not in text] == []
