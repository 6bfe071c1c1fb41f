import click
import pytest
from click.testing import CliRunner
from oracles import HOUSES

import gradfit
from gradfit.cli.commands import app


@pytest.fixture
def saved(tmp_path):
    gradfit.fit(HOUSES).save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in this process, in the test's folder. It raises what `main` would report."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, raises=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), standalone_mode=False)
        if raises is not None:
            assert isinstance(result.exception, raises)
        elif result.exception and not isinstance(result.exception, click.exceptions.Exit):
            raise result.exception
        return result

    return invoke
