"""What cross-validation found along a penalty's weights."""

from dataclasses import dataclass

from gradfit.backends.arrays import Floats


@dataclass(frozen=True)
class PenaltyPath:
    """The held-out error and the fit at each weight of a penalty that was tried."""

    penalty: str
    """`l1` or `l2`."""
    weights: Floats
    rmse: Floats
    coefficients: Floats
    """One row for each weight: coefficients of the standardised columns, fitted on all rows."""
    loss: Floats | None = None
    """The mean held-out loss, if that is not the squared one."""

    @property
    def criterion(self) -> Floats:
        """The weight at which this is least was chosen."""
        return self.rmse if self.loss is None else self.loss
