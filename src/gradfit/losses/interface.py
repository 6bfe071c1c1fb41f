"""What a loss is given, and what it must provide."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from gradfit.backends.arrays import Floats
from gradfit.backends.blocks import Block
from gradfit.messages import Message
from gradfit.moments.rows import Rows
from gradfit.objectives.normal_equations import NormalEquations
from gradfit.options import Options
from gradfit.solvers.steps import Steps


class Regression(NamedTuple):
    rows: Rows
    sample: Block
    """A uniform sample of them, on the host."""
    least_squares: NormalEquations
    """For the standardisation, and for a factor by which to whiten the columns."""
    options: Options


class Loss(Protocol):
    """One descent of a loss. Its steps carry their own cost, gradient and gap."""

    def __init__(self, regression: Regression, beta: Floats) -> None: ...

    def start(self) -> Steps: ...

    def steps(self) -> Iterator[Steps]: ...

    def stiffness(self) -> float:
        """Its curvature where the steps have got to, as a multiple of the squared loss's."""

    def notes(self) -> list[Message]: ...
