"""Made-up data, timing, and the list of cases."""

import gc
import os
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np

CASES = {}
TURN_SECONDS = 3


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    peer: str
    theirs: float
    target: float | None = None
    remark: str = ""

    @property
    def ratio(self):
        return self.theirs / self.ours


def case(function):
    """Register a generator of rows under its own name."""
    CASES[function.__name__] = function
    return function


def made_up(n_rows, n_columns, seed=0):
    """Correlated, off-centre columns in different units, and a noisy target."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns))
    X += 0.5 * rng.standard_normal((n_rows, 1))
    y = X @ rng.standard_normal(n_columns) + rng.standard_normal(n_rows) + 20
    X += rng.uniform(1, 5, n_columns)
    X *= 10 ** rng.uniform(-2, 3, n_columns)
    return X, y


def _turn(function):
    """The best of up to four rounds, as time allows. A quick function runs many times in each."""
    gc.collect()
    time.sleep(0.3)  # The threads of the last BLAS call spin for a while.
    times, repeats, deadline = [], 1, time.perf_counter() + TURN_SECONDS
    while len(times) < 4 and time.perf_counter() < deadline:
        started = time.perf_counter()
        for _ in range(repeats):
            function()
        times.append((time.perf_counter() - started) / repeats)
        repeats = max(1, int(0.05 / min(times)))
    return min(times)


def best_times(*functions):
    """They take two turns each, so that a slow spell of the machine does not fall on one alone."""
    # Even a slow one gets its second turn, as its first call may have been spent compiling.
    return np.min([[_turn(function) for function in functions] for _ in range(2)], axis=0).tolist()


def best_time(function):
    return best_times(function)[0]


def against(work, ours, peers, target=None, remark=""):
    """Our time beside that of the fastest peer."""
    *theirs, our_time = best_times(*peers.values(), ours)
    fastest, peer = min(zip(theirs, peers, strict=True))
    return Row(work, our_time, peer, fastest, target, remark)


def process(*arguments):
    """Run Python afresh. Return what it printed, and its peak memory in MB."""
    # A small go-between, since a child starts with the peak of the process that forked it.
    go_between = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-S", "-c", go_between, sys.executable, *map(str, arguments)]
    *printed, peak = subprocess.check_output(command, text=True).splitlines()
    return "\n".join(printed), int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def python(*arguments):
    """A function that runs Python afresh, to be timed whole."""
    command = [sys.executable, *map(os.fspath, arguments)]
    cached = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}  # As for any installed package.
    return lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True, env=cached)
