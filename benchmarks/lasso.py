"""Penalties where they are most at home: more columns than rows, and many dummies."""

from functools import partial

import numpy as np
import scipy.sparse
from sklearn.linear_model import ElasticNetCV, Lasso, LassoCV, RidgeCV

import gradfit
from benchmarks.harness import against, case
from benchmarks.r_peers import beside_r


def wide_data(n_rows=1000, n_columns=20_000, n_used=50):
    """Made up: neighbouring columns correlate at 0.6, and each has its own centre and unit."""
    rng = np.random.default_rng(0)
    base = rng.standard_normal((n_columns, n_rows))
    for j in range(1, n_columns):
        base[j] = 0.6 * base[j - 1] + 0.8 * base[j]
    used = rng.choice(n_columns, n_used, replace=False)
    y = rng.standard_normal(n_used) @ base[used] + 2 * rng.standard_normal(n_rows)
    X = (base.T + rng.uniform(-3, 3, n_columns)) * 10 ** rng.uniform(-1, 2, n_columns)
    return np.ascontiguousarray(X), y


def sparse_data(n_rows=20_000, n_columns=200_000, per_row=60, n_used=200):
    rng = np.random.default_rng(0)
    columns = (n_columns * rng.random(per_row * n_rows) ** 2).astype(np.int32)
    cells = rng.uniform(0.5, 2, len(columns)), columns, np.arange(n_rows + 1) * per_row
    X = scipy.sparse.csr_array(cells, shape=(n_rows, n_columns))
    X.sum_duplicates()
    X.indptr, X.indices = X.indptr.astype(np.int32), X.indices.astype(np.int32)
    coef = np.zeros(n_columns)
    coef[rng.choice(2000, n_used, replace=False)] = 3 * rng.standard_normal(n_used)
    return X, X @ coef + 0.3 * rng.standard_normal(n_rows)


def dummy_data(n_rows=2930):
    """Made up, in the shape of the Ames house sales: 35 numbers and 225 dummies, some rare."""
    rng = np.random.default_rng(0)
    quality = rng.standard_normal((n_rows, 1))
    columns = [rng.standard_normal((n_rows, 35)) + 0.7 * quality]
    for _ in range(45):
        levels = np.digitize(rng.standard_normal(n_rows) + quality[:, 0] / 2, [0, 1, 1.6, 2.2, 2.7])
        columns.append(levels[:, None] == np.arange(1, 6))
    X = np.hstack(columns).astype(float)
    return X, X @ (rng.standard_normal(260) * (rng.random(260) < 0.3)) + rng.standard_normal(n_rows)


def standardised(X):
    """The peers get this, in the order that they prefer, for nothing."""
    return np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))


def largest_useful(Z, y):
    return np.abs((y - y.mean()) @ Z).max() / len(y)


def fast_peers(Z, y, l1):
    import skglm

    return {"skglm": lambda: skglm.Lasso(l1, tol=1e-9).fit(Z, y)}


@case
def wide_lasso():
    X, y = wide_data()
    Z = standardised(X)
    for share in (0.1, 0.01):
        l1 = share * largest_useful(Z, y)
        work = f"1,000 × 20,000, at {share} of the largest `l1`"
        yield against(work, partial(gradfit.fit, X, y, l1=l1), fast_peers(Z, y, l1), 2)


@case
def sparse_lasso():
    X, y = sparse_data()
    by_columns = scipy.sparse.csc_matrix(X)
    for share in (0.1, 0.01):
        l1 = share * largest_useful(X, y)
        ours = partial(gradfit.fit, X, y, l1=l1, standardize_penalty=False)
        work = f"20,000 × 200,000, 60 a row, at {share}"
        yield against(work, ours, fast_peers(by_columns, y, l1), 2)


@case
def wide_path():
    X, y = wide_data()
    Z = standardised(X)
    peer = {"LassoCV": partial(LassoCV(alphas=50, eps=0.01).fit, Z, y)}
    row = against('1,000 × 20,000, `l1="auto"`', partial(gradfit.fit, X, y, l1="auto"), peer, 2)
    call = "glmnet::cv.glmnet(X, y, nfolds = 5, nlambda = 50, standardize = FALSE)"
    yield beside_r(row, "cv.glmnet", call, (Z, y))


@case
def wide_ridge():
    """`RidgeCV` leaves out one row at a time, by a formula. gradfit fits five folds."""
    X, y = wide_data(200, 5000, 20)
    Z, weights = standardised(X), len(y) * np.geomspace(1e3, 1e-6, 50)
    peers = {"RidgeCV (five folds)": partial(RidgeCV(weights, cv=5).fit, Z, y)}
    ours = partial(gradfit.fit, X, y, l2="auto")
    yield against('200 × 5,000, `l2="auto"`', ours, peers)
    yield against(
        "the same", ours, {"RidgeCV (leave one out)": partial(RidgeCV(weights).fit, Z, y)}
    )


@case
def wide_net():
    """Both try 500 pairs of weights on five folds, though not the same pairs."""
    X, y = wide_data(200, 5000, 20)
    search = ElasticNetCV(l1_ratio=np.geomspace(0.01, 1, 10), alphas=50, eps=0.01, n_jobs=-1)
    peers = {"ElasticNetCV": partial(search.fit, standardised(X), y)}
    ours = partial(gradfit.fit, X, y, l1="auto", l2="auto")
    yield against("200 × 5,000, both weights `auto`", ours, peers)


@case
def modest_lasso():
    X, y = dummy_data()
    Z = standardised(X)
    l1 = 0.01 * largest_useful(Z, y)
    peer = {"Lasso": partial(Lasso(l1).fit, Z, y)}
    yield against("2,930 × 260, mostly dummies", partial(gradfit.fit, X, y, l1=l1), peer, 1)
    peer = {"LassoCV": partial(LassoCV().fit, Z, y)}
    yield against('the same, `l1="auto"`', partial(gradfit.fit, X, y, l1="auto"), peer, 2)
