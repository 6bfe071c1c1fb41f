"""The tails that modest data gets, against SciPy's."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import ROOT
from scipy import stats

from gradfit.inference.tails import f_tail, t_critical, t_tails


@pytest.mark.parametrize("df", [1, 2, 3, 7.5, 44, 333, 2001, 100_000, 100_001])
def test_tails_and_critical_values(df):
    values = np.r_[0, np.geomspace(1e-4, 30, 200), np.inf, np.nan]
    assert_allclose(t_tails(-values, df), 2 * stats.t.sf(values, df), rtol=1e-10)
    for n_tested in (1, 2, 5, 80, 1000):
        found = [f_tail(value, n_tested, df) for value in values]
        assert_allclose(found, stats.f.sf(values, n_tested, df), rtol=1e-10, atol=1e-250)
    for level in (0.1, 0.5, 0.9, 0.95, 0.9999, 1 - 1e-9):
        assert_allclose(t_critical(level, df), stats.t.isf((1 - level) / 2, df), rtol=1e-9)


def test_a_small_summary_loads_no_scipy():
    code = "import gradfit, sys; str(gradfit.fit('examples/houses.csv').summary());"
    code += "print(*sys.modules)"
    assert "scipy" not in subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
