"""What gradfit raises and warns."""

import sys
import warnings
from typing import TYPE_CHECKING, Any

from gradfit.messages import Message

if TYPE_CHECKING:
    from gradfit.results.result import Result
    from gradfit.solvers.history import History


class DataError(ValueError):
    """The data, an option or a model file cannot be used. The message says what to try."""

    def __init__(self, template: str, /, **values: Any) -> None:
        """It takes a template and its values, as `Message` does, or a finished message."""
        self.message = template if isinstance(template, Message) else Message(template, **values)
        super().__init__(self.message)


class DivergenceError(ArithmeticError):
    """The cost blew up. `safe_rate` is a learning rate that works on the same problem."""

    def __init__(self, message: Message, safe_rate: float, result: "Result") -> None:
        super().__init__(message, safe_rate, result)  # All in `args`, so that the error pickles.
        self.message, self.safe_rate = message, safe_rate
        self.result = result
        """The run as far as it went, to draw. Its outcome is `diverged`."""

    @property
    def history(self) -> "History":
        """The steps up to the blow-up."""
        return self.result.history

    def __str__(self) -> str:
        return str(self.message)


class ConvergenceWarning(UserWarning):
    """The descent ended short of the optimum without being told to."""


class DataWarning(UserWarning):
    """Rows were left out of a fit, could not be predicted, or look like mistakes."""


def warn(message: Message, category: type[Warning]) -> None:
    """Warn at the line of the nearest caller outside the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "gradfit":
        frame, level = frame.f_back, level + 1
    warnings.warn(message.reworded(), category, stacklevel=level)
