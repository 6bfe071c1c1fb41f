"""A kernel runs whatever state Numba's cache is in, and with compilation turned off."""

import os
import subprocess
import sys

import numba
import numpy as np
from numpy.testing import assert_allclose

from gradfit.backends.compiling import kernel


def doubled(values):
    return 2 * values.sum()


def test_a_damaged_cache_is_replaced_and_an_unwritable_one_is_done_without(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert kernel()(doubled)(np.ones(2)) == 4
    for suffix in ("nbc", "nbi"):
        (path,) = tmp_path.rglob(f"*.{suffix}")
        path.write_bytes(path.read_bytes()[:40])
        assert kernel()(doubled)(np.ones(2)) == 4
        mended = kernel()(doubled)
        assert mended(np.ones(2)) == 4
        assert mended.stats.cache_hits
    path.unlink()
    path.mkdir()
    assert kernel()(doubled)(np.ones(2)) == 4


def test_kernels_run_as_plain_python():
    code = "import gradfit; print(*gradfit.fit([1, 2, 3], [3, 5, 7], method='stochastic').theta)"
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert_allclose([float(each) for each in printed.split()], [1, 2], atol=0.01)
