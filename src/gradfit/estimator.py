"""The scikit-learn estimator: it translates, and leaves all else to `fit`."""

import inspect
from itertools import repeat
from numbers import Integral
from typing import Any, Self

import numpy as np

from gradfit.errors import DataError
from gradfit.fitting import fit_keeping
from gradfit.fitting.incremental import PartialFitState, fit_more, needs_all_rows
from gradfit.fitting.route import shared_moments
from gradfit.inputs.matrices import Named
from gradfit.language import checked_language, in_own_language
from gradfit.messages import Message
from gradfit.options import DECLARED, Options
from gradfit.results.prediction import predict, predict_each
from gradfit.tables import Reading

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.model_selection import check_cv
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        Message('GDRegressor needs scikit-learn: install the "sklearn" extra.')
    ) from error

# gradfit finds NaN and infinity within its own pass, which spares scikit-learn's.
_CHECKS = {"accept_sparse": "csr", "ensure_all_finite": False}
_MOST_WAITING_CELLS = 1 << 18
_ORDER_FREE = {
    "fit_intercept", "missing", "l1", "l2", "standardize_penalty", "positive", "scaling", "language"
}  # fmt: skip
"""With only these options set, it makes no difference how the rows are cut into batches."""


class GDRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Linear regression by gradient descent, for pipelines and searches.

    The parameters are the options of `gradfit.fit`, except that `missing` is "error" by default,
    as scikit-learn's estimators never drop a row, and that `cv` may also be a splitter.

    After a fit, `coef_`, `intercept_` and `n_iter_` are as in scikit-learn, and `model_` is the
    `gradfit.Model`, or a list of them if there are several targets.

    >>> GDRegressor().fit([[1], [2], [3]], [5, 7, 9]).predict([[4]])
    array([11.])
    """

    language: str | None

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
        quantile: float | None = None,
        cv: Any = None,
        language: str | None = None,
    ) -> None:
        given = dict(locals())
        for name in _PARAMETERS:
            setattr(self, name, given[name])

    @in_own_language
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit from scratch. `y` has shape (rows,) or (rows, targets). `groups` goes to `cv`."""
        X, y = self._checked(X, y, reset=True, ensure_min_samples=2)
        given = self._options(sample_weight)
        if self.cv is not None and not isinstance(self.cv, Integral):
            given["cv"] = list(check_cv(self.cv).split(y, y, groups))
        elif groups is not None:
            raise DataError("groups has no effect unless cv is a splitter, such as GroupKFold.")
        options, keep = Options.of(given), PartialFitState.after_fit
        known = shared_moments(X.matrix if isinstance(X, Named) else X, y, options)
        pairs = zip(_targets(y), known or repeat(None), strict=False)
        return self._keep([fit_keeping(X, each, options, keep, at) for each, at in pairs], y.ndim)

    def _can_go_on(self) -> bool:
        if refused := needs_all_rows(
            Options(**{name: getattr(self, name) for name in _PARAMETERS})
        ):
            raise AttributeError(
                Message(
                    "partial_fit is not available: {option} needs all the rows.", option=refused[0]
                ).reworded(checked_language(self.language))
            )
        return True

    @available_if(_can_go_on)  # type: ignore[untyped-decorator]
    @in_own_language
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add a batch. By default the result is that of one `fit` to all batches so far."""
        first, given = not self.__sklearn_is_fitted__(), self._options(sample_weight)
        X, y = self._checked(X, y, reset=first)
        if first:
            options = Options.of(given)
            return self._keep([fit_more(None, X, each, options) for each in _targets(y)], y.ndim)
        if len(_targets(y)) != len(self._states):
            raise DataError(
                "y has {n} targets, and earlier batches had {before}.",
                n=len(_targets(y)), before=len(self._states),
            )  # fmt: skip
        if self._may_wait(X, y, given):
            self._waiting.append((X.copy(), y.copy(), given))
            return self if len(self._waiting) * X.size < _MOST_WAITING_CELLS else self._caught_up()
        return self._caught_up()._add(X, y, given)

    def _may_wait(self, X: Any, y: Any, given: dict[str, Any]) -> bool:
        """Small batches are solved together when the answer is wanted, if that is the same answer.

        A batch that could raise an error or a warning is never put off.
        """
        if not (_is_plain(X, 2) and _is_plain(y, 1) and given.keys() <= _ORDER_FREE):
            return False
        if self._states[0].moments is None or (self._waiting and self._waiting[0][2] != given):
            return False
        Options.of(given)
        return len(X) == len(y) and all(1e-100 < np.vdot(each, each) < 1e100 for each in (X, y))

    def _caught_up(self) -> Self:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if waiting := self._waiting:
            X, y, given = zip(*waiting, strict=True)
            self._add(np.concatenate(X), np.concatenate(y), given[0])
        return self

    @in_own_language
    def _add(self, X: Any, y: Any, given: dict[str, Any]) -> Self:
        options, pairs = Options.of(given), zip(self._states, _targets(y), strict=True)
        return self._keep([fit_more(state, X, target, options) for state, target in pairs], y.ndim)

    @in_own_language
    def predict(self, X: Any) -> Any:
        states = self._caught_up()._states
        X = validate_data(
            self, _unmasked(X), reset=False, skip_check_array=_is_plain(X, 2), **_CHECKS
        )
        strict = self.missing == "error"
        if self._y_ndim == 1:
            return predict(states[0].model, X, None, Reading(), strict, quiet=True)
        return predict_each([each.model for each in states], X, strict)

    @property
    def model_(self) -> Any:
        models = [each.model for each in self._caught_up()._states]
        return models[0] if self._y_ndim == 1 else models

    @property
    def coef_(self) -> Any:
        return self._stacked([each.model.coef for each in self._caught_up()._states])

    @property
    def intercept_(self) -> Any:
        return self._stacked([each.model.intercept for each in self._caught_up()._states])

    @property
    def n_iter_(self) -> int:
        return max(each.model.n_iter for each in self._caught_up()._states)

    def _stacked(self, values: list[Any]) -> Any:
        stacked = np.array(values)
        return stacked[0] if self._y_ndim == 1 else stacked

    def __sklearn_is_fitted__(self) -> bool:
        return "_states" in vars(self)

    def __getstate__(self) -> Any:
        """A pickle holds no rows, so those that wait are fitted first."""
        if self.__sklearn_is_fitted__():
            self._caught_up()
        return super().__getstate__()

    def _checked(self, X: Any, y: Any, **checks: Any) -> tuple[Any, Any]:
        checks["skip_check_array"] = _is_plain(X, 2) and (_is_plain(y, 1) or _is_plain(y, 2))
        X, y = _unmasked(X), _unmasked(y)
        # scikit-learn refuses any gap in y, whatever `missing` says, so it checks a stand-in.
        gaps = y if isinstance(y, np.ndarray) and y.dtype.kind == "f" else None
        y = y if gaps is None or checks["skip_check_array"] else np.zeros(y.shape)
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, **_CHECKS, **checks)
        names = getattr(self, "feature_names_in_", None)
        return X if names is None else Named(X, names.tolist()), y if gaps is None else gaps

    def _options(self, sample_weight: Any) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in _PARAMETERS}
        # One weight for all rows is the same as none.
        given["weights"] = None if np.isscalar(sample_weight) and sample_weight else sample_weight
        # What is still the default object needs no check, which a small fit would feel.
        options = {name: each for name, each in given.items() if each is not DECLARED[name].default}
        if isinstance(self.random_state, np.random.RandomState):
            options["random_state"] = self.random_state.randint(2**31)
        return options

    def _keep(self, states: list[PartialFitState], y_ndim: int) -> Self:
        self._states, self._y_ndim = states, y_ndim
        self._waiting: list[tuple[Any, Any, dict[str, Any]]] = []
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.degree == 1
        tags.input_tags.allow_nan = self.missing != "error"
        tags.target_tags.multi_output = True
        return tags


_PARAMETERS = list(inspect.signature(GDRegressor).parameters)


def _is_plain(array: Any, ndim: int) -> bool:
    """Whether scikit-learn would convert nothing, and find nothing that gradfit will not."""
    is_floats = type(array) is np.ndarray and array.ndim == ndim and array.dtype.kind == "f"
    return is_floats and array.size > 0 and (len(array) > 1 or ndim > 1)


def _unmasked(array: Any) -> Any:
    """scikit-learn drops a mask, and keeps the values under it."""
    return (
        np.ma.filled(array.astype(float), np.nan) if isinstance(array, np.ma.MaskedArray) else array
    )


def _targets(y: Any) -> list[Any]:
    return [y] if y.ndim == 1 else list(y.T)
