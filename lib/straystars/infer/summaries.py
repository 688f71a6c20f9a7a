"""How Monte Carlo draws become the numbers in a table."""

import math
from typing import Any

import numpy as np

Row = dict[str, Any]

_QUANTILES = np.array([0.5, 0.16, 0.84])
_DECISIVE_SIGMA = 3


def interval(name: str, values: np.ndarray) -> Row:
    """The median, `_lo` and `_hi` of the draws that have a value; nothing if fewer than half do."""
    ordered = np.sort(values)
    count = int(np.searchsorted(ordered, np.inf))
    if count == 0 or 2 * count < len(values):
        return {}
    below, weight = np.divmod(_QUANTILES * (count - 1), 1)
    low, high = ordered[below.astype(int)], ordered[np.minimum(below.astype(int) + 1, count - 1)]
    return dict(zip((name, f"{name}_lo", f"{name}_hi"), (low + weight * (high - low)).tolist(), strict=True))


def share(condition: np.ndarray) -> float:
    return np.count_nonzero(condition) / len(condition)


def monte_carlo_error(probability: float, draws: int) -> float:
    """The binomial error, with one success and one failure added so that it is never zero."""
    smoothed = (probability * draws + 1) / (draws + 2)
    return math.sqrt(smoothed * (1 - smoothed) / draws)


def is_undecided(probability: float, draws: int, threshold: float) -> bool:
    """Whether other draws could well have put a probability on the other side of a threshold."""
    return abs(probability - threshold) < _DECISIVE_SIGMA * math.sqrt(threshold * (1 - threshold) / draws)
