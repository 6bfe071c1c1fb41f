"""The losses other than the squared one, and the descents that serve them all."""

from gradfit.losses.huber import Huber
from gradfit.losses.interface import Loss
from gradfit.losses.quantile import Quantile

LOSSES: dict[str, type[Loss]] = {"huber": Huber, "quantile": Quantile}
"""By the name that the option `loss` gives."""
