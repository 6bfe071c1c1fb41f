"""The schema of a model file's body, and the migration from each earlier format."""

import math
from typing import Any

from gradfit.design import saved_design
from gradfit.effects.fitted import FIXED_EFFECTS
from gradfit.inference.sampling_distribution import INFERENCE
from gradfit.losses import LOSSES
from gradfit.messages import LANGUAGES
from gradfit.results.cost_surface import CostSurface
from gradfit.results.penalty_path import PenaltyPath
from gradfit.results.result import Predictor, Result
from gradfit.schema import (
    BOOLEAN,
    INTEGER,
    INTEGERS,
    MESSAGE,
    NUMBER,
    NUMBERS,
    TEXT,
    Codec,
    all_finite,
    list_of,
    map_of,
    one_of,
    require,
    section,
)
from gradfit.solvers.history import History

_PREDICTOR = section(
    Predictor, level=NUMBER, coef=NUMBERS, origin=NUMBERS, mean=NUMBERS, low=NUMBERS, high=NUMBERS
)
_HISTORY = section(
    History, step=INTEGERS, cost=NUMBERS, theta=NUMBERS, scaled=NUMBERS, gradient=NUMBERS
)
_SURFACE = section(
    CostSurface,
    axes=list_of(INTEGER),
    path=NUMBERS,
    optimum=NUMBERS,
    lowest=NUMBER,
    hessian=NUMBERS,
    slope=NUMBERS,
    lasso=NUMBERS,
    path_steps=INTEGERS,
)
_PENALTY_PATH = section(
    PenaltyPath,
    penalty=one_of("l1", "l2"),
    weights=NUMBERS,
    rmse=NUMBERS,
    coefficients=NUMBERS,
    loss=NUMBERS,
)


_COUNTS = map_of(INTEGER)
_PHASES = Codec(dict, lambda counts: tuple(_COUNTS.decode(counts).items()))


def _itself(value: Any) -> Any:
    """Options are plain data, and `Options.of` checks them when they are used."""
    return value


def _checked(**fields: Any) -> Result:
    """Make sure that nothing which uses the result can fail on it."""
    result = Result(**fields)
    n_terms, history, surface = len(result.terms), result.history, result.surface
    level, *vectors = vars(result.predictor).values()
    require(math.isfinite(level) and all_finite((n_terms,), *vectors), "predictor")
    require(all_finite((n_terms + 1,), result.theta), "theta")
    require(result.exact is None or all_finite((n_terms + 1,), result.exact), "exact")
    require(0 < result.n_rows < 2**63 and 0 <= result.n_iter < 2**63, "n_rows, n_iter")
    n_points, n_axes = len(history.step), len(surface.axes)
    require(n_points and history.step.shape == history.cost.shape == (n_points,), "history")
    require(history.theta.shape == (n_points, n_terms + 1), "history")
    require(n_axes <= 2 and all(0 <= axis <= n_terms for axis in surface.axes), "surface")
    for table in (history.scaled, history.gradient):
        require(table is None or table.shape == history.theta.shape, "history")
    index = surface.path_index
    require(surface.path.shape[1:] == (n_axes,) and index.shape == (n_points,), "surface")
    require(index.min() >= 0 and index.max() < len(surface.path), "surface")
    require(surface.hessian.size == n_axes**2, "surface")
    vectors = [surface.optimum, surface.slope, surface.lasso]
    require(all(each.shape == (n_axes,) for each in vectors), "surface")
    if inference := result.inference:
        require(result.exact is not None, "exact")
        inference.require_shapes(n_terms, result.n_rows)
        if inference.eliminated:
            inference.eliminated.require_shapes(result.design)
    absorbed, effects = result.design.absorbed, result.fixed_effects
    require((absorbed is None) == (effects is None), "fixed_effects")
    if absorbed and effects:
        effects.require_shapes(absorbed)
    if result.loss == "squared":
        require(result.loss_figures is None and result.cv_loss is None, "loss")
    if result.importance is not None:
        require(result.importance.shape == (len(result.design.groups),), "importance")
    if path := result.penalty_path:
        require(path.weights.shape == path.rmse.shape == (len(path.weights),), "penalty_path")
        require(path.criterion.shape == path.weights.shape, "penalty_path")
        require(path.coefficients.shape == (len(path.weights), n_terms), "penalty_path")
    return result


RESULT = section(
    _checked,
    design=saved_design.DESIGN,
    predictor=_PREDICTOR,
    theta=NUMBERS,
    exact=NUMBERS,
    inference=INFERENCE,
    n_rows=INTEGER,
    r2=NUMBER,
    residual_sd=NUMBER,
    cost=NUMBER,
    cv_rmse=NUMBER,
    cv_rmse_original=NUMBER,
    cv_loss=NUMBER,
    loss=one_of("squared", *LOSSES),
    loss_figures=map_of(NUMBER),
    l1=NUMBER,
    l2=NUMBER,
    standardize_penalty=BOOLEAN,
    positive=BOOLEAN,
    method=TEXT,
    scaling=TEXT,
    learning_rate=NUMBER,
    momentum=NUMBER,
    outcome=one_of("converged", "stalled", "min_step", "target_cost", "max_iter"),
    n_iter=INTEGER,
    seconds=NUMBER,
    phases=_PHASES,
    gap=NUMBER,
    duality_gap=NUMBER,
    history=_HISTORY,
    surface=_SURFACE,
    penalty_path=_PENALTY_PATH,
    importance=NUMBERS,
    settings=map_of(Codec(_itself, _itself)),
    notes=list_of(MESSAGE),
    language=Codec(str, lambda name: name if name in LANGUAGES else None),
    fixed_effects=FIXED_EFFECTS,
)


def _from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    return document | {
        "design": saved_design.from_format_1(document["design"]),
        "surface": document["bowl"],
        "notes": [{"template": "{text}", "values": {"text": note}} for note in document["notes"]],
    }


MIGRATIONS = [_from_format_1]
"""Entry k turns a document of format k + 1 into one of format k + 2."""
