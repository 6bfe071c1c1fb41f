"""What choosing the columns costs."""

import numpy as np
import polars as pl

from benchmarks.files import fit_command, folder, peak, table
from benchmarks.harness import against, case


@case
def unused_text():
    """The target is 1.5 times the time of the same fit with `exclude`."""
    for n_rows in (100_000, 1_000_000):
        numbers = pl.Series(np.random.default_rng(0).permutation(n_rows)).cast(pl.String)
        texts = {
            "identifiers": "row-" + numbers,
            "reviews": "Made-up review " + numbers + " of a thing that came on time and works." * 3,
        }
        for kind, text in texts.items():
            with folder() as here:
                path = here / "text.csv"
                rows = table(n_rows, 8).insert_column(0, text.alias("text"))
                rows.write_csv(path, float_precision=5)
                peer = {"gradfit with `exclude`": fit_command(path, "--exclude", "text")}
                work = f"{n_rows:,} rows with a column of {kind}"
                yield against(work, fit_command(path), peer, 1 / 1.5, peak(path))
