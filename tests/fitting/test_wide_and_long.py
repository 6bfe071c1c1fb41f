"""Data too wide for moments, and files too long for memory."""

import tempfile
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from oracles import exact_fit, gap_between, made_up, ridge_fit

import gradfit
from gradfit import progress
from gradfit.design.encoding import to_records
from gradfit.inputs import dispatch
from gradfit.moments import spool


def thin(n_rows=300, n_columns=20, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 50, (n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 0.2)
    X[:, 0] = 1e5 + rng.normal(size=n_rows)
    return X, X @ rng.normal(size=n_columns) + 20 * rng.normal(size=n_rows)


FORMS = [np.asarray, np.asfortranarray, scipy.sparse.csr_array, scipy.sparse.coo_matrix]


@pytest.mark.usefixtures("on_rows", "either_kernel", "small_parts")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l2": 0.1},
        {"l2": 5, "standardize_penalty": False},
        {"l1": 1.0},
        {"l1": 1.0, "l2": 0.1, "positive": True},
        {"weights": np.linspace(0.1, 3, 300)},
        {"fit_intercept": False},
    ],
)
def test_rows_and_moments_have_one_optimum(options, form, monkeypatch):
    X, y = thin()
    model = gradfit.fit(form(X), y, **options)
    monkeypatch.undo()
    expected = gradfit.fit(X, y, **options)
    assert model.outcome == "converged"
    assert model.exact is model.stderr is None
    assert any("no standard errors" in note for note in model.notes)
    assert gap_between(model.theta, expected.theta, X, y) < 2e-10
    assert_allclose([model.r2, model.cost], [expected.r2, expected.cost], rtol=1e-8)
    assert ((model.coef == 0) == (expected.coef == 0)).all()


@pytest.mark.usefixtures("on_rows")
@pytest.mark.parametrize("method", ["batch", "momentum", "conjugate", "stochastic", "minibatch"])
def test_named_methods_on_rows(method):
    X, y = thin()
    model = gradfit.fit(scipy.sparse.csr_array(X), y, method=method, l2=0.01)
    true_gap = gap_between(model.theta, ridge_fit(X, y, 0.01, X.std(axis=0)), X, y)
    assert true_gap <= (1.001e-3 if method in ("stochastic", "minibatch") else 2e-10)


@pytest.mark.usefixtures("on_rows")
@pytest.mark.parametrize("max_iter", [6, 12, 20])
def test_the_estimated_gap_does_not_flatter(max_iter):
    X, y = made_up(300, 150)
    model = gradfit.fit(X, y, max_iter=max_iter)
    assert model.gap >= gap_between(model.theta, ridge_fit(X, y, 0, X.std(axis=0)), X, y)


def test_slow_convergence_moves_to_the_moments(monkeypatch):
    for module in ("first_pass", "methods"):
        monkeypatch.setattr(f"gradfit.fitting.{module}.steps_on_rows", lambda *_: 3)
    X, y = made_up(100, 10)
    model = gradfit.fit(X, y)
    assert model.stderr is not None
    assert_allclose(model.theta, exact_fit(X, y), rtol=1e-12)


def test_repeated_sparse_entries_add_and_the_matrix_is_left_alone():
    X = scipy.sparse.csr_array(([1.0, 2, 4, 5, 7], [0, 0, 0, 0, 0], [0, 2, 3, 3, 5]), shape=(4, 1))
    assert_allclose(gradfit.fit(X, [7, 9, 1, 25]).theta, [1, 2])
    assert X.nnz == 5


@pytest.mark.parametrize("n_levels", [100, 9000])
def test_many_levels_are_never_made_dense(n_levels):
    rng = np.random.default_rng(0)
    shop = rng.permutation(np.arange(45_000) % n_levels)
    effect, x = rng.normal(size=n_levels), rng.normal(size=len(shop))
    table = {"x": x, "shop": [f"s{each:04}" for each in shop], "y": 3 * x + effect[shop]}
    gradfit.fit(table)  # Compile first.
    tracemalloc.start()
    model = gradfit.fit(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
    assert_allclose(model.theta, [effect[0], 3, *effect[1:] - effect[0]], atol=1e-7)
    assert_allclose(model.predict(table), table["y"], atol=1e-7)


@pytest.mark.parametrize("layout", ["C", "F", "float32", "int32"])
def test_a_dense_array_is_not_copied(layout, monkeypatch):
    monkeypatch.setenv("GRADFIT_THREADS", "2")
    X, y = made_up(400_000, 20)
    X = np.asarray(X, order=layout) if len(layout) == 1 else X.astype(layout)
    for _ in range(2):  # The first may compile.
        tracemalloc.start()
        gradfit.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        if peak < X.nbytes / 4:
            break
    assert peak < X.nbytes / 4


@pytest.fixture
def long_file(tmp_path, monkeypatch):
    """Rows sorted by the target, in files that count as too large to keep in memory."""
    monkeypatch.setattr(dispatch, "_MOST_KEPT_BYTES", 0)
    monkeypatch.setattr(spool, "_MOST_KEPT_CELLS", 0)
    monkeypatch.setattr(spool, "_PIECE_CELLS", 40)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    (tmp_path / "scratch").mkdir()
    X, y = made_up(6000, 3)
    table = np.column_stack([X, y])[np.argsort(y)]
    paths = [tmp_path / f"{part}.csv" for part in range(5)]
    for path, rows in zip(paths, np.array_split(table, 5), strict=True):
        np.savetxt(path, rows, delimiter=",")
    yield paths, table[:, :3], table[:, 3]
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize("method", ["stochastic", "minibatch"])
def test_epochs_over_a_sorted_file_do_not_parse_it_again(method, long_file, monkeypatch):
    paths, X, y = long_file
    seen = []
    monkeypatch.setattr(
        "gradfit.design.training_input.to_records",
        lambda design, chunk: seen.append(chunk.n_rows) or to_records(design, chunk),
    )
    model = gradfit.fit(paths, method=method, tol=1e-4)
    assert gap_between(model.theta, ridge_fit(X, y, 0, 1), X, y) <= 1.001e-4
    assert model.n_iter > 3
    assert len(y) <= sum(seen) <= 3 * len(y)  # The moments, a precise pass, and the spool.


def test_batches_run_on_across_the_pieces_of_a_file(long_file):
    paths, X, y = long_file
    options = {"batch_size": 7, "learning_rate": 0.01, "shuffle": False, "max_iter": 2}
    assert_allclose(
        gradfit.fit(paths, **options).theta, gradfit.fit(X, y, **options).theta, rtol=1e-9
    )


def test_huber_and_folds_on_a_file_match_the_array(long_file):
    paths, X, y = long_file
    assert_allclose(
        gradfit.fit(paths, loss="huber").theta, gradfit.fit(X, y, loss="huber").theta, rtol=1e-8
    )
    assert_allclose(gradfit.fit(paths, cv=7).cv_rmse, gradfit.fit(X, y, cv=7).cv_rmse, rtol=1e-10)


def test_the_temporary_file_is_blamed_for_its_own_failures_alone(long_file, tmp_path, monkeypatch):
    def listener(stage, done, total):
        if stage == "Descending":
            raise BrokenPipeError

    with progress.listening(listener), pytest.raises(BrokenPipeError):
        gradfit.fit(long_file[0], method="stochastic")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(gradfit.DataError, match="TMPDIR"):
        gradfit.fit(long_file[0], method="stochastic")
