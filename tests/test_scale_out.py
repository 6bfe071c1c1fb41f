"""A real Dask scheduler with worker processes on loopback, and arrays that live on a device."""

import os
import socket
import tracemalloc

import array_api_strict as xp
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from oracles import HOUSES, gradfit_command, made_up

import gradfit
from gradfit.arrays import to_host

pytestmark = pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
WORKER_BYTES = 400_000_000
SETTINGS = [
    {},
    {"covariance": "robust", "degree": 2},
    {"missing": "mean", "method": "momentum"},
    {"l1": "auto", "cv": 3},
    {"loss": "huber"},
]


def assert_same(model, local):
    assert (model.terms, model.n_rows, model.notes) == (local.terms, local.n_rows, local.notes)
    assert_allclose(model.theta, local.theta, rtol=1e-8)
    assert_allclose(model.cv_rmse or 0, local.cv_rmse or 0, rtol=1e-9)
    if local.stderr is not None:
        assert_allclose(model.stderr, local.stderr, rtol=1e-8)


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": WORKER_BYTES}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def frame():
    frame = pd.read_csv(HOUSES).astype({"age": float})
    frame.loc[[3, 40], "age"] = np.nan
    frame.loc[75:, "district"] = "bay"  # The baseline, and only in the last partition.
    return frame


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("options", SETTINGS)
def test_a_dask_frame_gives_the_local_answer(options, frame):
    model = gradfit.fit(dd.from_pandas(frame, npartitions=5), weights="rooms", **options)
    assert_same(model, gradfit.fit(frame, weights="rooms", **options))


@pytest.mark.usefixtures("client")
def test_a_dask_array_with_odd_chunks_and_lazy_predictions(frame):
    X, y = made_up(500, 4)
    X[:, 3] = X[:, 0] + 1e-7 * X[:, 3]  # This asks for further passes.
    lazy = da.from_array(X, ((1, 0, 299, 200), 3))
    model = gradfit.fit(lazy, da.from_array(y, 170), weights=np.arange(1, 501))
    assert_allclose(model.theta, gradfit.fit(X, y, weights=np.arange(1, 501)).theta, rtol=1e-11)
    assert_allclose(model.predict(lazy).compute(), model.predict(X), rtol=1e-6)
    assert model.interval(lazy).shape == (500, 2)
    parts = dd.from_pandas(frame, npartitions=3)
    model = gradfit.fit(parts[["area", "district"]], parts["price"])
    assert_allclose(model.predict(parts).compute(), model.predict(frame))


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_files_are_read_by_the_workers(ending, client, frame, tmp_path):
    paths = [tmp_path / f"{name}.{ending}" for name in "ab"]
    for path, part in zip(paths, (frame[:50], frame[50:]), strict=True):
        getattr(part, f"to_{ending}")(path, index=False)
    assert_same(gradfit.fit(paths, scheduler=client.scheduler.address), gradfit.fit(paths))


def test_a_bad_cell_on_a_worker_gives_the_usual_message(client, tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n" + "1,2\n3,5\n" * 100_000 + "7O,1\n")
    remote = gradfit_command("fit", tmp_path / "rows.csv", "--scheduler", client.scheduler.address)
    assert remote.returncode == 1
    assert remote.stderr == gradfit_command("fit", tmp_path / "rows.csv").stderr


def test_an_absent_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("gradfit.design.cluster._PATIENCE_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(gradfit.DataError, match="No Dask scheduler answers"):
            gradfit.fit(HOUSES, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_stochastic_methods_are_refused_with_the_reason():
    with pytest.raises(gradfit.DataError, match="one step after another"):
        gradfit.fit(da.ones((9, 2)), da.ones(9), method="stochastic")


@pytest.mark.usefixtures("client")
def test_data_four_times_the_workers_memory_never_reaches_the_client():
    n_rows = 4 * 2 * WORKER_BYTES // 80
    X = da.random.default_rng(0).random((n_rows, 10), chunks=(200_000, 10))
    y = 3 + X[:, 0] + da.random.default_rng(1).random(n_rows, chunks=200_000)
    tracemalloc.start()
    model = gradfit.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # The scheduler runs in this process too.
    assert model.n_rows == n_rows
    assert_allclose(model.theta, [3.5, 1, *[0] * 9], atol=2e-3)


@pytest.mark.usefixtures("client")
def test_a_worker_killed_in_mid_run_changes_nothing(tmp_path):
    X, y = made_up(4000, 3)
    marker = tmp_path / "killed"

    def fatal_once(block, block_id):
        if block_id[0] == 11 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    lazy = da.from_array(X, (200, 3))
    model = gradfit.fit(lazy.map_blocks(fatal_once, meta=X[:0]), y)
    assert marker.exists()
    assert (model.theta == gradfit.fit(lazy, y).theta).all()


@pytest.fixture(params=["array_api_strict", "torch", "cupy"])
def to_device(request):
    """The strict library's second device, which NumPy cannot read, or a real GPU."""
    if request.param == "array_api_strict":
        return lambda array: xp.asarray(array, device=xp.Device("device1"))
    library = pytest.importorskip(request.param)
    if not library.cuda.is_available():
        pytest.skip("no GPU")
    return (
        library.asarray if request.param == "cupy" else lambda a: library.tensor(a, device="cuda")
    )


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
        assert_allclose(to_host(model.interval(to_device(X))), model.interval(X), rtol=1e-12)


@pytest.mark.parametrize(
    "shape", [(100_003, 1), (70_001, 10), (20_000, 40), (9_000, 150), (40, 900)]
)
def test_tall_and_wide_arrays_on_a_device(shape, to_device):
    X, y = made_up(*shape)
    X[:, 0] += 1e9
    model, local = gradfit.fit(to_device(X), to_device(y)), gradfit.fit(X, y)
    assert_allclose(model.coef * X.std(axis=0), local.coef * X.std(axis=0), atol=1e-8)
    assert (model.predictor.low == X.min(axis=0)).all()
    X[-1, -1] = np.inf
    with pytest.raises(gradfit.DataError, match=f"infinity in row {len(y):,}"):
        gradfit.fit(to_device(X), to_device(y))
