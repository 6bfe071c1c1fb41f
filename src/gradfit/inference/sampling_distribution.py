"""What the optimum says about the world: its covariance, and the tests that follow from it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.moments.moments import Moments
from gradfit.moments.rows import Rows
from gradfit.objectives.optimum import Optimum
from gradfit.objectives.standardization import Standardization

_MILD_INFLATION = 1e3  # Products of the raw columns then lose about three digits at most.


@dataclass(frozen=True, eq=False)
class Inference:
    """The sampling distribution of the least-squares optimum."""

    covariance: str
    """`classical`, or `robust` for HC1."""
    root: Floats
    """The covariance of the line (see `problem.standardization`) is root·rootᵀ."""
    identified: NDArray[np.bool_]
    """For each entry of theta, whether the data determine it."""
    sigma: float
    """The standard deviation of a residual of average weight."""
    rank: int
    df: int
    """Residual degrees of freedom."""
    f_value: float
    log_likelihood: float

    def critical(self, level: float) -> float:
        """How many standard errors lie either side of an interval at this level."""
        from scipy.special import stdtrit

        return -float(stdtrit(self.df, (1 - level) / 2))


def infer(
    standardization: Standardization,
    moments: Moments,
    optimum: Optimum,
    identified: NDArray[np.bool_],
    rows_if_robust: Rows | None,
) -> Inference:
    """It needs more rows than the rank. Given the rows, it makes a pass for HC1."""
    factor, n_rows, mean_square = optimum.factor, moments.n_rows, optimum.mean_square
    df, n_slopes = n_rows - factor.rank, factor.rank - standardization.intercept
    lines = standardization.centred(factor.whitener)
    if rows_if_robust is None:
        root = np.multiply(lines, math.sqrt(mean_square / df), out=lines)
        explained = max(standardization.y_variance - mean_square, 0.0)
        wald = explained / mean_square * df if mean_square else math.inf * explained
    else:
        # In whitened coordinates the bread of the sandwich is the identity.
        mild = factor.inflation.max() < _MILD_INFLATION
        meat = rows_if_robust.score_products(
            standardization.origin[1:], optimum.centred, lines, mild=mild
        )
        values, vectors = np.linalg.eigh(meat * n_rows / df)
        half = vectors * np.sqrt(np.maximum(values, 0))
        root, slopes = lines @ half, slice(int(standardization.intercept), None)
        scores = np.linalg.lstsq(half[slopes], (factor.root @ optimum.beta)[slopes])[0]
        wald = float(scores @ scores) if mean_square else math.inf
    log_variance = math.log(2 * math.pi * mean_square) if mean_square else -math.inf
    log_weights = moments.log_weights - n_rows * math.log(moments.weight / n_rows)
    return Inference(
        "classical" if rows_if_robust is None else "robust",
        root,
        identified,
        math.sqrt(mean_square * n_rows / df),
        factor.rank,
        df,
        wald / n_slopes if n_slopes else math.nan,
        (log_weights - n_rows * (log_variance + 1)) / 2,
    )


def row_norms(matrix: Floats) -> Floats:
    """Euclidean norms, even of rows whose squares would overflow."""
    size = np.abs(matrix).max(axis=1, initial=0.0)
    norms: Floats = size * np.linalg.norm(matrix / np.where(size > 0, size, 1)[:, None], axis=1)
    return norms
