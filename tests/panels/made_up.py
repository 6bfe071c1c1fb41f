"""Made-up panels, and their fit on dummies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


def panel(seed, kind="mixed", workers=40, years=5, firms=12):
    """Unbalanced and shuffled. `kind` says how workers are linked to firms."""
    rng = np.random.default_rng(seed)
    worker, year = np.divmod(np.arange(workers * years), years)
    firm = rng.integers(0, firms, len(worker))
    if kind == "disconnected":
        firm = firm // 3 * 3 + worker % 3
    elif kind == "nested":
        firm = worker % firms
    elif kind == "sticky":
        moves = (rng.random((workers, years)) < 0.1) * rng.choice([-1, 1], (workers, years))
        firm = (np.arange(workers)[:, None] * firms // workers + moves.cumsum(axis=1)).ravel()
    effect = rng.normal(size=workers)[worker] + 3 * np.sin(firm / 7.0) + firm / firms + year / 3
    x = 50 + effect + rng.normal(size=len(worker))
    z = 1e-3 * (x + rng.normal(size=len(worker)))
    table = pd.DataFrame({"worker": 7 * worker - 20, "firm": firm, "year": 2000 + year})
    table = table.assign(x=x, z=z, w=rng.uniform(0.2, 3, len(worker)))
    table["y"] = 2 * x - 900 * z + effect + rng.normal(size=len(worker)) * (1 + worker % 3)
    return table.sample(frac=0.8, random_state=seed).reset_index(drop=True)


@dataclass
class OnDummies:
    coef: np.ndarray
    fitted: np.ndarray
    rank: int
    within: np.ndarray
    """The weighted features less their effects."""
    residuals: np.ndarray
    """Weighted."""
    within_r2: float
    leverage: np.ndarray

    @property
    def df(self):
        return len(self.residuals) - self.rank

    def stderr(self, scores=None, factor=1.0):
        bread = np.linalg.inv(self.within.T @ self.within)
        if scores is None:
            return np.sqrt(bread.diagonal() * (self.residuals @ self.residuals) / self.df)
        return np.sqrt(factor * (bread @ scores.T @ scores @ bread).diagonal())


def on_dummies(table, features, factors, weights=None):
    """By an orthonormal basis of the dummies, from their singular value decomposition."""
    root = np.sqrt(table[weights].to_numpy()) if weights else np.ones(len(table))
    codes = [table.groupby(factor.split(":")).ngroup().to_numpy() for factor in factors]
    dummies = np.hstack([np.eye(each.max() + 1)[each] for each in codes]) * root[:, None]
    basis, sizes, _ = np.linalg.svd(dummies, full_matrices=False)
    basis = basis[:, sizes > 1e-10 * sizes[0]]
    columns = table[["y", *features]].to_numpy(float)
    columns = (columns - columns[0]) * root[:, None]
    columns -= basis @ (basis.T @ columns)
    y, X = columns[:, 0], columns[:, 1:]
    orthonormal, upper = np.linalg.qr(X)
    coef = np.linalg.solve(upper, orthonormal.T @ y)
    residuals = y - X @ coef
    leverage = (basis**2).sum(axis=1) + (orthonormal**2).sum(axis=1)
    fitted, r2 = table["y"].to_numpy() - residuals / root, 1 - residuals @ residuals / (y @ y)
    return OnDummies(coef, fitted, basis.shape[1] + len(coef), X, residuals, r2, leverage)
