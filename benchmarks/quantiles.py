"""Quantile regression, against statsmodels and, where R is installed, quantreg."""

import shutil
import subprocess

import numpy as np
import statsmodels.api as sm

import gradfit
from benchmarks.files import folder
from benchmarks.harness import Row, against, case, made_up

# It prints the best of three times, or nothing if the package is missing.
_QUANTREG = """
given <- commandArgs(TRUE)
if (requireNamespace("quantreg", quietly = TRUE)) {
  n <- as.integer(given[2])
  rows <- matrix(readBin(given[1], "double", file.size(given[1]) / 8), n)
  X <- cbind(1, rows[, -1])
  fit <- function() quantreg::rq.fit(X, rows[, 1], tau = as.numeric(given[3]), method = "pfn")
  cat(min(replicate(3, system.time(suppressWarnings(fit()))[["elapsed"]])))
}
"""


def _quantreg_seconds(X, y, level):
    if shutil.which("Rscript") is None:
        return None
    with folder() as here:
        np.vstack([y, X.T]).tofile(here / "rows.bin")
        (here / "fit.R").write_text(_QUANTREG)
        command = ["Rscript", here / "fit.R", here / "rows.bin", str(len(y)), str(level)]
        printed = subprocess.check_output(command, text=True)
    return float(printed) if printed.strip() else None


def _row(X, y, level):
    rows = sm.add_constant((X - X.mean(axis=0)) / X.std(axis=0))
    row = against(
        f"{len(y):,} × {X.shape[1]}, at {level}",
        lambda: gradfit.fit(X, y, loss="quantile", quantile=level),
        {"statsmodels": lambda: sm.QuantReg(y, rows).fit(level)},
        4,
        "R's quantreg is not installed, and was skipped",
    )
    if (seconds := _quantreg_seconds(rows[:, 1:], y, level)) is None:
        return row
    peer, theirs = min([(row.peer, row.theirs), ("quantreg `pfn`", seconds)], key=lambda p: p[1])
    return Row(row.work, row.ours, peer, theirs, row.target)


@case
def quantile():
    X, y = made_up(1_000_000, 20)
    for level in (0.5, 0.9):
        yield _row(X, y, level)
