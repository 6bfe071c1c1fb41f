"""The sampling distribution of a fit's optimum, and its section of the model file."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gradfit import schema
from gradfit.backends.arrays import Floats
from gradfit.design.design import Design
from gradfit.inference.coordinates import BATCH, row_norms
from gradfit.inference.null_space import NULL_SPACE, NullSpace
from gradfit.moments.moments import Moments
from gradfit.moments.rows import Rows
from gradfit.objectives.optimum import Optimum
from gradfit.objectives.standardization import Standardization, theta_of

_MILD_INFLATION = 1e3  # Products of the raw columns then lose about three digits at most.


@dataclass(frozen=True, eq=False)
class Inference:
    """Of `centred`: the prediction at the predictor's origin, followed by the coefficients."""

    covariance: str
    """`classical`, or a key of `COVARIANCES`."""
    root: Floats
    """The covariance is root·rootᵀ."""
    identified: NDArray[np.bool_]
    """For each entry of theta, whether the data give it a standard error."""
    sigma: float
    """The standard deviation of a residual of average weight."""
    rank: int
    df: int
    """Degrees of freedom of t and F: rows less the rank, or clusters less one."""
    f_value: float
    log_likelihood: float
    centred: Floats | None = None
    """The optimum, on which intervals are centred. Files of format 1 lack it."""
    classical_root: Floats | None = None
    """The root that a classical covariance would have, if this is another and not very large."""
    mean_weight: float | None = None
    """That of the training rows, if they had weights."""
    null_space: NullSpace | None = None
    lags: int | None = None
    n_clusters: tuple[int, ...] | None = None
    """For each column of `cluster`."""

    def critical(self, level: float) -> float:
        """How many standard errors lie either side of an interval at this level."""
        from scipy.special import stdtrit

        return -float(stdtrit(self.df, (1 - level) / 2))

    def require_shapes(self, n_terms: int, n_rows: int) -> None:
        """Raise ValueError unless a decoded value fits a model of this size."""
        size = n_terms + 1
        schema.require(0 < self.df <= n_rows and 0 <= self.rank <= min(size, n_rows - 1), "df")
        for root in (self.root, self.classical_root):
            if root is not None:
                schema.require(root.ndim == 2 and root.shape[1] <= size, "root")
                schema.require(schema.all_finite((size, root.shape[1]), root), "root")
        schema.require(self.centred is None or schema.all_finite((size,), self.centred), "centred")
        schema.require(self.identified.shape == (size,), "identified")
        schema.require(0 <= self.sigma < 1e150, "sigma")
        schema.require(self.mean_weight is None or 0 < self.mean_weight < math.inf, "mean_weight")
        if self.null_space:
            self.null_space.require_shapes(size)


INFERENCE = schema.section(
    Inference,
    covariance=schema.TEXT,
    root=schema.NUMBERS,
    identified=schema.BOOLEANS,
    sigma=schema.NUMBER,
    rank=schema.INTEGER,
    df=schema.INTEGER,
    f_value=schema.NUMBER,
    log_likelihood=schema.NUMBER,
    centred=schema.NUMBERS,
    classical_root=schema.NUMBERS,
    mean_weight=schema.NUMBER,
    null_space=NULL_SPACE,
    lags=schema.INTEGER,
    n_clusters=schema.list_of(schema.INTEGER),
)


def as_thetas(design: Design, origin: Floats, vectors: Floats) -> Floats:
    """Each column, a centred vector, as a theta. `origin` has an entry for each term."""
    return design.expand(theta_of(vectors, np.r_[0.0, origin]))


def standard_errors(design: Design, origin: Floats, root: Floats) -> Floats:
    """Those of theta, given the root of the centred vector's covariance."""
    errors = np.zeros(len(root))
    for at in range(0, root.shape[1], BATCH):
        errors = np.hypot(errors, row_norms(as_thetas(design, origin, root[:, at : at + BATCH])))
    return errors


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
    vectors = standardization.centred(factor.whitener)
    if rows_if_robust is None:
        root = np.multiply(vectors, math.sqrt(mean_square / df), out=vectors)
        explained = max(standardization.y_variance - mean_square, 0.0)
        wald = explained / mean_square * df if mean_square else math.inf * explained
    else:
        # In whitened coordinates the bread of the sandwich is the identity.
        mild = factor.inflation.max() < _MILD_INFLATION
        meat = rows_if_robust.score_products(
            standardization.origin[1:], optimum.centred, vectors, mild=mild
        )
        values, turn = np.linalg.eigh(meat * n_rows / df)
        half = turn * np.sqrt(np.maximum(values, 0))
        root, slopes = vectors @ half, slice(int(standardization.intercept), None)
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
