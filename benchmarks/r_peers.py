"""Peers in R. Each is skipped, with a remark, where R or its package is not installed."""

import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

_SCRIPT = """
path <- commandArgs(TRUE)[1]
{read}
fit <- function() suppressWarnings({call})
cat(min(replicate(2, system.time(fit())[["elapsed"]])))
"""
_MATRIX = """
rows <- matrix(readBin(path, "double", file.size(path) / 8), {n_rows})
y <- rows[, 1]
X <- rows[, -1]
"""


def beside_r(row, peer, call, data):
    """The row, with this peer if it is the faster. Reading the data is not timed.

    `call` sees a pandas frame as `rows`, or a pair of arrays as `X` and `y`.
    """
    if shutil.which("Rscript"):
        with tempfile.TemporaryDirectory() as folder:
            script, path = Path(folder, "fit.R"), Path(folder, "rows")
            if isinstance(data, tuple):
                np.vstack([data[1], data[0].T]).tofile(path)
                read = _MATRIX.format(n_rows=len(data[1]))
            else:
                data.to_csv(path, index=False)
                read = "rows <- read.csv(path)"
            script.write_text(_SCRIPT.format(read=read, call=call))
            done = subprocess.run(["Rscript", script, path], capture_output=True, text=True)
        if not done.returncode:
            seconds = float(done.stdout)
            return replace(row, peer=peer, theirs=seconds) if seconds < row.theirs else row
    remarks = [row.remark, f"{peer} did not run in R, and was skipped"]
    return replace(row, remark="; ".join(filter(None, remarks)))
