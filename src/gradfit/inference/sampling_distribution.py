"""The sampling distribution of a fit's optimum, and its section of the model file."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gradfit import schema
from gradfit.backends.arrays import Floats
from gradfit.design.design import Design
from gradfit.inference.coordinates import BATCH, row_norms
from gradfit.inference.eliminated import ELIMINATED, Eliminated
from gradfit.inference.null_space import NULL_SPACE, NullSpace
from gradfit.inference.tails import t_critical
from gradfit.objectives.standardization import theta_of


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
    n_absorbed: int | None = None
    """The parameters of absorbed effects, which `rank` leaves out."""
    eliminated: Eliminated | None = None
    """A further part of the covariance, which `root` leaves out."""

    @property
    def n_parameters(self) -> int:
        return self.rank + (self.n_absorbed or 0)

    def critical(self, level: float) -> float:
        """How many standard errors lie either side of an interval at this level."""
        return t_critical(level, self.df)

    def require_shapes(self, n_terms: int, n_rows: int) -> None:
        """Raise ValueError unless a decoded value fits a model of this size."""
        size = n_terms + 1
        schema.require(0 < self.df <= n_rows and 0 <= self.rank <= min(size, n_rows - 1), "df")
        schema.require(self.rank <= self.n_parameters < n_rows, "n_absorbed")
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
    n_absorbed=schema.INTEGER,
    eliminated=ELIMINATED,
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
