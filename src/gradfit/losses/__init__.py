"""The losses other than the squared one. Each is a module with a class that follows `Loss`."""

from gradfit.losses.interface import Loss
from gradfit.losses.newton import HuberLoss

LOSSES: dict[str, type[Loss]] = {"huber": HuberLoss}
