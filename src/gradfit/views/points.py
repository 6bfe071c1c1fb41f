"""The points of a picture, and where a model puts its line among them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.backends.blocks import Block
from gradfit.backends.centring import centred_blocks
from gradfit.cached import cached_property
from gradfit.design.encoding import encode
from gradfit.inputs.records import Records
from gradfit.messages import Message
from gradfit.results.drawn_rows import training_sample_of
from gradfit.results.fitted_values import fitted
from gradfit.results.intervals import Interval, bounds_of
from gradfit.results.ranges import in_own_units, training_range
from gradfit.results.result import Result


@dataclass(frozen=True)
class FitPoints:
    """With one numeric feature, a line over it. With more, a prediction over each actual value.

    Heights are in the units of the fit, which are logarithms for a log target.
    """

    result: Result
    rows: Block
    n_line_points: int

    @classmethod
    def of(cls, result: Result, n_line_points: int = 160) -> "FitPoints":
        """The uniform sample, and after it those of the extremes that it lacks."""
        sample = training_sample_of(result)
        rows, extremes = sample.sample.rows, sample.extremes
        if extremes is not None and "row" in rows.roles:
            lacking = np.flatnonzero(~np.isin(extremes.roles["row"], rows.roles["row"]))
            rows = Block.join([rows, extremes.take(lacking)]) if len(lacking) else rows
        return cls(result, rows, n_line_points)

    def thinned(self, most: int) -> "FitPoints":
        stride = -(-len(self.rows) // max(most, 1))
        return replace(self, rows=self.rows.take(np.arange(0, len(self.rows), stride)))

    @property
    def feature(self) -> str | None:
        """The one feature over which a line can be drawn, if the model has no other."""
        design = self.result.design
        is_alone = len(design.features) == 1 and not (design.codings or design.absorbed)
        return design.features[0] if is_alone else None

    @property
    def dated(self) -> bool:
        column = self.result.design.columns.get(self.feature or "")
        return column is not None and column.kind == "date"

    @property
    def actual(self) -> Floats:
        return np.asarray(self.rows.y, dtype=np.float64)

    @property
    def weights(self) -> Floats | None:
        """As multiples of the average weight."""
        weights = self.rows.weights
        return None if weights is None else np.asarray(weights / weights.mean())

    @property
    def row_numbers(self) -> NDArray[np.int64] | None:
        """From 1, among the data's rows, as `diagnose` counts them."""
        numbers = self.rows.roles.get("row")
        return None if numbers is None else np.asarray(numbers)[:, 0]

    @cached_property
    def positions(self) -> Floats:
        """Where each point lies along the horizontal axis."""
        if self.feature is None:
            return self.actual
        first_column = self.rows.X @ np.eye(self.result.design.degree)[0]  # Dense, whatever X is.
        return in_own_units(self.result, self.feature, first_column)

    @cached_property
    def x(self) -> Floats:
        """Where the model is drawn: across the feature's range, or at each point."""
        if self.feature is None:
            return self.positions
        ends = np.r_[training_range(self.result, self.feature), self.positions]
        margin = 0.0 if np.ptp(ends) else 0.5  # Over a constant feature, it would have no length.
        return np.linspace(ends.min() - margin, ends.max() + margin, self.n_line_points)

    @cached_property
    def _rows_at_x(self) -> Block:
        if self.feature is None:
            return self.rows
        records = Records(self.x[:, None], np.zeros(len(self.x)), None, _locate)
        return encode(self.result.design, records, fill=False)

    def heights(self) -> Floats:
        """The model's value at each `x`."""
        return np.asarray(fitted(self.result, self._rows_at_x))

    def heights_of(self, lines: Floats) -> Floats:
        """A row of values at `x` for each row of `lines`, which are about the model's origin.

        Absorbed effects have their final values in all of them.
        """
        effects = sum(self.result.absorbed_parts(self._rows_at_x.roles).values())
        parts = centred_blocks(self._rows_at_x, self.result.predictor.origin, len(lines))
        heights = np.vstack([part.X @ lines[:, 1:].T + lines[:, 0] for part in parts]).T
        return np.asarray(heights + effects)

    def bounds(self, interval: Interval) -> Floats:
        """The optimum's interval at each `x`, for a row of average weight: shape (2, points)."""
        return np.asarray(bounds_of(self.result, self._rows_at_x, interval)).T

    def remarks(self) -> list[Message]:
        """If only some of the rows are drawn, which."""
        sample = training_sample_of(self.result)
        n_sampled = min(len(self.rows), len(sample.sample.rows))
        if len(self.rows) == sample.n_rows:
            return []
        if len(self.rows) == n_sampled:
            return [Message("A sample of {k} of the {n} rows", k=n_sampled, n=sample.n_rows)]
        return [
            Message("A sample of {k} of the {n} rows, and the worst", k=n_sampled, n=sample.n_rows)
        ]


def _locate(row: int) -> Message:
    """`Records` needs one, though the points of a line raise no error."""
    return Message("row {n}", n=row + 1)


def plain_target(result: Result) -> str:
    """The name of what `predict` gives: `price`, for the target `log(price)`."""
    design = result.design
    return design.response if design.log_target and design.response else result.target
