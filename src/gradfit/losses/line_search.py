"""The lowest point of a convex function along a line, from its derivative alone."""

from collections.abc import Callable

_MOST_TRIALS = 40


def line_search(derivative: Callable[[float], float], at_zero: float, share: float) -> float:
    """A length at which the derivative has come to this `share` of its first, negative value.

    It tries 1, and then goes on by false position, in its Illinois form. Differences of the cost
    would be lost in rounding long before those of the derivative are.
    """
    (short, falling), (long, rising) = (0.0, at_zero), (0.0, 0.0)
    length, was_rising = 1.0, False
    for _ in range(_MOST_TRIALS):
        found = derivative(length)
        if share * at_zero <= found <= -1e-3 * share * at_zero:
            return length
        if found < 0:
            short, falling, rising = length, found, rising / (1 if was_rising else 2)
        else:
            long, rising, falling = length, found, falling / (2 if was_rising else 1)
        was_rising = not found < 0
        length = short + (long - short) * falling / (falling - rising) if long else 4 * length
    return short
