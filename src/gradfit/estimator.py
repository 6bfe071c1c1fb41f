"""The scikit-learn estimator: it translates, and leaves all else to `fit`."""

from numbers import Integral
from typing import Any, Self

import numpy as np

from gradfit.errors import DataError
from gradfit.fitting import fit
from gradfit.fitting.incremental import PartialFitState, fit_more, needs_all_rows
from gradfit.inputs.matrices import Named
from gradfit.model import Model
from gradfit.options import DECLARED, Options
from gradfit.results.prediction import predict
from gradfit.tables import Reading

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.model_selection import check_cv
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('GDRegressor needs scikit-learn: install the "sklearn" extra.') from error

# gradfit finds NaN and infinity within its own pass, which spares scikit-learn's.
_CHECKS = {"accept_sparse": "csr", "ensure_all_finite": False}


class GDRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Linear regression by gradient descent, for pipelines and searches.

    The parameters are the options of `gradfit.fit`, except that `missing` is "error" by default,
    as scikit-learn's estimators never drop a row, and that `cv` may also be a splitter.

    After a fit, `coef_`, `intercept_` and `n_iter_` are as in scikit-learn, and `model_` is the
    `gradfit.Model`, or a list of them if there are several targets.

    >>> GDRegressor().fit([[1], [2], [3]], [5, 7, 9]).predict([[4]])
    array([11.])
    """

    def __init__(
        self,
        *,
        method: str = "auto",
        learning_rate: float | None = None,
        momentum: float | None = None,
        batch_size: int | None = None,
        schedule: str | None = None,
        shuffle: bool | None = None,
        random_state: Any = None,
        scaling: str = "standard",
        initial: Any = None,
        tol: float | None = None,
        min_step: float | None = None,
        target_cost: float | None = None,
        max_iter: int | None = None,
        fit_intercept: bool = True,
        degree: int = 1,
        missing: str = "error",
        covariance: str = "classical",
        lags: int | None = None,
        l1: float | str = 0,
        l2: float | str = 0,
        standardize_penalty: bool = True,
        positive: bool = False,
        loss: str = "squared",
        cv: Any = None,
    ) -> None:
        given = dict(locals())
        for name in _PARAMETERS:
            setattr(self, name, given[name])

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit from scratch. `y` has shape (rows,) or (rows, targets)."""
        X, y = self._checked(X, y, reset=True, ensure_min_samples=2)
        options = self._options(sample_weight)
        if self.cv is not None and not isinstance(self.cv, Integral):
            options["cv"] = list(check_cv(self.cv).split(y, y))
        models = [fit(X, target, **options) for target in _targets(y)]
        return self._keep(
            [PartialFitState(m, m.training_sample.moments) for m in models if m.training_sample], y
        )

    def _can_go_on(self) -> bool:
        if refused := needs_all_rows(Options(**self.get_params())):
            raise AttributeError(f"partial_fit is not available: {refused[0]} needs all the rows.")
        return True

    @available_if(_can_go_on)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add a batch. By default the result is that of one `fit` to all batches so far."""
        first = not hasattr(self, "model_")
        X, y = self._checked(X, y, reset=first)
        options, targets = Options.of(self._options(sample_weight)), _targets(y)
        earlier = [None] * len(targets) if first else self._states
        if len(earlier) != len(targets):
            raise DataError(
                f"y has {len(targets)} targets, and earlier batches had {len(earlier)}."
            )
        pairs = zip(earlier, targets, strict=True)
        return self._keep([fit_more(state, X, target, options) for state, target in pairs], y)

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, skip_check_array=_is_plain(X, 2), **_CHECKS)
        strict = self.missing == "error"
        columns = [predict(each.model, X, None, Reading(), strict) for each in self._states]
        return columns[0] if self.coef_.ndim == 1 else np.column_stack(columns)

    def _checked(self, X: Any, y: Any, **checks: Any) -> tuple[Any, Any]:
        checks["skip_check_array"] = _is_plain(X, 2) and _is_plain(y, 1)
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, **_CHECKS, **checks)
        names = getattr(self, "feature_names_in_", None)
        return X if names is None else Named(X, names.tolist()), y

    def _options(self, sample_weight: Any) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in _PARAMETERS}
        # One weight for all rows is the same as none.
        given["weights"] = None if np.isscalar(sample_weight) and sample_weight else sample_weight
        # What is still the default object needs no check, which a small fit would feel.
        options = {name: each for name, each in given.items() if each is not DECLARED[name].default}
        if isinstance(self.random_state, np.random.RandomState):
            options["random_state"] = self.random_state.randint(2**31)
        return options

    def _keep(self, state: list[PartialFitState], y: Any) -> Self:
        models: list[Model] = [each.model for each in state]
        self._states = state
        if y.ndim == 1:
            self.model_: Model | list[Model] = models[0]
            self.coef_, self.intercept_ = models[0].coef.copy(), models[0].intercept
        else:
            self.model_ = models
            self.coef_ = np.array([model.coef for model in models])
            self.intercept_ = np.array([model.intercept for model in models])  # type: ignore[assignment]
        self.n_iter_ = max(model.n_iter for model in models)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.degree == 1
        tags.input_tags.allow_nan = self.missing != "error"
        tags.target_tags.multi_output = True
        return tags


_PARAMETERS = GDRegressor._get_param_names()


def _is_plain(array: Any, ndim: int) -> bool:
    """Whether scikit-learn would convert nothing, and find nothing that gradfit will not."""
    is_floats = type(array) is np.ndarray and array.ndim == ndim and array.dtype.kind == "f"
    return is_floats and array.size > 0 and (len(array) > 1 or ndim > 1)


def _targets(y: Any) -> list[Any]:
    return [y] if y.ndim == 1 else list(y.T)
