"""Learning rates: what the curvature allows, and how a rate decays."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats

SCHEDULES: dict[str, Callable[[int], float]] = {
    "constant": lambda done: 1.0,
    "inverse": lambda done: 1 / (1 + done),
    "inverse_sqrt": lambda done: 1 / math.sqrt(1 + done),
    "exponential": lambda done: 0.99**done,
}
"""The share of the rate that is left after so many steps, or epochs."""


class Spectrum(NamedTuple):
    """The least positive and the greatest curvature of the cost, on the scaled columns."""

    flattest: float
    steepest: float


def spectrum(
    curvature: Callable[[Floats], Floats], nonconstant: NDArray[np.bool_], most_steps: int
) -> Spectrum:
    """By Lanczos iteration, which is exact once it has taken a step for each parameter."""
    n_steps = min(most_steps, int(nonconstant.sum()))
    if not n_steps:
        return Spectrum(1.0, 1.0)
    basis = np.zeros((n_steps, len(nonconstant)))
    projected = np.zeros((n_steps, n_steps))
    # Any start that favours no direction will do; a fixed one keeps runs reproducible.
    vector = np.sin(np.arange(1.0, len(nonconstant) + 1) ** 2) * nonconstant
    for step in range(n_steps):
        basis[step] = vector / np.linalg.norm(vector)
        vector = curvature(basis[step])
        projected[step] = basis @ vector
        vector /= np.abs(vector).max() or 1.0  # Raw columns of 1e90 would overflow the norm.
        for _ in range(2):
            vector -= (basis @ vector) @ basis
        if np.abs(vector).max() < 1e-14:
            break
    values = np.linalg.eigvalsh(projected[: step + 1, : step + 1])
    steepest = float(values[-1]) * (1.02 if step + 1 == most_steps else 1.0)
    return Spectrum(float(values[values > 1e-14 * steepest][0]), steepest)
