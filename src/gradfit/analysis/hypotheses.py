"""Wald tests and the analysis of variance, both of the optimum."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.analysis.restrictions import parse_restrictions
from gradfit.backends.arrays import Floats
from gradfit.errors import DataError
from gradfit.inference.coordinates import row_norms, triangular_factor
from gradfit.inference.least_squares import VANISHING
from gradfit.inference.null_space import NEGLIGIBLE
from gradfit.inference.sampling_distribution import Inference, as_thetas
from gradfit.language import Worded, in_own_language
from gradfit.messages import Message
from gradfit.results.fitted_values import centred_optimum
from gradfit.results.intervals import inference_of
from gradfit.results.result import Result
from gradfit.table import Table, strict_json
from gradfit.wording import encodable


@dataclass(frozen=True, repr=False)
class WaldTest(Worded):
    """Whether the data are at odds with some linear hypotheses, taken together."""

    hypotheses: tuple[str, ...]
    f_value: float
    p_value: float
    df: tuple[int, int]
    """How many independent restrictions were tested, and the denominator's degrees of freedom."""

    def to_dict(self) -> dict[str, Any]:
        return {name: strict_json(each) for name, each in vars(self).items() if name != "language"}

    @in_own_language
    def __repr__(self) -> str:
        return encodable(
            Message(
                "Wald test of {hypotheses:q}: F({df}, {df_residual}) = {f:.4g}, p = {p:.3g}",
                hypotheses=self.hypotheses,
                df=str(self.df[0]),
                df_residual=str(self.df[1]),
                f=self.f_value,
                p=self.p_value,
            )
        )


def wald_test(result: Result, *hypotheses: str) -> WaldTest:
    """Each is an equation in the terms, or a feature's name, to say that all its terms are zero."""
    inference = inference_of(result)
    features, weights, values = parse_restrictions(result.design, hypotheses)
    if (large := inference.eliminated) and large.feature in features and len(hypotheses) > 1:
        raise DataError(
            "{name:q} has too many levels to be tested together with anything else. Test it alone.",
            name=large.feature,
        )
    if len(values):
        f_value, df = _of_equations(result, features, weights, values)
    else:
        f_value, df = _of_features(result, features, [])
    if not df:
        raise DataError(
            "{hypotheses:q} cannot be tested, since other columns repeat these terms, or they are "
            "constant. Test them together with those columns, or fit without those.",
            hypotheses=hypotheses,
        )
    if math.isnan(f_value):
        raise DataError(
            "{hypotheses:q} cannot be tested under this model's covariance, which does not measure "
            "the noise in all of it. That happens with more restrictions than clusters, or when a "
            "term rests on one row or one cluster. Test fewer terms.",
            hypotheses=hypotheses,
        )
    return WaldTest(hypotheses, f_value, float(_p(inference, df, f_value)), (df, inference.df))


def anova(result: Result) -> Table:
    """Type II: each feature is tested after all others but the interactions that contain it."""
    design, inference = result.design, inference_of(result)
    interactions = {name: set(variables) for name, variables in design.interactions.items()}
    tests = []
    for feature in design.features:
        own = set(design.variables_of(feature))
        containing = [name for name, variables in interactions.items() if own < variables]
        tests.append(_of_features(result, [feature], containing))
    f_values, df = np.array([f for f, _ in tests]), np.array([df for _, df in tests], dtype=int)
    p_values = _p(inference, df, f_values)
    return Table({"term": list(design.features), "df": df, "f": f_values, "p": p_values})


def _p(inference: Inference, df: Any, f_value: Any) -> Any:
    from scipy.special import fdtrc

    return fdtrc(df, inference.df, f_value)


def _positions(result: Result, features: list[str]) -> NDArray[np.intp]:
    """Those of the features' terms in theta, without the constant columns."""
    spans = [result.design.spans[name] for name in features]
    positions = np.array([at + 1 for each in spans for at in range(each.start, each.stop)], np.intp)
    null = inference_of(result).null_space
    return positions if null is None else positions[~null.constant[positions]]


def _of_features(result: Result, tested: list[str], given: list[str]) -> tuple[float, int]:
    """F and its degrees of freedom for leaving out `tested`, once `given` are left out."""
    if (eliminated := inference_of(result).eliminated) and tested == [eliminated.feature]:
        return eliminated.f_value, eliminated.df
    both, df_both = _without(result, _positions(result, [*given, *tested]))
    before, df_before = _without(result, _positions(result, given))
    df = df_both - df_before
    return max(both - before, 0.0) / df if df else math.nan, df


