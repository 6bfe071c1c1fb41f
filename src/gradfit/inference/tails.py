"""The tails of Student's t and of F.

Importing SciPy's takes a third of a short command's time, so modest data does without it.
"""

import math
from functools import lru_cache

import numpy as np

from gradfit.backends.arrays import Floats

# Beyond these, the continued fraction and the log-gammas keep fewer than about eleven digits.
_MOST_DF, _MOST_TESTED = 100_000, 1000


def f_tail(value: float, n_tested: float, df: float) -> float:
    """The chance that F, with these degrees of freedom, exceeds `value`."""
    if not (0 < n_tested <= _MOST_TESTED and 0 < df <= _MOST_DF and 1e-100 < value < 1e100):
        from scipy.special import fdtrc

        return float(fdtrc(n_tested, df, value))
    odds = n_tested * value / df
    a, b, x, rest = df / 2, n_tested / 2, 1 / (1 + odds), odds / (1 + odds)
    if x < (a + 1) / (a + b + 2):
        return _incomplete_beta(a, b, x, rest)
    return 1 - _incomplete_beta(b, a, rest, x)


def t_tails(values: Floats, df: float) -> Floats:
    """The two-sided p-values. NaN stays NaN."""
    if df > _MOST_DF:
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(df, -np.abs(values)))
    return np.array([f_tail(t * t, 1, df) if t == t else math.nan for t in values.tolist()])


@lru_cache(maxsize=64)
def t_critical(level: float, df: float) -> float:
    """The t between whose two signs this share of the distribution lies."""
    if not (1 <= df <= _MOST_DF and 0.5 <= level <= 0.9999):
        from scipy.special import stdtrit

        return float(-stdtrit(df, (1 - level) / 2))
    # The tail is convex, so Newton's steps from below rise to the root and never pass it.
    t, step = 0.5, math.inf
    at_zero = math.exp(-_log_beta(df / 2, 0.5)) / math.sqrt(df)
    while step > 1e-9 * t:
        density = at_zero * (1 + t * t / df) ** (-(df + 1) / 2)
        step = (f_tail(t * t, 1, df) - (1 - level)) / (2 * density)
        t += step
    return t


def _incomplete_beta(a: float, b: float, x: float, rest: float) -> float:
    """Iₓ(a, b), where `rest` is 1 − x, by its continued fraction and Lentz's method."""
    fraction, numerators, denominators = 1.0, 1.0, 0.0
    for term in range(1, 1000):
        m = term // 2
        top = -(a + m) * (a + b + m) if term % 2 else m * (b - m)
        coefficient = top * x / ((a + term - 1) * (a + term))
        numerators = 1 + coefficient / numerators
        denominators = 1 / (1 + coefficient * denominators)
        fraction *= numerators * denominators
        if abs(numerators * denominators - 1) < 1e-15:
            break
    logs = a * math.log1p(rest / x) + b * math.log1p(x / rest) + _log_beta(a, b)
    return math.exp(-logs) / (a * fraction)


def _log_beta(a: float, b: float) -> float:
    small, large = sorted((a, b))
    if large < 1000:
        return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    # Two large log-gammas would cancel, so Stirling's series gives their difference.
    rise = (large - 0.5) * math.log1p(small / large) + small * (math.log(a + b) - 1)
    return math.lgamma(small) - rise + small / (12 * large * (a + b))
