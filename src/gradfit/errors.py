"""What gradfit raises and warns."""


class DataError(ValueError):
    """The data, an option or a model file cannot be used. The message says what to try."""


class DivergenceError(ArithmeticError):
    """The cost blew up. `safe_rate` is a learning rate that works on the same problem."""

    def __init__(self, message: str, safe_rate: float) -> None:
        super().__init__(message, safe_rate)  # Both in `args`, so that the error pickles.
        self.safe_rate = safe_rate

    def __str__(self) -> str:
        return str(self.args[0])


class ConvergenceWarning(UserWarning):
    """The descent ended short of the optimum without being told to."""


class DataWarning(UserWarning):
    """Rows were left out of a fit, or could not be predicted."""
