"""Thinning a huge training set to its informative stars: local case-control sampling (Fithian & Hastie 2014).

A small pilot model scores every star. A star is kept with a chance that grows with the pilot's error on it, and is
then weighted by the inverse of that chance, so losses, probabilities and false-positive rates stay unbiased.
"""

from dataclasses import dataclass, replace

import numpy as np

from straystars.classify.fit import Examples, fit_booster
from straystars.classify.forest import Forest

PILOT_ROWS_PER_LABEL = 20_000

_PILOT_TREES = 12
_PILOT = {"max_depth": 5, "eta": 0.6}
_EVEN_SHARE = 0.15  # of a label's rows are drawn evenly, which bounds the weights


@dataclass(frozen=True)
class Thinning:
    """The chance of keeping a star is floor + slope * (the pilot's error), with one floor and slope for each label."""

    pilot: Forest
    floors: np.ndarray
    slopes: np.ndarray

    def chances(self, features: np.ndarray, label: np.ndarray) -> np.ndarray:
        which = label.astype(np.intp)
        return np.minimum(self.floors[which] + self.slopes[which] * self.errors(features, label), 1)

    def errors(self, features: np.ndarray, label: np.ndarray) -> np.ndarray:
        return np.abs(label - 1 / (1 + np.exp(-self.pilot.margins(features))))


def plan_thinning(sample: Examples, counts: np.ndarray, rows: int) -> Thinning:
    """The thinning that leaves about `rows` of `counts` (negatives, positives), from a sample with both labels."""
    booster = fit_booster(sample, None, _PILOT_TREES, _PILOT)
    thinning = Thinning(Forest.from_xgboost(booster, range(sample.features.shape[1])), np.ones(2), np.zeros(2))
    positives = min(counts[1], max(rows / 3, rows - counts[0]))
    shares = np.minimum(np.array([rows - positives, positives]) / counts, 1)
    floors = np.where(shares < 1, _EVEN_SHARE * shares, 1)
    errors, slopes = thinning.errors(sample.features, sample.label), np.zeros(2)
    for label in (0, 1):
        tried = np.geomspace(1e-4, 1e5, 200)
        kept = np.minimum(floors[label] + np.outer(tried, errors[sample.label == label]), 1).mean(axis=1)
        slopes[label] = tried[np.abs(kept - shares[label]).argmin()]
    return replace(thinning, floors=floors, slopes=slopes)
