"""Whatever a model with effects shows accounts for them, or is refused with a reason."""

import json
import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from panels.made_up import panel

import gradfit

FORMULA = "y ~ x + z | worker + firm"


@pytest.fixture(scope="module")
def table():
    return panel(0)


@pytest.fixture(scope="module")
def model(table):
    return gradfit.fit(table, formula=FORMULA)


def test_an_unknown_level_has_no_prediction(model, table):
    new = table.head(3).assign(firm=[table["firm"][0], 99, np.nan])
    with pytest.warns(gradfit.DataWarning, match='"firm" has a level not seen in training in 2'):
        assert_allclose(model.predict(new), [model.predict(table)[0], np.nan, np.nan])
    with pytest.raises(gradfit.DataError, match="worker"):
        model.predict(table.drop(columns="worker"))
    with pytest.warns(gradfit.DataWarning, match="Left out 3 of 160 rows"):
        model.score(table.assign(firm=table["firm"].mask(table.index < 3, 99)))


def test_levels_that_no_row_linked_are_in_doubt():
    table = panel(0, "disconnected")
    model = gradfit.fit(table, formula=FORMULA)
    assert any("3 sets that no row links" in note for note in model.notes)
    with pytest.warns(gradfit.DataWarning, match="no training row links its absorbed levels in 5"):
        model.predict(table.head(5).assign(firm=lambda t: (t["firm"] + 1) % 12))


def test_scores_parts_and_drivers_include_the_effects(model, table):
    score, parts = model.score(table), model.explain(table).to_pandas()
    assert_allclose(score.r2, model.r2, rtol=1e-10)
    lower, upper = model.interval(table).T
    assert score.coverage == table["y"].between(lower, upper).mean()
    assert list(parts) == ["base", "x", "z", "worker", "firm"]
    assert_allclose(parts.sum(axis=1), model.predict(table), rtol=1e-12)
    drivers = model.drivers()
    assert_allclose(drivers["importance"], parts[drivers["feature"]].std(ddof=0), rtol=1e-10)


def test_refitting_and_pickling(model, table):
    again = gradfit.fit(table, target="y", features=["x", "z"], absorb=["worker", "firm"])
    assert_allclose(again.refit(panel(1)).coef, model.refit(panel(1)).coef)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(table), model.predict(table))


def test_levels_with_one_row_change_no_coefficient(model, table):
    more = table.copy()
    more.loc[len(more)] = table.loc[0]
    more.loc[len(more) - 1, ["worker", "y"]] = 9999, table["y"].median()
    found = gradfit.fit(more.astype({"worker": int, "firm": int}), formula=FORMULA)
    assert_allclose([found.coef, found.stderr], [model.coef, model.stderr], rtol=1e-9)
    assert found.n_rows == model.n_rows + 1
    assert any(note.startswith("Levels with only one row") for note in found.notes)


def test_a_rate_that_is_too_large_diverges_as_in_any_fit(table):
    with pytest.raises(gradfit.DivergenceError):
        gradfit.fit(table, formula=FORMULA, learning_rate=5)


def test_a_target_that_the_effects_explain(table):
    model = gradfit.fit(table.assign(y=np.sqrt(table["firm"])), formula=FORMULA)
    assert (model.r2, model.coef.tolist()) == (1, [0, 0])
    assert any('explain the target "y" completely' in note for note in model.notes)
    assert not any("is constant" in note for note in model.notes)


def test_a_level_for_every_row_leaves_no_standard_errors(table):
    model = gradfit.fit(table, formula="y ~ x | worker:year")
    assert model.stderr is None
    assert_allclose(model.predict(table), table["y"])


def test_what_cannot_account_for_the_effects_is_refused(model, table, monkeypatch):
    with pytest.raises(gradfit.DataError, match='Choose "worker" or "firm"'):
        model.effects("year")
    with pytest.raises(gradfit.DataError, match="cover only the coefficients"):
        gradfit.fit(table, formula=FORMULA, cluster="worker").interval(table)
    monkeypatch.setattr("gradfit.analysis.sql._MOST_ABSORBED_LEVELS", 50)
    with pytest.raises(gradfit.DataError, match="at most 50 of them, and this model has 52"):
        model.to_sql()
    monkeypatch.setattr("gradfit.effects.effect_leverage._MOST_OTHER_LEVELS", 11)
    large = gradfit.fit(table, formula=FORMULA)
    for use in (large.interval, large.diagnose, partial(large.refit, covariance="hc3")):
        with pytest.raises(gradfit.DataError, match="at most 11 levels together"):
            use(table)
    assert large.score(table).coverage is None


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"absorb": "year"}, "Give only one"),
        ({"cv": 3}, "held-out row"),
        ({"l1": "auto"}, "held-out row"),
        ({"loss": "huber"}, "only by least squares"),
        ({"fit_intercept": False}, "include a constant"),
        ({"formula": "y ~ x | y"}, "target"),
        ({"formula": "y ~ x | frim"}, "firm"),
    ],
)
def test_options_that_cannot_go_with_effects(table, options, reason):
    with pytest.raises(gradfit.DataError, match=reason):
        gradfit.fit(table, **{"formula": FORMULA, **options})


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.pop("fixed_effects"),
        lambda file: file["fixed_effects"]["values"][1].pop(),
        lambda file: file["fixed_effects"].update(sets=[[0], [0]]),
        lambda file: file["design"]["absorbed"].pop("levels"),
        lambda file: file["design"]["absorbed"]["levels"][0][0].append("x"),
        lambda file: file["design"]["absorbed"]["columns"].pop("firm"),
        lambda file: file["inference"].update(n_absorbed=10**6),
    ],
)
def test_a_damaged_file_is_refused(model, tmp_path, damage):
    model.save(path := tmp_path / "model.json")
    damage(document := json.loads(path.read_text()))
    path.write_text(json.dumps(document))
    with pytest.raises(gradfit.DataError, match="damaged"):
        gradfit.load(path)