def _without(result: Result, positions: NDArray[np.intp]) -> tuple[float, int]:
    """Wald's statistic and its degrees of freedom for leaving these terms out.

    It works on the centred vector, in which the powers of a feature are well conditioned.
    """
    inference = inference_of(result)
    classical = inference.classical_root
    parts = [centred_optimum(result)[positions], inference.root[positions]]
    parts += [] if classical is None else [classical[positions]]
    if (null := inference.null_space) is not None:
        # Only the combinations that no redundancy touches can be tested.
        left, sizes, _ = np.linalg.svd(null.basis[positions])
        estimable = left[:, np.count_nonzero(sizes > NEGLIGIBLE) :].T * null.scale[positions]
        parts = [estimable @ each for each in parts]
    elif inference.centred is None and not inference.identified[positions].all():
        return math.nan, 0  # A file of format 1 does not say which combinations those are.
    return _wald(*parts), len(parts[0])


def _of_equations(
    result: Result, features: list[str], weights: Floats, values: Floats
) -> tuple[float, int]:
    """F and its degrees of freedom for weights·theta = values, with these features left out."""
    inference, design, origin = inference_of(result), result.design, result.predictor.origin
    positions = _positions(result, features)
    of_features = np.zeros((len(positions), weights.shape[1]))
    of_features[np.arange(len(positions)), positions] = 1.0
    weights, values = _independent(
        np.vstack([weights, of_features]), np.r_[values, np.zeros(len(positions))]
    )
    if not _is_estimable(result, weights):
        return math.nan, 0
    roots = [each for each in (inference.root, inference.classical_root) if each is not None]
    images = [weights @ as_thetas(design, origin, root) for root in roots]
    if inference.eliminated:
        images = [np.hstack([*images, inference.eliminated.root_of(design, weights)])]
    assert result.exact is not None
    return _wald(weights @ result.exact - values, *images) / len(values), len(values)


def _independent(weights: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The equations that do not follow from others."""
    from scipy.linalg import qr

    sizes = np.abs(weights).max(axis=1)
    weights, values = weights / sizes[:, None], values / sizes
    used = weights[:, weights.any(axis=0)]
    triangle, order = qr((used / np.abs(used).max(axis=0)).T, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > 1e-10)
    kept, implied = order[:rank], order[rank:]
    shares = np.linalg.solve(triangle[:rank, :rank], triangle[:rank, rank:])
    shares[np.abs(shares) < 1e-13] = 0.0
    tolerance = 1e-9 * np.abs(values[kept]) @ np.abs(shares)
    if (np.abs(values[kept] @ shares - values[implied]) > tolerance).any():
        raise DataError("These hypotheses contradict one another. Leave one of them out.")
    return weights[kept], values[kept]


def _is_estimable(result: Result, weights: Floats) -> bool:
    inference = inference_of(result)
    if (null := inference.null_space) is None:
        return inference.centred is not None or not weights[:, ~inference.identified].any()
    directions = as_thetas(result.design, result.predictor.origin, null.directions)
    directions[inference.identified] = 0.0
    sizes = (np.abs(weights) @ np.abs(directions)).max(axis=1, keepdims=True, initial=0.0)
    moved = np.abs(weights @ directions) > NEGLIGIBLE * sizes
    return not (moved.any() or weights[:, null.constant].any())


def _wald(estimates: Floats, root: Floats, classical_root: Floats | None = None) -> float:
    """estimatesᵀ·(root·rootᵀ)⁻¹·estimates, or NaN if that covariance is singular.

    Whitening by `classical_root` first tells a variance of zero from strongly correlated columns.
    """
    from scipy.linalg import solve_triangular

    if not len(estimates):
        return 0.0
    reference = root if classical_root is None else classical_root
    if not reference.any():  # The fit is exact.
        return math.inf if estimates.any() else math.nan
    if len(estimates) > root.shape[1]:
        return math.nan
    lower = triangular_factor(reference.T).T
    if (np.abs(lower.diagonal()) <= 1e-13 * row_norms(reference)).any():
        return math.nan
    whitened = solve_triangular(lower, estimates, lower=True)
    if classical_root is not None:
        left, sizes, _ = np.linalg.svd(solve_triangular(lower, root, lower=True), False)
        whitened = whitened @ left / sizes if sizes.min() > VANISHING else math.nan * whitened
    return float(whitened @ whitened)
