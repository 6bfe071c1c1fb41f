"""A result's main figures as plain data, for programs."""

from typing import Any

from gradfit.results.result import Result
from gradfit.table import strict_json
from gradfit.views.labels import absorbed_sizes

_FIGURES = (
    "target", "terms", "intercept", "coef", "stderr", "intercept_stderr", "t_values", "p_values",
    "exact", "n_rows", "r2", "adj_r2", "residual_sd", "f_value", "f_p_value", "aic", "bic", "cost",
    "cv_rmse", "cv_rmse_original", "loss", "l1", "l2", "method", "learning_rate", "momentum",
    "within_r2", "cv_loss",
    "outcome", "finished", "n_iter", "phases", "seconds", "gap", "duality_gap", "digits", "notes",
)  # fmt: skip


def to_dict(result: Result) -> dict[str, Any]:
    figures = {name: getattr(result, name) for name in _FIGURES} | {
        "conf_int": result.conf_int(),
        "covariance": result.inference and result.inference.covariance,
        "baselines": dict(result.design.baselines),
        "absorbed": absorbed_sizes(result),
        "loss_figures": result.loss_figures,
    }
    return {name: strict_json(value) for name, value in figures.items()}
