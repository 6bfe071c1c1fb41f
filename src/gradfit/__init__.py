"""Linear regression by gradient descent that needs no tuning and proves how close it got.

>>> import gradfit
>>> gradfit.fit([1, 2, 3, 4, 5], [5, 7, 9, 11, 13]).equation()
'y = 3 + 2·x1'
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gradfit.errors import ConvergenceWarning, DataError, DataWarning, DivergenceError

if TYPE_CHECKING:
    from gradfit.comparison import Comparison, compare
    from gradfit.estimator import GDRegressor as GDRegressor
    from gradfit.fitting import fit
    from gradfit.model import Model, load
    from gradfit.table import Table

__version__ = "0.2.0"
# GDRegressor is left out so that `import *` works without scikit-learn.
__all__ = [
    "Comparison",
    "ConvergenceWarning",
    "DataError",
    "DataWarning",
    "DivergenceError",
    "Model",
    "Table",
    "compare",
    "fit",
    "load",
]

# These load on first use, so that importing the package costs nothing.
_HOMES = {
    "Comparison": "comparison",
    "GDRegressor": "estimator",
    "Model": "model",
    "Table": "table",
    "compare": "comparison",
    "fit": "fitting",
    "load": "model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gradfit' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"gradfit.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
