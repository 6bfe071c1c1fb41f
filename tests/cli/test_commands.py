"""Each command against the library call that it stands for."""

import csv
import io
import json
import shutil
import sqlite3

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import HOUSES, ROOT

import gradfit
from gradfit import DataError
from gradfit.cli import csv_output
from gradfit.cli.commands import COMPARED, PLOT_KINDS, app
from gradfit.comparison.combinations import VARIED
from gradfit.options import DECLARED
from gradfit.views.plots import PANELS

pytestmark = pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
NEW = ROOT / "examples/new.csv"


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def files_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_commands_offer_all_that_the_library_does(run):
    assert (set(PLOT_KINDS), COMPARED) == (set(PANELS), VARIED)
    assert set(DECLARED) <= {parameter.name for parameter in app.commands["fit"].params}
    listed = run("--help").stdout
    for name in app.commands:
        assert f"  {name}  " in listed
        assert run(name, "-h").stdout.startswith("Usage: ")


@pytest.mark.parametrize(
    "options", [{}, {"method": "minibatch", "random_state": 3}, {"l1": "auto"}, {"loss": "huber"}]
)
def test_the_command_the_function_and_the_estimator_give_one_model(options, run):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    printed = json.loads(run("fit", HOUSES, "--exclude", "district", "--json", *flags).stdout)
    frame = pd.read_csv(HOUSES)
    model = gradfit.fit(HOUSES, exclude="district", **options)
    estimator = gradfit.GDRegressor(**options).fit(frame[["area", "rooms", "age"]], frame["price"])
    assert printed["terms"] == list(model.terms) == list(estimator.model_.terms)
    assert_allclose(printed["coef"], model.coef, rtol=1e-12)
    assert_allclose(estimator.coef_, model.coef, rtol=1e-9)


def test_lists_and_pairs_reach_the_fit(run):
    flags = ["-f", "price ~ area*district", "--baseline", "district=north", "--cluster", "age"]
    flags += ["--na-values", "-200", "--na-values", "26", "--where", "area < 150"]
    printed = json.loads(run("fit", HOUSES, "--json", *flags).stdout)
    model = gradfit.fit(
        HOUSES,
        formula="price ~ area*district",
        baseline={"district": "north"},
        cluster="age",
        na_values=[-200, 26],
        where="area < 150",
    )
    assert (printed["n_rows"], printed["baselines"]) == (model.n_rows, {"district": "north"})
    assert_allclose(printed["conf_int"], model.conf_int())


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--baseline", "north"], "district=north"),
        (["--baseline", "district=north", "--baseline", "district=south"], "two levels"),
        (["--cluster=age", "--cluster=area", "--cluster=rooms"], "one or two"),
        (["--kind", "cost"], "--plot"),
        (["--plot", "fit.jpg"], ".png, .svg or .pdf"),
        (["-o", "terms.xlsx"], "plain text"),
        (["--anova", "--drivers", "-o", "both.csv"], "one table"),
        (["--save", "no/model.json"], "folder"),
    ],
)
def test_flags_that_cannot_work_are_refused(flags, words, run):
    with pytest.raises(DataError, match=words):
        run("fit", HOUSES, *flags)


def test_further_tables_are_printed_and_written(run, tmp_path):
    model = gradfit.fit(HOUSES)
    printed = run("fit", HOUSES, "--anova", "--drivers", "--test", "age = 0").stdout
    for part in (model.anova(), model.drivers(), model.test("age = 0")):
        assert str(part) in printed
    run("fit", HOUSES, "-o", "coefficients.csv")
    assert_allclose(pd.read_csv(tmp_path / "coefficients.csv")["upper"], model.conf_int()[:, 1])


def test_absorbed_effects_are_written_and_predicted_with(run, tmp_path):
    run("fit", HOUSES, "-x", "area", "--absorb", "district", "--save", "model.json")
    run("show", "model.json", "--effects", "district", "-o", "effects.csv")
    model, effects = gradfit.load("model.json"), pd.read_csv(tmp_path / "effects.csv", index_col=0)
    (row,) = rows_of(run("predict", "model.json", "--set=area=85", "--set=district=north").stdout)
    assert_allclose(float(row["prediction"]), model.theta @ [1, 85] + effects["effect"]["north"])


