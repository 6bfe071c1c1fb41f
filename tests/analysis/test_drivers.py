"""Importances, their sentences, and the parts of a prediction, on made-up tables."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import gradfit
from gradfit.analysis.drivers import drivers, explain
from gradfit.tables import Reading

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": np.linspace(1, 9, 201),
        "z": RNG.uniform(1, 5, 201),
        "g": RNG.choice(["a", "b", "c"], 201),
        "h": "h" + RNG.integers(0, 40, 201).astype(str).astype(object),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 2000, 201), "D"),
    }
)
X, Z, B, C = TABLE["x"], TABLE["z"], TABLE["g"] == "b", TABLE["g"] == "c"
NOISY = TABLE.assign(y=X**2 + 3 * B * Z + RNG.normal(9, 1, 201))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"degree": 2, "exclude": "h"},
        {"formula": "log(y) ~ x + I(x^2) + g * z"},
        {"formula": "y ~ 0 + g + h:z", "l2": 0.1},
        {"features": ["x", "g"], "weights": "z"},
    ],
)
def test_parts_add_up_and_importance_is_their_deviation(options, tmp_path):
    gradfit.fit(NOISY, **options).save(tmp_path / "model.json")
    model = gradfit.load(tmp_path / "model.json")
    parts, ranked = explain(model, NOISY, Reading()).to_pandas(), drivers(model)
    total = parts.sum(axis=1)
    assert_allclose(np.exp(total) if model.design.log_target else total, model.predict(NOISY))
    weights = NOISY.get(options.get("weights"))
    found = parts[ranked["feature"]]
    assert_allclose(np.average(found, 0, weights), 0, atol=1e-9)
    assert_allclose(np.sqrt(np.average(found**2, 0, weights)), ranked["importance"])
    assert (np.diff(ranked["importance"]) <= 0).all()


@pytest.mark.usefixtures("on_rows")
def test_a_category_is_taken_whole_without_the_products_of_its_terms():
    model = gradfit.fit(NOISY, formula="y ~ g + g:z")
    ranked, parts = drivers(model), explain(model, NOISY, Reading())
    assert_allclose(ranked["importance"], [parts[name].std() for name in ranked["feature"]])


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_matrix_is_explained(form):
    matrix = NOISY[["x", "z"]].to_numpy()
    model = gradfit.fit(form(matrix), NOISY["y"])
    parts = explain(model, form(matrix), Reading())
    assert_allclose(parts["x2"], model.coef[1] * (Z - Z.mean()))
    assert_allclose(parts["base"], NOISY["y"].mean())


@pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
def test_only_the_part_that_cannot_be_worked_out_is_nan():
    model = gradfit.fit(NOISY.rename(columns={"z": "base"}), formula="y ~ log(x) + base + g")
    parts = explain(model, {"x": [0, 1], "base": [1, 1], "g": ["a", "moon"]}, Reading())
    assert parts.columns == ["base", "log(x)", "`base`", "g"]
    assert np.isnan(parts.to_pandas()).to_numpy().nonzero()[1].tolist() == [1, 3]
    assert len(explain(model, {"x": [], "base": [], "g": []}, Reading())) == 0


@pytest.mark.parametrize(
    ("formula", "y", "feature", "words"),
    [
        ("y ~ x", 2500 * X, "x", "increase of 1 in x is associated with a rise of 2,500 in y"),
        ("y ~ I(x / 100)", -X, "I(x / 100)", "0.001 in I(x / 100) is associated with a fall"),
        ("log(y) ~ x", 0.5**X, "x", "a fall of 50% in y"),
        ("log(y) ~ log(x)", X**2, "log(x)", "of 1% in x is associated with a rise of 2.01% in y"),
        ("y ~ day", TABLE["day"].astype("M8[s]").astype(int) / 86400, "day", "of 365 in y"),
        ("y ~ g", 5 * B - 7.0 * C, "g", '"a", the associated difference in y is -7 for "c" and +5'),
        ("y ~ 0 + g", 9 + 5.0 * B + C, "g", '+5 for "b" and +1 for "c"'),
        ("log(y) ~ g", 1 + 0.25 * B + C, "g", '+100% for "c" and +25% for "b"'),
        ("y ~ I(x > 3)", -4.0 * (X > 3), "I(x > 3)", "holds, the associated difference in y is -4"),
        ("y ~ x + I(x^2)", -((X - 4) ** 2), "x", "1 to 9 in x is associated with a change of -16"),
        ("y ~ x + I(x^2)", -((X - 4) ** 2), "x", "highest near 4."),
        ("y ~ x * g", X + 3 * X * C, "x:g", '"c" differs most from "a", by +3'),
        ("y ~ x * g", X + 3 * X * C, "x", "leaves out the part of x:g"),
        ("y ~ g:x", X + 3 * X * C - X * B / 2, "g:x", 'from +0.5 for "b" to +4 for "c"'),
        ("y ~ g:x + I(x^2)", X * C + X**2, "g:x", "leaves out the part of I(x^2)"),
        ("y ~ x * z", X * Z, "x:z", "depends on z"),
        ("y ~ x + z + I(x + z)", X + np.sin(X), "z", "cannot tell this apart"),
        ("y ~ x + z", X + np.cos(np.arange(201) * 2.0), "z", "may be chance"),
    ],
)  # fmt: skip
def test_a_sentence_says_what_the_coefficients_do(formula, y, feature, words):
    ranked = drivers(gradfit.fit(TABLE.assign(y=y), formula=formula))
    assert words in dict(zip(ranked["feature"], ranked["meaning"], strict=True))[feature]


@pytest.mark.parametrize("options", [{}, {"weights": "z"}, {"degree": 2}])
def test_a_boolean_is_true_or_false_and_a_share_is_not(options):
    table = {"lift": B, "share": (X - 1) / 8, "z": Z, "y": X - 3 * B}
    ranked = drivers(gradfit.fit(table, **options))
    meanings = dict(zip(ranked["feature"], ranked["meaning"], strict=True))
    assert "rather than false (0), the associated difference in y is -3." in meanings["lift"]
    assert "true" not in meanings["share"]


def test_sentences_have_the_units():
    table = {"area": ["50平米", "70平米", "90平米"], "price": ["100万", "160万", "220万"]}
    assert (
        "1 平米 in area is associated with a rise of 3 万"
        in drivers(gradfit.fit(table))["meaning"][0]
    )
    table["price"] = ["$300", "$200", "$100"]
    assert "a fall of $5 in price" in drivers(gradfit.fit(table))["meaning"][0]
