"""The part of a covariance that belongs to the levels of one very large category.

Each level's mean of the target has an error of its own, independent of all else. As columns of a
root, those would take a number for every pair of levels.
"""

from dataclasses import dataclass

import numpy as np

from gradfit import schema
from gradfit.backends.arrays import Array, Floats
from gradfit.design.design import Design


@dataclass(frozen=True, eq=False)
class Eliminated:
    feature: str
    errors: Floats
    """The standard error of each level's mean, with the baseline first."""
    f_value: float
    df: int
    """These two are of the test that all of the category's terms are zero."""

    def places(self, design: Design) -> Array:
        """Those of the intercept and of the category's terms in theta."""
        span = design.spans[self.feature]
        return np.r_[0, span.start + 1 : span.stop + 1]

    def root_of(self, design: Design, weights: Floats) -> Floats:
        """The root of this part of the covariance of weights·theta."""
        root = weights[:, self.places(design)]
        root[:, 0] -= root[:, 1:].sum(axis=1)
        return root * self.errors

    def theta_errors(self, design: Design) -> Floats:
        errors = np.zeros(len(design.terms) + 1)
        errors[self.places(design)] = np.hypot(np.r_[0.0, self.errors[1:]], self.errors[0])
        return errors

    def add_to(self, design: Design, covariance: Floats) -> None:
        places = self.places(design)
        baseline = np.zeros(len(covariance))
        baseline[places], baseline[0] = -self.errors[0], self.errors[0]
        covariance += np.outer(baseline, baseline)
        covariance[places[1:], places[1:]] += self.errors[1:] ** 2

    def variances(self, design: Design, X: Array) -> Floats:
        """Of the predictions for encoded rows."""
        squares = self.errors**2
        return np.asarray(
            X[:, design.spans[self.feature]] @ (squares[1:] - squares[0]) + squares[0]
        )

    def require_shapes(self, design: Design) -> None:
        is_category = self.feature in design.levels and self.feature in design.spans
        schema.require(is_category and self.df >= 0, "eliminated")
        schema.require(schema.all_finite(self.places(design).shape, self.errors), "eliminated")


ELIMINATED = schema.section(
    Eliminated, feature=schema.TEXT, errors=schema.NUMBERS, f_value=schema.NUMBER, df=schema.INTEGER
)