def test_steps_are_those_of_a_loop_by_hand(run, tmp_path):
    (tmp_path / "line.csv").write_text("x,y\n1,5\n2,7\n3,9\n4,11\n5,13\n")
    flags = ["--scaling=none", "--learning-rate=0.01", "--steps=2", "--json"]
    steps = json.loads(run("fit", "line.csv", *flags).stdout)["steps"]
    X, y, theta = np.vander(np.arange(1, 6), 2, True), np.arange(5, 14, 2), np.zeros(2)
    assert steps["step"] == [0, 1, 2]
    for step, *figures in zip(*steps.values(), strict=True):
        errors = X @ theta - y
        assert figures == pytest.approx([errors @ errors / 10, *theta, *X.T @ errors / 5]), step
        theta -= 0.01 * X.T @ errors / 5


def test_a_divergence_is_drawn_and_listed_but_not_saved(run, tmp_path):
    flags = ["--save=model.json", "--plot=cost.png", "--kind=cost", "--animate=up.gif", "--steps=3"]
    result = run("fit", HOUSES, "--learning-rate=1.5", *flags, raises=gradfit.DivergenceError)
    assert files_in(tmp_path) == ["cost.png", "up.gif"]
    assert result.stdout.startswith("Steps")


def test_like_repeats_a_saved_models_options(run, tmp_path):
    options = {"formula": "log(price) ~ log(area) + district", "l2": 0.01}
    gradfit.fit(pd.read_csv(HOUSES)[:40], **options).save(tmp_path / "old.json")
    printed = json.loads(run("fit", HOUSES, "--like", "old.json", "--json").stdout)
    assert_allclose(printed["coef"], gradfit.fit(HOUSES, **options).coef)
    printed = json.loads(run("fit", HOUSES, "--like", "old.json", "--l2", "0.5", "--json").stdout)
    assert_allclose(printed["coef"], gradfit.fit(HOUSES, **options | {"l2": 0.5}).coef)


def test_predict_writes_a_row_and_a_note_for_each_row(run, saved):
    result = run("predict", saved, NEW, "--interval", "0.9")
    rows = rows_of(result.stdout)
    assert list(rows[0])[-5:] == ["district", "prediction", "lower", "upper", "note"]
    assert [row["note"] for row in rows] == [
        *("", "", "area is outside the training range"),
        *("age is missing", "district has a level not seen in training"),
    ]
    assert [row["prediction"] for row in rows[3:]] == ["", ""]
    expected = gradfit.load(saved).interval([[85, 3, 12, "north"]], 0.9)
    assert_allclose([[float(rows[0]["lower"]), float(rows[0]["upper"])]], expected, rtol=1e-14)
    assert "2 of 5 rows" in result.stderr


def test_the_parts_of_a_prediction_add_up_to_it(run, saved):
    table = pd.read_csv(io.StringIO(run("predict", saved, HOUSES, "--explain").stdout))
    assert_allclose(table.filter(like="part:").sum(axis=1), table["prediction"])


def test_predict_keeps_the_users_cells_and_writes_no_formula(run, saved, tmp_path):
    (tmp_path / "new.csv").write_text("note,area,rooms,age,district\n=1+1,085.0,3,12,North\n")
    run("predict", saved, "new.csv", "--output", "out.csv")
    header, row = csv.reader(io.StringIO((tmp_path / "out.csv").read_text("ascii")))
    assert header[-1] == "note_new"
    assert row[:5] == ["'=1+1", "085.0", "3", "12", "North"]


def test_a_file_is_marked_as_utf8_however_late_it_needs_to_be(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_output, "_BLOCK_BYTES", 4)
    pieces = ["name\n", "plain rows\n", "甲\n", "乙\n"]
    with csv_output.csv_output(tmp_path / "out.csv") as output:
        for piece in pieces:
            output.write(piece.encode())
    assert (tmp_path / "out.csv").read_bytes() == "".join(pieces).encode("utf-8-sig")


def test_set_needs_every_column(run, saved):
    settings = ["--set=area=85", "--set=ROOMS=3", "--set=age=12", "--set=district=north"]
    (row,) = rows_of(run("predict", saved, *settings).stdout)
    assert_allclose(float(row["prediction"]), gradfit.load(saved).predict([[85, 3, 12, "north"]]))
    with pytest.raises(DataError, match='"district"'):
        run("predict", saved, *settings[:3])


