"""What takes a process of its own: exit codes, signals, standard streams and start-up."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from oracles import HOUSES, gradfit_command, made_up

import gradfit

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def assert_refused(result, message, code=1):
    assert result.returncode == code, result.stderr
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_show_prints_what_fit_printed(tmp_path):
    fitted = gradfit_command("fit", "-", "--save", tmp_path / "m.json", input=HOUSES.read_text())
    assert fitted.stdout.startswith("price = ")
    assert fitted.stderr == ""
    assert gradfit_command("show", tmp_path / "m.json").stdout == fitted.stdout


def test_exit_codes():
    assert_refused(gradfit_command("fit", HOUSES, "--learning-rate", "5"), "works")
    assert_refused(gradfit_command("fit", HOUSES, "--learning-rate", "-1"), "positive")
    assert_refused(gradfit_command("fit", HOUSES, "--no-such-flag"), "No such option", 2)
    slow = ["fit", HOUSES, "--learning-rate", "1e-9"]
    assert gradfit_command(*slow, "--max-iter", "5").returncode == 0
    ran_out = gradfit_command(*slow)
    assert ran_out.returncode == 3
    assert "did not converge" in ran_out.stdout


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
def test_output_to_a_stream_that_the_shell_opened_is_appended(tmp_path, saved):
    (tmp_path / "all.csv").write_text("kept\n")
    (tmp_path / "new.csv").write_text("名,area,rooms,age,district\n甲,85,3,12,north\n", "utf-8")
    with open(tmp_path / "all.csv", "ab") as stream:
        gradfit_command("predict", saved, tmp_path / "new.csv", "-o", "/dev/stdout", stdout=stream)
    lines = (tmp_path / "all.csv").read_text("utf-8").splitlines()
    assert [line.split(",")[0] for line in lines] == ["kept", "名", "甲"]


@posix_only
def test_with_stdout_closed_a_fit_is_saved_and_predict_says_so(tmp_path):
    closed = {"stdout": None, "preexec_fn": lambda: os.close(1), "cwd": tmp_path}
    fitted = gradfit_command("fit", HOUSES, "--save", "model.json", **closed)
    assert (fitted.returncode, fitted.stderr) == (0, "")
    assert gradfit.load(tmp_path / "model.json").n_rows == 80
    assert_refused(gradfit_command("predict", "model.json", HOUSES, **closed), "is closed")


@posix_only
def test_a_terminal_is_sent_no_escape_code_from_a_cell(tmp_path, saved):
    (tmp_path / "new.csv").write_text("id,area,rooms,age,district\na\x1b[2Jb,85,3,12,north\n")
    screen, terminal = os.openpty()
    gradfit_command("predict", saved, tmp_path / "new.csv", stdout=terminal)
    shown = os.read(screen, 10_000)
    os.close(terminal)
    os.close(screen)
    assert b"a\\x1b[2Jb" in shown
    assert b"\x1b" not in shown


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
