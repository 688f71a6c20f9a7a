"""How good a classifier is, from weighted held-out stars."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Outcomes:
    """Scores (higher is more positive) and boolean labels. A thinned star's weight is how many it stands for."""

    score: np.ndarray
    label: np.ndarray
    weight: np.ndarray

    def confusion(self, threshold: float) -> dict[str, float]:
        """Counts and the usual ratios for the stars above a threshold. A ratio with nothing to divide by is 0."""
        called = self.score > threshold
        tp, fp, fn, tn = (
            float(self.weight[(called == said) & (self.label == truth)].sum())
            for said, truth in [(True, True), (True, False), (False, True), (False, False)]
        )
        return {
            "true_positives": tp,
            "false_positives": fp,
            "false_negatives": fn,
            "true_negatives": tn,
            "recall": _ratio(tp, tp + fn),
            "precision": _ratio(tp, tp + fp),
            "false_positives_per_million": 1e6 * _ratio(fp, fp + tn),
            "f1": _ratio(2 * tp, 2 * tp + fp + fn),
            "mcc": _ratio(tp * tn - fp * fn, ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) ** 0.5),
        }

    def threshold_passing(self, label: bool, shares: Any) -> np.ndarray:
        """The scores above which lie at most these shares of the stars with this label."""
        score, weight = self.score[self.label == label], self.weight[self.label == label]
        order = np.argsort(-score, kind="stable")
        passed = np.cumsum(weight[order], dtype=np.float64)
        place = np.searchsorted(passed, np.asarray(shares) * passed[-1], side="right")
        return score[order][np.minimum(place, len(order) - 1)]

    def losses(self) -> np.ndarray:
        """Each star's negative log-likelihood, where the scores are probabilities."""
        return -np.log(np.clip(np.where(self.label, self.score, 1 - self.score), 1e-15, 1))

    def log_loss(self) -> float:
        return float(np.average(self.losses(), weights=self.weight))

    def reliability(self, bins: int = 10) -> list[dict[str, float]]:
        """For stars of like probability, their mean probability and the share that are truly positive."""
        which = np.minimum((self.score * bins).astype(int), bins - 1)
        stars, predicted, observed = (
            np.bincount(which, self.weight * values, bins) for values in (1.0, self.score, self.label)
        )
        return [
            {"stars": float(count), "predicted": float(said / count), "observed": float(truth / count)}
            for count, said, truth in zip(stars, predicted, observed, strict=True)
            if count > 0
        ]


def logistic(margin: Any) -> np.ndarray:
    """The probability whose log-odds is `margin`, without overflow."""
    return np.exp(-np.logaddexp(0, -margin))


def purity(recall: float, false_positives_per_million: float, real_per_million: float) -> float:
    """The share of a selection that is real, when the real ones are as rare as stated."""
    found = recall * real_per_million
    return _ratio(found, found + false_positives_per_million * (1 - real_per_million / 1e6))


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
