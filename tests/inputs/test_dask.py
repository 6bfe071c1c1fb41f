"""A real Dask scheduler with worker processes on loopback."""

import os
import socket
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from oracles import HOUSES, SETTINGS, assert_same, gradfit_command, made_up

import gradfit
from gradfit.tables import Reading, open_table

pytestmark = pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
WORKER_BYTES = 400_000_000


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


def test_totals_are_left_out_on_the_workers(client, frame, tmp_path):
    groups = [rows for _, rows in frame.groupby("district")]
    sums = [rows.sum(numeric_only=True).to_frame().T.assign(district="小计") for rows in groups]
    closing = frame.sum(numeric_only=True).to_frame().T.assign(district="city")
    sheet = pd.concat(
        [*(part for pair in zip(groups, sums, strict=True) for part in pair), closing]
    )
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    expected = gradfit.fit(frame)
    for model in (
        gradfit.fit(dd.from_pandas(sheet.reset_index(drop=True), npartitions=5)),
        gradfit.fit(tmp_path / "sheet.csv", scheduler=client.scheduler.address),
    ):
        assert (model.terms, model.n_rows) == (expected.terms, expected.n_rows)
        assert_allclose(model.theta, expected.theta, rtol=1e-11)


def test_a_dask_target_is_paired_by_position_and_never_by_index(frame):
    X, y = frame[["area"]], frame["price"].set_axis(frame.index + 40)
    parts = dd.from_pandas(X, npartitions=4)
    assert_same(gradfit.fit(parts, dd.from_pandas(y, npartitions=4)), gradfit.fit(X, y))
    with pytest.raises(gradfit.DataError, match="lengths differ"):
        gradfit.fit(parts, dd.from_pandas(y[:40], npartitions=4))


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_files_are_read_by_the_workers(ending, client, frame, tmp_path):
    paths = [tmp_path / f"{name}.{ending}" for name in "ab"]
    for path, part in zip(paths, (frame[:50], frame[50:]), strict=True):
        getattr(part, f"to_{ending}")(path, index=False)
    assert_same(gradfit.fit(paths, scheduler=client.scheduler.address), gradfit.fit(paths))


@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"weights": np.arange(1.0, 160_081)}])
@pytest.mark.parametrize(("name", "encoding"), [("a.csv.gz", None), ("a.csv", "gb18030")])
def test_a_file_that_cannot_be_split_is_streamed_by_one_worker(
    name, encoding, options, client, frame, tmp_path
):
    paths = [tmp_path / name, tmp_path / "b.csv"]
    pd.concat([frame] * 2000).to_csv(paths[0], index=False)
    frame.to_csv(paths[1], index=False)
    table = open_table(paths, Reading(encoding=encoding))
    long, _ = table.portable_runs(table.describe(table.names))
    assert len(list(long())) > 1
    remote = gradfit.fit(paths, scheduler=client.scheduler.address, encoding=encoding, **options)
    assert_same(remote, gradfit.fit(paths, encoding=encoding, **options))


def test_a_dask_target_beside_a_file(client, frame, tmp_path):
    frame[["area"]].to_csv(tmp_path / "rows.csv.gz", index=False)
    y = dd.from_pandas(frame["price"], npartitions=1)
    model = gradfit.fit(tmp_path / "rows.csv.gz", y, scheduler=client.scheduler.address)
    assert_allclose(model.theta, gradfit.fit(frame[["area", "price"]]).theta, rtol=1e-12)


def test_a_bad_cell_on_a_worker_gives_the_usual_message(client, tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n" + "1,2\n3,5\n" * 100_000 + "7O,1\n")
    remote = gradfit_command("fit", tmp_path / "rows.csv", "--scheduler", client.scheduler.address)
    assert remote.returncode == 1
    assert remote.stderr == gradfit_command("fit", tmp_path / "rows.csv").stderr


def test_an_absent_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("gradfit.backends.dask_parts._PATIENCE_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(gradfit.DataError, match="No Dask scheduler answers"):
            gradfit.fit(HOUSES, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_stochastic_methods_are_refused_with_the_reason():
    with pytest.raises(gradfit.DataError, match="one step after another"):
        gradfit.fit(da.ones((9, 2)), da.ones(9), method="stochastic")


@pytest.mark.usefixtures("client")
def test_data_larger_than_the_workers_memory_never_reaches_the_client():
    n_rows = 3 * WORKER_BYTES // 80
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
