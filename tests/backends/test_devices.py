"""Arrays that live on a device: array-api-strict everywhere, PyTorch and CuPy on a GPU."""

import array_api_strict as xp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import SETTINGS, assert_same, made_up

import gradfit
from gradfit.backends.arrays import to_host

pytestmark = pytest.mark.filterwarnings("ignore::gradfit.DataWarning")


@pytest.fixture(params=["array_api_strict", "torch", "cupy"])
def to_device(request):
    """The strict library's second device, which NumPy cannot read, or a real GPU."""
    if request.param == "array_api_strict":
        return lambda array: xp.asarray(array, device=xp.Device("device1"))
    library = pytest.importorskip(request.param)
    has_gpu = library.cuda.is_available()
    if request.param == "torch":
        return lambda array: library.tensor(array, device="cuda" if has_gpu else "cpu")
    return library.asarray if has_gpu else pytest.skip("no GPU")


@pytest.mark.parametrize("options", SETTINGS)
@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_an_array_on_a_device_gives_the_local_answer(kind, options, to_device):
    X, y = made_up(300, 3)
    X[7, 1] = np.nan
    X, weights = X.astype(kind), np.arange(300.0)
    model = gradfit.fit(to_device(X), to_device(y), weights=weights, **options)
    assert_same(model, gradfit.fit(X, y, weights=weights, **options))
    predicted = model.predict(to_device(X))
    assert (type(predicted), predicted.device) == (type(to_device(y)), to_device(y).device)
    assert_allclose(to_host(predicted), model.predict(X), rtol=1e-12)
    if model.inference:
        there, here = (model.interval(each, kind="mean") for each in (to_device(X), X))
        assert_allclose(to_host(there), here, rtol=1e-12)


@pytest.mark.parametrize(
    "shape", [(100_003, 1), (70_001, 10), (20_000, 40), (30_001, 100), (9_000, 150), (40, 900)]
)
def test_tall_and_wide_arrays_on_a_device(shape, to_device):
    X, y = made_up(*shape)
    X[:, 0] += 1e9
    X = np.asarray(X, order="F" if shape[1] == 40 else "C")
    weights = np.linspace(1, 2, len(y)) if shape[1] in (10, 150) else None
    model = gradfit.fit(to_device(X), to_device(y), weights=weights)
    local = gradfit.fit(X, y, weights=weights)
    assert_allclose(model.coef * X.std(axis=0), local.coef * X.std(axis=0), atol=1e-8)
    assert (model.predictor.low == X.min(axis=0)).all()
    X[-1, -1] = np.inf
    with pytest.raises(gradfit.DataError, match=f"infinity in row {len(y):,}"):
        gradfit.fit(to_device(X), to_device(y))


@pytest.mark.parametrize(
    "options",
    [
        {"l2": 1},
        {"l2": 1, "method": "momentum", "max_iter": 3},
        {"l2": "auto", "cv": 2},
        {"l1": 0.01, "l2": 0.1, "cv": 2},
        {"l1": 0.1, "loss": "quantile"},
        {"l2": 1, "loss": "huber", "method": "batch", "max_iter": 3},
    ],
)
def test_a_descent_on_the_rows_of_a_device(options, to_device):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(3, 1, (30, 400)), rng.normal(size=30), rng.uniform(1, 2, 30)
    model = gradfit.fit(to_device(X), to_device(y), weights=weights, **options)
    assert_allclose(model.theta, gradfit.fit(X, y, weights=weights, **options).theta, atol=1e-7)


@pytest.mark.parametrize("n_columns", [4, 40])
@pytest.mark.parametrize(("kind", "level"), [(np.float32, 1e6), (np.int32, 1e6), (np.int16, 3e4)])
def test_a_tall_array_of_a_narrow_type_is_summed_in_float64(kind, level, n_columns, to_device):
    X, y = made_up(50_000, n_columns)
    X = (level + 100 * X / X.std(axis=0)).astype(kind)
    assert_allclose(gradfit.fit(to_device(X), y).theta, gradfit.fit(X, y).theta, rtol=1e-9)