def test_score_and_diagnose_print_write_and_give_json(run, saved, tmp_path):
    model = gradfit.load(saved)
    assert run("score", saved, HOUSES).stdout == f"{model.score(HOUSES)}\n"
    printed = json.loads(run("score", saved, HOUSES, "--json", "-o", "score.csv").stdout)
    assert_allclose(pd.read_csv(tmp_path / "score.csv")["rmse"], printed["rmse"])
    printed = json.loads(
        run("diagnose", saved, HOUSES, "--top=3", "--json", "-o", "rows.csv").stdout
    )
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert (
        list(rows["row"]) == printed["rows"]["row"] == list(model.diagnose(HOUSES).rows["row"][:3])
    )
    assert rows["place"][0].startswith(f"line {rows['row'][0] + 1} of")


def test_show_prints_sql_and_nothing_else(run, saved):
    database, table = sqlite3.connect(":memory:"), pd.read_csv(HOUSES)
    table.to_sql("houses", database)
    found = database.execute(f"select {run('show', saved, '--sql').stdout} from houses").fetchall()
    database.close()
    assert_allclose(np.ravel(found), gradfit.load(saved).predict(table))
    with pytest.raises(DataError, match="one model"):
        run("show", saved, saved, "--sql")


def test_show_sets_models_side_by_side(run, tmp_path):
    table = pd.read_csv(HOUSES).rename(columns={"age": "a|g_e & <b>%"})
    gradfit.fit(table, features=["area"]).save(tmp_path / "small.json")
    gradfit.fit(table, covariance="robust").save(tmp_path / "big.json")
    lines = run("show", "small.json", "big.json").stdout.splitlines()
    assert lines[0].split() == ["term", "small", "big"]
    assert lines[4].split() == ["area", "2503***", "2395***"]
    assert lines[-2].split() == ["standard", "errors", "classical", "robust", "(HC1)"]
    assert r"a\|g\_e \& \<b\>%" in run("show", "small.json", "big.json", "--format=markdown").stdout
    run("show", "big.json", "--format=latex", "-o", "table.tex")
    escaped = r"a\textbar{}g\_e \& \textless{}b\textgreater{}\%"
    assert escaped in (tmp_path / "table.tex").read_text("utf-8")
    assert list(json.loads(run("show", "small.json", "big.json", "--json").stdout)) == [
        "small.json",
        "big.json",
    ]


def test_compare_has_a_row_for_each_combination(run, tmp_path):
    flags = ["--learning-rate=0.3", "--learning-rate=9", "--scaling=standard", "--scaling=minmax"]
    printed = run("compare", HOUSES, *flags, "-o", "runs.csv").stdout.splitlines()
    table = pd.read_csv(tmp_path / "runs.csv")
    assert list(table["scaling"]) == ["standard", "standard", "minmax", "minmax"]
    assert list(table["outcome"]) == ["converged", "diverged"] * 2
    assert [line.split()[3] for line in printed[2:6]] == list(table["outcome"])


def test_no_output_overwrites_an_input(run, tmp_path, saved):
    table = shutil.copy(HOUSES, tmp_path / "houses.csv")
    (tmp_path / "alias.csv").hardlink_to(table)
    for arguments in (
        ["fit", table, "--save", "alias.csv"],
        ["predict", saved, table, "--output", saved],
        ["diagnose", saved, table, "--output", table],
        ["compare", table, "--report", table],
    ):
        with pytest.raises(DataError, match="is an input"):
            run(*arguments)
    with pytest.raises(DataError, match="is an input"):
        gradfit.fit(table).save(table)
    assert table.read_bytes() == HOUSES.read_bytes()


def test_a_failed_command_changes_no_file(run, tmp_path, saved):
    before = saved.read_bytes()
    with pytest.raises(DataError, match="penalty"):
        run("fit", HOUSES, "-x", "age", "--save", saved, "--plot", "plot.png", "--kind", "penalty")
    assert saved.read_bytes() == before
    assert files_in(tmp_path) == ["model.json"]
