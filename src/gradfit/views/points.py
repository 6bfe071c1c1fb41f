"""The points of a picture, and where a model puts its line among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gradfit.backends.arrays import Floats, is_sparse
from gradfit.backends.blocks import Block
from gradfit.backends.centring import centred_blocks
from gradfit.inputs.records import Records
from gradfit.moments.sample import Sample
from gradfit.results.intervals import Interval, fitted, half_widths
from gradfit.results.observing import training_sample_of
from gradfit.results.result import Result

_LINE_POINTS = 160


@dataclass(frozen=True)
class FitPoints:
    """With one numeric feature, a line over it. With more, a prediction over each actual value.

    Heights are in the units of the fit, which are logarithms for a log target.
    """

    result: Result
    sample: Sample

    @classmethod
    def of(cls, result: Result) -> "FitPoints":
        return cls(result, training_sample_of(result).sample)

    @property
    def feature(self) -> str | None:
        """The one feature over which a line can be drawn, if the model has no other."""
        design = self.result.design
        return design.features[0] if len(design.features) == 1 and not design.levels else None

    @property
    def dated(self) -> bool:
        column = self.result.design.columns.get(self.feature or "")
        return column is not None and column.kind == "date"

    @property
    def actual(self) -> Floats:
        return np.asarray(self.sample.rows.y, dtype=np.float64)

    @property
    def weights(self) -> Floats | None:
        """As multiples of the average weight."""
        weights = self.sample.rows.weights
        return None if weights is None else np.asarray(weights / weights.mean())

    @cached_property
    def positions(self) -> Floats:
        """Where each point lies along the horizontal axis."""
        if self.feature is None:
            return self.actual
        X = self.sample.rows.X
        first = (X[:, [0]].toarray() if is_sparse(X) else X)[:, 0]
        return plain_values(self.result, 0, np.asarray(first, dtype=np.float64))

    @cached_property
    def x(self) -> Floats:
        """Where the model is drawn: across the feature's range, or at each point."""
        if self.feature is None:
            return self.positions
        predictor = self.result.predictor
        trained = plain_values(self.result, 0, np.array([predictor.low[0], predictor.high[0]]))
        ends = np.r_[trained, self.positions]
        margin = 0.0 if np.ptp(ends) else 0.5  # Over a constant feature, it would have no length.
        return np.linspace(ends.min() - margin, ends.max() + margin, _LINE_POINTS)

    @cached_property
    def _rows(self) -> Block:
        if self.feature is None:
            return self.sample.rows
        records = Records(self.x[:, None], np.zeros(len(self.x)), None, str)
        return self.result.design.encode(records, fill=False)

    def heights(self) -> Floats:
        """The model's value at each `x`."""
        return np.asarray(fitted(self.result, self._rows))

    def heights_of(self, lines: Floats) -> Floats:
        """A row of values at `x` for each row of `lines`, which are about the model's origin."""
        parts = centred_blocks(self._rows, self.result.predictor.origin, len(lines))
        return np.vstack([part.X @ lines[:, 1:].T + lines[:, 0] for part in parts]).T

    def reach(self, interval: Interval) -> Floats:
        """How far the interval extends either side of `heights`."""
        return np.asarray(half_widths(self.result, self._rows, interval))

    def remarks(self) -> list[str]:
        """What a reader must know of the points."""
        n_drawn, n_rows = len(self.sample.rows), self.sample.n_drawn_from
        return [f"A sample of {n_drawn:,} of the {n_rows:,} rows"] * (n_drawn < n_rows)


def plain_target(result: Result) -> str:
    """The name of what `predict` gives: `price`, for the target `log(price)`."""
    design = result.design
    return design.response if design.log_target and design.response else result.target


def plain_values(result: Result, feature: int, encoded: Floats) -> Floats:
    """A numeric feature in the user's units, from the first of its encoded columns."""
    powers = result.design.powers
    return encoded if powers is None else encoded * powers.unit[feature] + powers.centre[feature]
