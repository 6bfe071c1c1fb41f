"""A message in either language: its punctuation, its travels, and its lines."""

import os
import pickle
import random
import subprocess
import sys

import pytest
from rich.cells import cell_len

from gradfit import DataError
from gradfit.language import language_of_locale, speaking
from gradfit.messages import Caution, Message, Private, sentences
from gradfit.wording import paragraph, wrapped

NO_COLUMN = "There is no column {name:q}. The columns are {names:q}."


def test_chinese_has_its_own_lists_quotes_and_sentences():
    message = Message(NO_COLUMN, name="价", names=["a", "b", "c"])
    both = sentences([message, Message("Check")])
    assert both == 'There is no column "价". The columns are "a", "b" and "c". Check'
    assert both.reworded("zh") == "没有名为“价”的列。现有的列是“a”、“b”和“c”。Check"
    assert both.reworded("zh").reworded("en") == both


@pytest.mark.parametrize(
    ("source", "expected"), [("a.csv", "a.csv 第 1,200 行"), ("房价", "房价第 1,200 行")]
)
def test_a_space_parts_chinese_from_latin_only(source, expected):
    assert Message("line {n} of {source}", n=1200, source=source).reworded("zh") == expected


def test_users_text_is_never_translated_or_filled_in():
    with speaking("zh"):
        assert Message("Note: {note}", note="cost {note}") == "说明：cost {note}"
        assert Message("") == ""


def test_a_message_keeps_its_language_and_kind_in_a_pickle():
    note = Caution("Note: {note}", note=Private("secret", Message("cost"))).reworded("zh")
    copy = pickle.loads(pickle.dumps(note))
    assert (copy, type(copy), copy.shared()) == ("说明：secret", Caution, "说明：代价")


def test_an_error_from_elsewhere_leaves_in_the_innermost_language():
    english = pickle.dumps(DataError("Error: {reason}", reason=Message("no unit")))
    with pytest.raises(DataError) as caught, speaking("en"), speaking("zh"):
        raise pickle.loads(english)
    assert str(pickle.loads(pickle.dumps(caught.value))) == "错误：无单位"


def test_english_loads_no_catalogue():
    code = (
        "import sys, gradfit; gradfit.DataError('a {b}', b=1); sys.exit('gettext' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "C"}, None),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "zh_CN:en"}, "zh"),
        ({"LANG": "de_DE.UTF-8"}, None),
    ],
)
def test_the_locale(variables, expected, monkeypatch):
    monkeypatch.setattr(os, "environ", variables)
    assert language_of_locale() == expected


def test_lines_fit_and_never_start_with_closing_punctuation():
    pieces = ["梯度下降", "，", "学习率。", "（如“城区[城南]”）、", " tol ", "log(面积)", " 12 行"]
    generator = random.Random(0)
    for _ in range(300):
        text, room = "先" + "".join(generator.choices(pieces, k=30)), generator.randint(30, 60)
        lines = wrapped(text, room)
        assert "".join(lines).replace(" ", "") == text.replace(" ", "")
        assert all(cell_len(line) <= room for line in lines)
        assert not any(line[0] in "，。、）”])" or line[-1] in "（“" for line in lines)


def test_a_paragraph_follows_the_terminal(monkeypatch):
    assert list(map(cell_len, paragraph("梯" * 60, "- ").split("\n"))) == [88, 36]
    monkeypatch.setenv("COLUMNS", "50")
    assert list(map(cell_len, paragraph("梯" * 60, "- ").split("\n"))) == [50, 50, 26]
