"""Every covariance against statsmodels and against exact fractions, by every route."""

import tracemalloc
from fractions import Fraction

import array_api_strict
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.sandwich_covariance import S_hac_simple

import gradfit
from gradfit.inference import clusters
from gradfit.inference.moving_sums import MovingSums

N_ROWS = 400
FIRM, YEAR = np.random.default_rng(0).integers(0, [45, 35], (N_ROWS, 2)).T
BOTH = np.column_stack([FIRM, YEAR])
KINDS = {
    "hc1": ({"covariance": "robust"}, "HC1", {}),
    "hc3": ({"covariance": "hc3"}, "HC3", {}),
    "hac": ({"covariance": "hac"}, "HAC", {"maxlags": 5, "use_correction": True}),
    "long": ({"covariance": "hac", "lags": 150}, "HAC", {"maxlags": 150, "use_correction": True}),
    "one way": ({"cluster": FIRM}, "cluster", {"groups": FIRM}),
    "two way": ({"cluster": BOTH}, "cluster", {"groups": BOTH}),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def panel(n_columns=3):
    rng = np.random.default_rng(1)
    shocks = rng.normal(size=(45, n_columns + 1))[FIRM] + rng.normal(size=(35, n_columns + 1))[YEAR]
    X = (rng.normal(size=(N_ROWS, n_columns)) + shocks[:, 1:]) * 10.0 ** (np.arange(n_columns) % 3)
    y = X[:, 0] + shocks[:, 0] + rng.normal(size=N_ROWS) * (1 + np.abs(X[:, 0]))
    return X + 7 * (np.arange(n_columns) == 0), y, rng.uniform(0.2, 9, N_ROWS)


@every_kind
@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize(("weighted", "intercept"), [(False, True), (True, True), (True, False)])
def test_it_agrees_with_statsmodels(kind, weighted, intercept):
    (X, y, weights), (options, name, settings) = panel(), KINDS[kind]
    weights = weights if weighted else None
    rows = sm.add_constant(X) if intercept else X
    peer = sm.WLS(y, rows, weights if weighted else 1).fit(
        cov_type=name, cov_kwds=settings, use_t=True
    )
    model = gradfit.fit(X, y, weights=weights, fit_intercept=intercept, **options)
    kept = slice(int(not intercept), None)
    assert_allclose(model.cov[kept, kept], peer.cov_params(), rtol=1e-8)
    assert_allclose(model.p_values[kept], peer.pvalues, rtol=1e-7)
    assert_allclose([model.f_value, model.f_p_value], [peer.fvalue, peer.f_pvalue], rtol=1e-7)
    assert_allclose(model.adj_r2, peer.rsquared_adj)


@every_kind
@pytest.mark.parametrize("twin", [1.0, 1e-5])
def test_sparse_rows_and_a_device_give_the_same(kind, twin):
    X, y, weights = panel(30)
    X[:, 1:] *= np.random.default_rng(2).random((N_ROWS, 29)) < 0.04 + 0.5 * (np.arange(29) < 2)
    X[:, 1] = X[:, 2] + twin * X[:, 1]
    options = KINDS[kind][0]
    expected = gradfit.fit(X, y, weights=weights, **options).theta_stderr
    for matrix in (scipy.sparse.csr_array(X), array_api_strict.asarray(X)):
        found = gradfit.fit(matrix, y, weights=weights, **options).theta_stderr
        assert_allclose(found, expected, rtol=1e-7)


@every_kind
def test_a_file_and_dask_give_the_same(kind, tmp_path):
    (X, y, weights), options = panel(), KINDS[kind][0]
    expected = gradfit.fit(X, y, weights=weights, **options)
    table = pd.DataFrame(X, columns=[*"abc"]).assign(y=y, w=weights, year=YEAR)
    table["firm"] = [f"firm {each}" for each in FIRM]
    if "cluster" in options:
        options = {"cluster": ["firm", "year"][: options["cluster"].ndim]}
    paths = [tmp_path / f"{part}.csv" for part in range(3)]
    for path, rows in zip(paths, [table[:3], table[3:250], table[250:]], strict=True):
        rows.to_csv(path, index=False)
    for data in (paths, dask.dataframe.from_pandas(table, npartitions=9)):
        model = gradfit.fit(data, target="y", features=[*"abc"], weights="w", **options)
        assert_allclose(model.cov, expected.cov, rtol=1e-9)
        assert model.inference.n_clusters == expected.inference.n_clusters


@pytest.mark.parametrize("kind", ["hc1", "one way"])
def test_near_twins_far_from_zero_keep_their_digits(kind):
    rng = np.random.default_rng(0)
    start, length = 1.7e9 + rng.uniform(0, 3e7, N_ROWS), rng.uniform(0, 5, N_ROWS)
    X, y = np.c_[start, start + length], 30 * length + length * rng.normal(size=N_ROWS)
    model = gradfit.fit(X, y, **KINDS[kind][0])
    exactly = np.vectorize(Fraction, otypes=[object])
    rows = exactly(sm.add_constant(X))
    a, b, c = rows.T @ rows
    inverse = np.array([np.cross(b, c), np.cross(c, a), np.cross(a, b)]) / (a @ np.cross(b, c))
    residuals = exactly(y) - rows @ (inverse @ (rows.T @ exactly(y)))
    scores, correction = (rows @ inverse) * residuals[:, None], N_ROWS / (N_ROWS - 3)
    if kind == "one way":
        scores = np.array([scores[each == FIRM].sum(axis=0) for each in np.unique(FIRM)])
        correction = 45 / 44 * (N_ROWS - 1) / (N_ROWS - 3)
    expected = np.sqrt((scores**2).sum(axis=0).astype(float) * correction)
    assert_allclose(model.theta_stderr, expected, rtol=1e-7)  # The condition is 1e7.


@every_kind
def test_units_change_nothing(kind):
    (X, y, weights), options = panel(), KINDS[kind][0]
    expected = gradfit.fit(X, y, weights=weights, **options)
    units = np.array([1e-120, 1, 1e120])
    model = gradfit.fit(X * units, y * 1e120, weights=weights * 1e-20, **options)
    assert_allclose(model.stderr * units / 1e120, expected.stderr, rtol=1e-9)
    assert_allclose(model.f_value, expected.f_value, rtol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("seed", range(10))
def test_moving_sums_do_not_depend_on_the_cuts(seed, form):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(40, 30)) * (rng.random((40, 30)) < 0.02)
    lags = [0, 1, 3, 12, 39][seed % 5]
    runs = [
        MovingSums.of(form(each), lags) for each in np.split(rows, np.sort(rng.integers(0, 41, 7)))
    ]
    while len(runs) > 1:
        at = rng.integers(len(runs) - 1)
        runs[at : at + 2] = [runs[at] + runs[at + 1]]
    products = runs[0].padded().products @ np.eye(30)
    assert_allclose(products / (lags + 1), S_hac_simple(rows, lags), atol=1e-13)


@pytest.mark.usefixtures("small_parts")
def test_too_many_pairs_for_memory_are_summed_in_shares(monkeypatch):
    X, y, _ = panel()
    expected = gradfit.fit(X, y, cluster=BOTH)
    monkeypatch.setattr(clusters, "_MOST_PAIR_CELLS", 500)
    monkeypatch.setattr(clusters, "_WAITING_CELLS", 50)
    assert_allclose(gradfit.fit(X, y, cluster=BOTH).cov, expected.cov)


@pytest.mark.parametrize("spacing", [1, 1 << 56])
@pytest.mark.parametrize("n_rows", [50, 40_000])
def test_groups_are_summed_whatever_their_keys(spacing, n_rows):
    codes = np.random.default_rng(0).integers(-3, 4, (n_rows, 2))
    rows = np.random.default_rng(1).normal(size=(n_rows, 2))
    sums = pd.DataFrame(rows).groupby([*codes.T]).sum().to_numpy()
    products, count = clusters.GroupSums.of(codes * spacing, rows).products()
    assert_allclose(products, sums.T @ sums)
    assert count == len(sums)


def test_an_indefinite_two_way_covariance_is_mended_and_noted():
    X, y, _ = panel(8)
    groups = np.column_stack([FIRM % 3, YEAR % 4])
    peer = sm.OLS(y, sm.add_constant(X)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    model = gradfit.fit(X, y, cluster=groups)
    assert np.linalg.eigvalsh(peer.cov_params()).min() < 0
    assert np.linalg.eigvalsh(model.cov - peer.cov_params()).min() > -1e-12
    assert np.linalg.eigvalsh(model.cov).min() > -1e-12
    assert model.inference.df == 2
    units = np.geomspace(1e-6, 1e6, X.shape[1])
    rescaled = gradfit.fit((X + 5) * units, y, cluster=groups)
    assert_allclose(rescaled.stderr * units, model.stderr, rtol=1e-8)
    assert all(part in " ".join(model.notes) for part in ("negative variance", "only 3 clusters"))


def test_what_the_clusters_cannot_measure_is_not_shown():
    X, y, _ = panel(8)
    few = gradfit.fit(X, y, cluster=FIRM % 6)
    assert np.isnan(few.f_value)
    assert np.isfinite(few.stderr).all()
    with pytest.raises(gradfit.DataError, match="cannot be tested"):
        few.test(*few.terms[:6])
    assert few.test(*few.terms[:5]).df == (5, 5)
    table = {"firm": FIRM.astype(str), "y": y}
    nested = gradfit.fit(table, features="firm", categorical="firm", cluster="firm")
    assert np.isnan(nested.p_values).all()
    assert "no standard error" in " ".join(nested.notes)


def test_hc3_notes_a_row_of_full_leverage():
    X, y, _ = panel()
    model = gradfit.fit(np.c_[X, np.arange(N_ROWS) == 0], y, covariance="hc3")
    assert_allclose(model.stderr[:3], gradfit.fit(X[1:], y[1:], covariance="hc3").stderr)
    assert "exactly through 1 row" in " ".join(model.notes)


def test_refusals(monkeypatch):
    X, y, _ = panel()
    with pytest.raises(gradfit.DataError, match="at least two clusters"):
        gradfit.fit(X, y, cluster=0 * FIRM)
    with pytest.raises(gradfit.DataError, match="only 400 rows"):
        gradfit.fit(X, y, covariance="hac", lags=400)
    monkeypatch.setattr(clusters, "MOST_CLUSTERS", 44)
    with pytest.raises(gradfit.DataError, match="more than 44 clusters"):
        gradfit.fit(X, y, cluster=FIRM)


@every_kind
def test_a_constant_target_and_a_constant_column(kind):
    X, y, _ = panel()
    assert not gradfit.fit(X, 0 * y + 3, **KINDS[kind][0]).stderr.any()
    alone = gradfit.fit(0 * X[:, :1], y, **KINDS[kind][0])
    peer = sm.OLS(y, np.ones(N_ROWS)).fit(cov_type=KINDS[kind][1], cov_kwds=KINDS[kind][2])
    assert_allclose(alone.intercept_stderr, peer.bse[0])


def test_hc1_on_many_levels_takes_little_more_memory_than_the_classical(monkeypatch):
    monkeypatch.setattr("gradfit.inference.least_squares._MOST_TERMS_WITH_TWO_ROOTS", 100)
    for module in ("coordinates", "sandwich", "sampling_distribution"):
        monkeypatch.setattr(f"gradfit.inference.{module}.BATCH", 32)
    rng = np.random.default_rng(0)
    levels, x = rng.integers(0, 700, 8000), rng.normal(2000, 1, 8000)
    dummies = scipy.sparse.csr_array((np.ones(8000), (np.arange(8000), levels)))[:, 1:]
    X, y = scipy.sparse.hstack([x[:, None], dummies]).tocsr(), x + rng.normal(size=8000)
    peaks = {}
    for covariance in ("robust", "classical", "robust"):
        tracemalloc.start()
        model = gradfit.fit(X, y, covariance=covariance)
        peaks[covariance] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peaks["robust"] < peaks["classical"] + 2 * 8 * 700**2
    x, y = (each - (np.bincount(levels, each) / np.bincount(levels))[levels] for each in (x, y))
    within = sm.OLS(y, x).fit(cov_type="HC0")
    assert_allclose(model.stderr[0], within.bse[0] * np.sqrt(8000 / 7299))
