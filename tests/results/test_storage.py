"""The model file: round trips, files from format 1, and damage."""

import json
import pickle
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import HOUSES, ROOT

import gradfit
from gradfit import DataError
from gradfit.results import storage

SAVED = ROOT / "tests" / "saved_models"
FORMAT_2, N_FUZZED = sorted((SAVED / "format_2").glob("*.json")), 40
pytestmark = pytest.mark.filterwarnings("ignore::gradfit.DataWarning")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"degree": 3, "covariance": "robust", "missing": "mean"},
        {"target": "log(price)", "features": ["log(area)", "district"], "weights": "rooms"},
        {"l1": "auto"},
        {"loss": "huber"},
        {"method": "batch", "max_iter": 5, "fit_intercept": False, "features": ["area"]},
    ],
)
def test_a_model_comes_back_whole(options, tmp_path):
    model = gradfit.fit(HOUSES, **options)
    model.save(tmp_path / "model.json")
    for loaded in (gradfit.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert storage.encoded(loaded) == (tmp_path / "model.json").read_bytes()
        assert str(loaded.summary()) == str(model.summary())
        assert_array_equal(loaded.predict(HOUSES), model.predict(HOUSES))
        assert loaded.training_sample is None


def test_a_file_is_strict_json_even_where_figures_are_undefined(tmp_path):
    gradfit.fit([1, 1, 1], [2, 2, 2]).save(tmp_path / "model.json")
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
    assert np.isnan(gradfit.load(tmp_path / "model.json").r2)


def test_a_model_is_immutable():
    model = gradfit.fit(HOUSES)
    with pytest.raises(AttributeError):
        model.r2 = 1
    with pytest.raises(ValueError, match="read-only"):
        model.coef[0] = 1


@pytest.mark.parametrize(
    "name", ["categories", "dates", "terms", "degree", "log_target", "penalty"]
)
def test_models_saved_in_format_1_still_predict(name):
    """These files are never regenerated: every later release must open them as they are."""
    expected = json.loads((SAVED / "expected.json").read_text("utf-8"))
    model = gradfit.load(SAVED / "format_1" / f"{name}.json")
    assert_allclose(model.predict(expected["rows"]), expected[name]["prediction"], rtol=1e-9)
    if "interval" in expected[name]:
        assert_allclose(model.interval(expected["rows"]), expected[name]["interval"], rtol=1e-9)
    assert model.target in str(model.summary())


@pytest.mark.parametrize("path", FORMAT_2, ids=lambda path: path.stem)
def test_models_saved_in_format_2_open_whole(path):
    """They were fitted to a made-up table, and are never regenerated."""
    saved = json.loads((SAVED / "format_2.json").read_text("utf-8"))
    model, rows, expected = gradfit.load(path), saved["rows"], saved[path.stem]
    found = {"prediction": model.predict(rows)}
    if "stderr" in expected:
        found["stderr"] = model.stderr[:5]
    if "interval" in expected:
        found["interval"] = model.interval(rows)
    for name, values in found.items():
        assert_allclose(values, np.array(expected[name], float), rtol=1e-9)
    assert model.equation() == expected["equation"]
    assert json.loads(storage.encoded(model)).keys() >= json.loads(path.read_bytes()).keys()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", FORMAT_2, ids=lambda path: path.stem)
def test_any_kind_of_file_with_one_wrong_value_works_or_is_refused(path, tmp_path):
    rng = np.random.default_rng(0)
    rows = json.loads((SAVED / "format_2.json").read_text("utf-8"))["rows"]
    junk = [None, [], {}, "", "nan", "x", 0, -1, 10**30, 1e308, True, [[1]], [0], ["x"], {"x": 1}]
    for _ in range(N_FUZZED):
        document = json.loads(path.read_bytes())
        found = list(places(document))
        node, key = found[rng.integers(len(found))]
        node[key] = junk[rng.integers(len(junk))]
        (tmp_path / "model.json").write_text(json.dumps(document))
        with suppress(DataError):
            model = gradfit.load(tmp_path / "model.json")
            assert str(model.summary())
            assert json.dumps(model.to_dict(), allow_nan=False)
            assert model.predict(rows).shape == (5,)
            assert len(model.drivers())
            assert model.interval(rows, kind="mean").shape == (5, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: "", "not a gradfit model"),
        (lambda text: "[" * 100_000, "not a gradfit model"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "newer gradfit"),
        (lambda text: text.replace('["area", ', '["__import__(area)", ', 1), "damaged"),
    ],
)
def test_a_bad_file_gets_a_clear_error(change, message, tmp_path):
    (tmp_path / "model.json").write_text(change(storage.encoded(gradfit.fit(HOUSES)).decode()))
    with pytest.raises(DataError, match=message):
        gradfit.load(tmp_path / "model.json")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "model.json", "wb") as stream:
        stream.truncate(storage.MOST_BYTES + 1)
    with pytest.raises(DataError, match="1 GiB"):
        gradfit.load(tmp_path / "model.json")


def places(node):
    for key in list(node) if isinstance(node, dict) else range(min(len(node), 2)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.filterwarnings("ignore")
def test_fuzzed_files_work_or_are_refused(tmp_path):
    rng = np.random.default_rng(0)
    text = storage.encoded(gradfit.fit(HOUSES, features=["log(area)", "district"], degree=2))
    junk = [
        None,
        [],
        {},
        "",
        "nan",
        "inf",
        "\ud800",
        0,
        -1,
        1.5,
        1e308,
        10**400,
        True,
        [[1]],
        [None],
    ]
    n_refused = 0
    for _ in range(1000):
        document = json.loads(text)
        found = list(places(document))
        node, key = found[rng.integers(len(found))]
        if rng.random() < 0.2:
            del node[key]
        else:
            node[key] = junk[rng.integers(len(junk))]
        (tmp_path / "model.json").write_text(json.dumps(document))
        try:
            model = gradfit.load(tmp_path / "model.json")
            str(model.summary()).encode()
            json.dumps(model.to_dict(), allow_nan=False)
            model.interval({"area": [90], "district": ["north"]})
        except DataError:
            n_refused += 1
    assert 500 < n_refused < 1000
