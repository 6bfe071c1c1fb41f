"""The covariances other than the classical. Each is one function, which makes one pass.

Their small-sample corrections and degrees of freedom are those of statsmodels.
"""

from collections.abc import Callable, Iterator
from functools import partial

from gradfit.backends.arrays import Array, namespace, on_host
from gradfit.backends.blocks import Block
from gradfit.backends.regressors import gram, scale_rows, squared_norms
from gradfit.errors import DataError
from gradfit.inference.clusters import clustered
from gradfit.inference.moving_sums import MovingSums
from gradfit.inference.sandwich import Meat, Sandwich, Scores
from gradfit.messages import Message
from gradfit.options import Options

FULL_LEVERAGE = 1 - 1e-9
"""A leverage above this is 1 but for rounding: the fit must pass through the row."""


def hc1(sandwich: Sandwich, options: Options) -> Meat:
    """White's covariance, times n / (n − k)."""
    products = sandwich.whitened(sandwich.total(_products))
    products *= sandwich.n_rows / sandwich.df
    return Meat(products, sandwich.df)


def _products(scores: Scores, block: Block) -> Iterator[Array]:
    return (gram(each) for _, each in scores.of(block))


def hc3(sandwich: Sandwich, options: Options) -> Meat:
    """Each residual is divided by 1 − leverage, which makes it that of a fit without its row."""
    products, n_exact = sandwich.total(
        partial(_products_left_out, sandwich.n_rows * sandwich.mean_weight)
    )
    note = Message(
        "The fit passes exactly through {n:# row|# rows}, as it does where a level has only one. "
        "HC3 cannot measure the noise there, so the standard errors of the terms that rest on such "
        "rows are too small.",
        n=n_exact,
    )
    return Meat(sandwich.whitened(products), sandwich.df, (note,) * bool(n_exact))


def _products_left_out(weight: float, scores: Scores, block: Block) -> Iterator[tuple[Array, int]]:
    xp, coordinates = namespace(block.y), scores.coordinates
    for rows, multipliers in scores.parts(block, dense=True):
        whitened = coordinates.whiten(rows.X)
        distances = squared_norms(whitened) + rows.roles.get("leverage", 0.0)  # Absorbed effects'.
        leverage = distances * (1 if rows.weights is None else rows.weights) / weight
        exact = leverage > FULL_LEVERAGE
        multipliers = multipliers / xp.where(exact, xp.full_like(leverage, xp.inf), 1 - leverage)
        X = rows.X if coordinates.well_conditioned else whitened
        yield gram(scale_rows(X, multipliers)), int(xp.count_nonzero(exact))


def newey_west(sandwich: Sandwich, options: Options) -> Meat:
    """Bartlett's weights on the products of rows up to `lags` apart, times n / (n − k)."""
    n_rows, lags = sandwich.n_rows, options.lags
    if lags is None:
        lags = int(4 * (n_rows / 100) ** (2 / 9))
    elif lags >= n_rows:
        raise DataError(
            "lags is {lags}, and the fit has only {n:# row|# rows}. Give fewer, or leave it unset.",
            lags=lags,
            n=n_rows,
        )
    products = sandwich.whitened(sandwich.total(partial(_moving_sums, lags)).padded().products)
    products *= n_rows / sandwich.df / (lags + 1)
    return Meat(products, sandwich.df, lags=lags)


def _moving_sums(lags: int, scores: Scores, block: Block) -> Iterator[MovingSums]:
    for _, each in scores.of(block, dense=True, least_rows=lags):
        yield MovingSums.of(on_host(each), lags)


COVARIANCES: dict[str, Callable[[Sandwich, Options], Meat]] = {
    "robust": hc1,
    "hc3": hc3,
    "hac": newey_west,
    "cluster": clustered,
}
"""By the name that `Options.errors` gives."""
