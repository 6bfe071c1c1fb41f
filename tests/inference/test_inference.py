"""Standard errors, tests and intervals against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from oracles import made_up

import gradfit
from gradfit.wording import width


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("covariance", ["classical", "robust"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_every_figure_agrees(covariance, weighted, intercept):
    X, y = made_up(90, 3)
    weights = np.random.default_rng(1).uniform(0.1, 4, 90) if weighted else np.ones(90)
    weights /= weights.mean()
    rows = sm.add_constant(X) if intercept else X
    kind = "HC1" if covariance == "robust" else "nonrobust"
    peer = sm.WLS(y, rows, weights).fit(cov_type=kind, use_t=True)
    given = 1e7 * weights if weighted else None
    model = gradfit.fit(X, y, weights=given, covariance=covariance, fit_intercept=intercept)
    kept = slice(int(not intercept), None)
    pairs = [
        (model.theta_stderr[kept], peer.bse),
        (model.t_values[kept], peer.tvalues),
        (model.p_values[kept], peer.pvalues),
        (model.conf_int(0.9)[kept], peer.conf_int(0.1)),
        ([model.r2, model.adj_r2], [peer.rsquared, peer.rsquared_adj]),
        ([model.f_value, model.f_p_value], [peer.fvalue, peer.f_pvalue]),
        ([model.aic, model.bic, model.residual_sd**2], [peer.aic, peer.bic, peer.scale]),
        (model.interval(X[:5], kind="mean"), peer.get_prediction(rows[:5]).conf_int()),
        (model.interval(X[:5], 0.8), peer.get_prediction(rows[:5], weights=1).conf_int(True, 0.2)),
    ]
    for ours, theirs in pairs:
        assert_allclose(ours, theirs, rtol=1e-7)  # The peer's own accuracy on these units.


def test_errors_of_powers_are_those_of_ordinary_powers():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(1, 4, 40), rng.normal(size=40)
    peer = sm.OLS(y, np.vander(x, 4, increasing=True)).fit()
    assert_allclose(gradfit.fit(x, y, degree=3).theta_stderr, peer.bse, rtol=1e-9)


def test_a_short_descent_shows_the_exact_answer_beside_its_own():
    X, y = made_up(50, 3)
    model = gradfit.fit(X, y, method="batch", max_iter=2)
    assert_allclose(model.stderr, gradfit.fit(X, y).stderr)
    assert "exact" in model.summary().coefficients().header


@pytest.mark.parametrize("options", [{"l2": 1}, {"l1": 0.1}, {"positive": True}])
def test_no_p_value_where_it_would_be_invalid(options):
    X, y = made_up(50, 3)
    model = gradfit.fit(X, y, **options)
    assert model.stderr is model.p_values is model.aic is None
    assert "p" not in model.summary().coefficients().header
    with pytest.raises(gradfit.DataError, match="no standard errors"):
        model.interval(X)


def test_high_variance_inflation_is_noted():
    X, y = made_up(50, 3)
    X[:, 2] = X[:, 0] / X[:, 0].std() + 0.01 * X[:, 2] / X[:, 2].std()
    (note,) = gradfit.fit(X, y).notes
    assert all(part in note for part in ("VIF", "x1", "x3"))


def test_the_table_aligns_with_chinese_names_and_obeys_no_escape():
    X, y = made_up(20, 2)
    summary = gradfit.fit({"建筑面积": X[:, 0], "\x1b[2J<b>": X[:, 1], "价格": y}).summary()
    assert len({width(line) for line in summary.coefficients().text().splitlines()}) == 1
    assert "\x1b" not in str(summary)
    assert "J&lt;b&gt;" in summary._repr_html_()
