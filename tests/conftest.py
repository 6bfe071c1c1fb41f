import os

import pytest

from gradfit.backends.kernels import compiling
from gradfit.inputs import matrices


def pytest_configure():
    """The tests expect English and full lines, whatever the developer's own settings are."""
    os.environ.pop("GRADFIT_LANGUAGE", None)
    os.environ.pop("COLUMNS", None)
    os.environ["LANGUAGE"] = "en"


@pytest.fixture(params=[False, True], ids=["numpy", "numba"])
def either_kernel(request, monkeypatch):
    """Run a test on the plain sums, and again on the compiled ones."""
    monkeypatch.setattr(compiling, "pays", lambda cells, **_: request.param)


@pytest.fixture
def small_parts(monkeypatch):
    """Cut even a small matrix into many parts."""
    monkeypatch.setattr(matrices, "_LEAST_PART_CELLS", 16)
    monkeypatch.setattr(matrices, "_MOST_PART_CELLS", 256)


@pytest.fixture
def on_rows(monkeypatch):
    """Treat any data as too wide for moments."""
    monkeypatch.setattr("gradfit.fitting.route.MOST_MOMENT_TERMS", 0)


def pytest_make_parametrize_id(val):
    """Compressed bytes hold the time, and parallel workers must give a test the same name."""
    return "bytes" if isinstance(val, bytes) else None
