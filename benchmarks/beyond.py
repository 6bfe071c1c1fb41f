"""Dask workers, and a GPU."""

import contextlib
from importlib.util import find_spec

import gradfit
from benchmarks.harness import Row, against, best_time, case


@case
def dask():
    import dask.array as da
    from distributed import Client, wait

    times = {}
    for n_workers in (1, 2):
        settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with Client(n_workers=n_workers, **settings):
            rng = da.random.default_rng(0)
            X = rng.normal(3, 2, (20_000_000, 10), chunks=(1_000_000, 10)).persist()
            y = (X.sum(axis=1) + rng.normal(size=len(X), chunks=1_000_000)).persist()
            wait([X, y])
            times[n_workers] = best_time(lambda X=X, y=y: gradfit.fit(X, y))
            if n_workers == 2:
                yield Row("20,000,000 × 10, two workers", times[2], "gradfit, one worker", times[1])
                with contextlib.suppress(ImportError):
                    from dask_ml.linear_model import LinearRegression

                    peer = best_time(lambda X=X, y=y: LinearRegression(solver="newton").fit(X, y))
                    yield Row("the same", times[2], "dask-ml (newton)", peer)


@case
def gpu():
    if find_spec("torch") is None:
        return
    import torch

    def normal_equations(X, y):
        centred = X - X.mean(0)
        return torch.linalg.solve(centred.T @ centred, centred.T @ (y - y.mean())).cpu()

    def normal(*shape):
        return torch.randn(*shape, dtype=torch.float64, device="cuda")

    shapes = [
        (67_000_000, 10, 2),
        (8_000_000, 100, 2),
        (20_000_000, 40, None),
        (500_000, 1000, None),
    ]
    for n_rows, n_columns, target in shapes * torch.cuda.is_available():
        X = normal(n_rows, n_columns) + 0.5 * normal(n_rows, 1)
        y = X @ normal(n_columns) + normal(n_rows)
        X = (X + 3) * 10 ** normal(n_columns)
        peer = {"PyTorch, centred normal equations": lambda X=X, y=y: normal_equations(X, y)}
        work = f"{n_rows:,} × {n_columns:,}"
        name = torch.cuda.get_device_name()
        yield against(work, lambda X=X, y=y: gradfit.fit(X, y), peer, target, name)
