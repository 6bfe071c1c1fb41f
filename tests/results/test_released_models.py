"""Models that the first release saved open whole, and predict as they did there."""

import json

import pytest
from numpy.testing import assert_allclose
from oracles import ROOT

import gradfit

SAVED = ROOT / "tests" / "saved_models"
RELEASED = json.loads((SAVED / "released.json").read_text("utf-8"))
pytestmark = pytest.mark.filterwarnings("ignore::gradfit.DataWarning")


@pytest.mark.parametrize("name", sorted(RELEASED.keys() - {"about"}))
def test_it_predicts_as_it_did_also_after_being_saved_again(name, tmp_path):
    expected, path = RELEASED[name], SAVED / "format_1" / f"{name}.json"
    document = json.loads(path.read_text("utf-8"))
    gradfit.load(path).save(tmp_path / "again.json")
    for model in map(gradfit.load, (path, tmp_path / "again.json")):
        assert_allclose(model.predict(expected["rows"]), expected["prediction"], rtol=1e-12)
        if "interval" in expected:
            assert_allclose(model.interval(expected["rows"]), expected["interval"], rtol=1e-9)
        assert_allclose(model.coefficients()["coef"], document["theta"])
        assert list(model.notes) == document["notes"]
        assert model.target in str(model.summary())
