"""The language of a command: its output, its help and its errors in usage."""

import gc
import re
import signal
import sys

import pytest
from oracles import ROOT
from rich.cells import cell_len

from gradfit.cli import main
from gradfit.cli.commands import app

FLATS = ROOT / "examples/二手房.csv"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """`main` in this process, without its settings for a whole process. It gives code and text."""
    monkeypatch.chdir(tmp_path)
    for module, name in (gc, "freeze"), (gc, "set_threshold"), (signal, "signal"):
        monkeypatch.setattr(module, name, lambda *_: None)

    def invoke(*arguments):
        monkeypatch.setattr(sys, "argv", ["gradfit", *map(str, arguments)])
        code = 0
        try:
            main()
        except SystemExit as stop:
            code = stop.code
        return code, "".join(capsys.readouterr())

    return invoke


def test_the_flag_outranks_the_variable_and_that_the_locale(run, monkeypatch):
    assert "std. error" in run("fit", FLATS)[1]
    monkeypatch.setenv("LANGUAGE", "zh_CN")
    assert "标准误" in run("fit", FLATS)[1]
    monkeypatch.setenv("GRADFIT_LANGUAGE", "en")
    assert "std. error" in run("fit", FLATS)[1]
    assert "标准误" in run("fit", FLATS, "--language=zh")[1]
    assert "标准误" in run("--language", "zh", "fit", FLATS)[1]


@pytest.mark.parametrize(
    ("arguments", "chinese", "english"),
    [
        (["show", "model.json", "--drivers"], "最重要的特征", "What matters most"),
        (["show", "model.json", "model.json"], "括号内为标准误", "Standard errors in brackets"),
        (["score", "model.json", FLATS], "均方根误差", "Root mean square error"),
        (["diagnose", "model.json", FLATS], "影响最大的行", "The most influential"),
        (["predict", "model.json", "new.csv"], "说明：1 行中有", "Note: Could not predict"),
        (["predict", "model.json", "none.csv"], "错误：找不到文件", "Error: There is no file"),
        (["fit", FLATS, "--like", "model.json"], "标准误", "std. error"),
    ],
)
def test_a_saved_model_speaks_its_own_unless_told(run, tmp_path, arguments, chinese, english):
    run("fit", FLATS, "--language", "zh", "--save", "model.json")
    (tmp_path / "new.csv").write_text("面积,卧室数,楼龄,城区\n90,2,5,城北\n", "utf-8")
    assert chinese in run(*arguments)[1]
    assert english in run(*arguments, "--language", "en")[1]


@pytest.mark.parametrize("command", [[], *([name] for name in app.commands)], ids=str)
def test_help_is_chinese_and_fits_the_terminal(run, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "72")
    code, text = run(*command, "--help", "--language", "zh")
    assert (code, text[:3]) == (0, "用法：")
    assert not re.search(r"\b(the|Default|Options|Show)\b", text)
    assert max(map(cell_len, text.splitlines())) <= 72


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["fit"], "缺少 FILES。"),
        (["fitt"], "没有“fitt”这个命令。请试试 fit。"),
        (["fit", "a", "--zzzzzz"], "没有 --zzzzzz 这个选项。"),
        (["show", "a", "--dialec"], "没有 --dialec 这个选项。是不是 --dialect"),
        (["fit", "a", "--degree"], "--degree 需要一个取值。"),
        (["fit", "a", "--json=1"], "--json 不接受取值。"),
        (["fit", "a", "--degree", "x"], "--degree 必须是整数。"),
        (["fit", "a", "--tol", "x"], "--tol 必须是数值。"),
        (["fit", "a", "--steps", "-1"], "--steps 必须是不小于 0 的整数。"),
        (["show", "a", "--format", "x"], "--format 必须是 text、markdown 或 latex。"),
        (["predict", "a"], "请给出数据文件"),
    ],
)
def test_errors_in_usage(run, arguments, reason):
    code, text = run("--language", "zh", *arguments)
    assert code == 2
    assert re.match(f"(用法：.*\n运行.*查看帮助。\n\n)?错误：{reason}", text)
