"""The command line, as a user runs it."""

import csv
import io
import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import HOUSES, ROOT, gradfit_command, made_up

import gradfit
from gradfit.cli.commands import PLOT_KINDS
from gradfit.views.plots import PANELS

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


@pytest.fixture
def saved(tmp_path):
    gradfit.fit(HOUSES).save(tmp_path / "model.json")
    return tmp_path / "model.json"


def assert_refused(result, message, code=1):
    assert result.returncode == code, result.stderr
    assert message in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    "options", [{}, {"method": "minibatch", "random_state": 3}, {"l1": "auto"}, {"loss": "huber"}]
)
def test_the_command_the_function_and_the_estimator_give_one_model(options):
    flags = [
        part for name, value in options.items() for part in (f"--{name}".replace("_", "-"), value)
    ]
    printed = json.loads(
        gradfit_command("fit", HOUSES, "--exclude", "district", "--json", *flags).stdout
    )
    frame = pd.read_csv(HOUSES)
    model = gradfit.fit(HOUSES, exclude="district", **options)
    estimator = gradfit.GDRegressor(**options).fit(frame[["area", "rooms", "age"]], frame["price"])
    assert printed["terms"] == list(model.terms) == list(estimator.model_.terms)
    assert_allclose(printed["coef"], model.coef, rtol=1e-12)
    assert_allclose(estimator.coef_, model.coef, rtol=1e-9)


def test_show_prints_what_fit_printed(tmp_path):
    fitted = gradfit_command("fit", "-", "--save", tmp_path / "m.json", input=HOUSES.read_text())
    assert fitted.stdout.startswith("price = ")
    assert fitted.stderr == ""
    assert gradfit_command("show", tmp_path / "m.json").stdout == fitted.stdout


def test_predict_writes_a_row_and_a_note_for_each_row(saved):
    result = gradfit_command("predict", saved, ROOT / "examples/new.csv", "--interval", "0.9")
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert list(rows[0])[-5:] == ["district", "prediction", "lower", "upper", "note"]
    assert [row["note"] for row in rows] == [
        "",
        "",
        "area is outside the training range",
        "age is missing",
        "district has a level not seen in training",
    ]
    assert [row["prediction"] for row in rows[3:]] == ["", ""]
    expected = gradfit.load(saved).interval([[85, 3, 12, "north"]], 0.9)
    assert_allclose([[float(rows[0]["lower"]), float(rows[0]["upper"])]], expected, rtol=1e-14)
    assert "2 of 5 rows" in result.stderr


def test_predict_keeps_the_users_cells_and_writes_no_formula(saved, tmp_path):
    (tmp_path / "new.csv").write_text("note,area,rooms,age,district\n=1+1,085.0,3,12,North\n")
    gradfit_command("predict", saved, tmp_path / "new.csv", "--output", tmp_path / "out.csv")
    header, row = csv.reader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig")))
    assert header[-1] == "note_new"
    assert row[:5] == ["'=1+1", "085.0", "3", "12", "North"]


def test_set_needs_every_column(saved):
    settings = ["--set=area=85", "--set=ROOMS=3", "--set=age=12", "--set=district=north"]
    value = gradfit_command("predict", saved, *settings).stdout.splitlines()[1].split(",")[4]
    assert_allclose(float(value), gradfit.load(saved).predict([[85, 3, 12, "north"]]))
    assert_refused(gradfit_command("predict", saved, *settings[:3]), '"district"')


def test_every_kind_of_plot_can_be_asked_for():
    assert set(PLOT_KINDS) == set(PANELS)


def test_exit_codes():
    assert_refused(gradfit_command("fit", HOUSES, "--learning-rate", "5"), "works")
    assert_refused(gradfit_command("fit", HOUSES, "--learning-rate", "-1"), "positive")
    assert_refused(gradfit_command("fit", HOUSES, "--no-such-flag"), "No such option", 2)
    slow = ["fit", HOUSES, "--learning-rate", "1e-9"]
    assert gradfit_command(*slow, "--max-iter", "5").returncode == 0
    ran_out = gradfit_command(*slow)
    assert ran_out.returncode == 3
    assert "did not converge" in ran_out.stdout


def test_compare_prints_a_row_for_each_run():
    result = gradfit_command("compare", HOUSES, "--learning-rate", "0.3", "--learning-rate", "9")
    assert [line.split()[2] for line in result.stdout.splitlines()[2:4]] == [
        "converged",
        "diverged",
    ]


def test_no_output_overwrites_an_input(tmp_path, saved):
    table = shutil.copy(HOUSES, tmp_path / "houses.csv")
    (tmp_path / "alias.csv").hardlink_to(table)
    assert_refused(gradfit_command("fit", table, "--save", tmp_path / "alias.csv"), "is an input")
    assert_refused(gradfit_command("predict", saved, table, "--output", saved), "is an input")
    with pytest.raises(gradfit.DataError, match="is an input"):
        gradfit.fit(table).save(table)
    assert table.read_bytes() == HOUSES.read_bytes()


def test_a_failed_command_changes_no_file(tmp_path, saved):
    before = saved.read_bytes()
    failing = ["--plot", tmp_path / "plot.png", "--kind", "penalty"]
    assert gradfit_command("fit", HOUSES, "-x", "age", "--save", saved, *failing).returncode == 1
    assert_refused(gradfit_command("fit", HOUSES, "--save", tmp_path / "no" / "m.json"), "folder")
    assert saved.read_bytes() == before
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


@posix_only
def test_a_full_disk_loses_nothing(tmp_path, saved):
    import resource

    def almost_full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    before = saved.read_bytes()
    result = gradfit_command("fit", HOUSES, "-x", "age", "--save", saved, preexec_fn=almost_full)
    assert_refused(result, "Cannot write")
    assert saved.read_bytes() == before
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


@posix_only
def test_a_kill_in_mid_save_leaves_the_old_model(saved):
    before = saved.read_bytes()
    script = (
        "import os, sys, gradfit; os.fsync = lambda _: os.kill(os.getpid(), 9);"
        "gradfit.fit([1, 2, 3], [2, 4, 7]).save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, saved], check=False).returncode == -9
    assert saved.read_bytes() == before


@posix_only
def test_a_closed_pipe_is_quiet_and_the_model_is_still_saved(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    result = gradfit_command("fit", HOUSES, "--save", tmp_path / "model.json", stdout=writer)
    os.close(writer)
    assert result.stderr == ""
    assert gradfit.load(tmp_path / "model.json").n_rows == 80


@posix_only
def test_a_terminal_gets_a_progress_bar_and_ctrl_c_ends_cleanly(tmp_path):
    np.savetxt(tmp_path / "rows.csv", np.column_stack(made_up(50, 2)), delimiter=",")
    screen, terminal = os.openpty()
    endless = ["--learning-rate", "1e-12", "--max-iter", "100000000", "--save", "model.json"]
    process = subprocess.Popen(
        [sys.executable, "-m", "gradfit", "fit", "rows.csv", *endless],
        cwd=tmp_path,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    shown = b""
    while b"Descending" not in shown:
        shown += os.read(screen, 1000)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    assert b"Traceback" not in os.read(screen, 100_000)
    os.close(screen)
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["fit", "--help"], "numpy"),
        (["fit", str(HOUSES)], "numba matplotlib pandas sklearn scipy.stats dask"),
    ],
)
def test_nothing_heavy_loads_before_it_is_needed(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "gradfit", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    assert not {line.rpartition("|")[2].strip() for line in lines} & set(unwanted.split())
