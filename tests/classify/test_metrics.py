import numpy as np
import pytest
from sklearn import metrics

from straystars.classify.metrics import Outcomes, purity


@pytest.fixture
def outcomes():
    rng = np.random.default_rng(0)
    probability = rng.beta(0.5, 2, 50_000)
    return Outcomes(probability, rng.random(50_000) < probability, rng.integers(1, 5, 50_000).astype(float))


def test_metrics_equal_scikit_learns(outcomes):
    found, weights = outcomes.confusion(0.4), {"sample_weight": outcomes.weight}
    oracles = metrics.recall_score, metrics.precision_score, metrics.f1_score, metrics.matthews_corrcoef
    expected = [oracle(outcomes.label, outcomes.score > 0.4, **weights) for oracle in oracles]
    assert [found[name] for name in ("recall", "precision", "f1", "mcc")] == pytest.approx(expected)
    assert outcomes.log_loss() == pytest.approx(metrics.log_loss(outcomes.label, outcomes.score, **weights))


def test_a_threshold_lets_through_the_share_that_was_asked_for(outcomes):
    rate = outcomes.confusion(outcomes.threshold_passing(False, 0.01))["false_positives_per_million"]
    assert 9900 < rate <= 10_000
    assert outcomes.confusion(outcomes.threshold_passing(True, 0.8))["recall"] == pytest.approx(0.8, abs=1e-3)


def test_true_probabilities_are_reliable_and_distorted_ones_are_not(outcomes):
    def worst_sigma(rows):  # a weighted count's error is at most 1 / sqrt(stars) here
        return max(abs(row["predicted"] - row["observed"]) * row["stars"] ** 0.5 for row in rows)

    assert worst_sigma(outcomes.reliability()) < 3
    assert worst_sigma(Outcomes(outcomes.score**1.2, outcomes.label, outcomes.weight).reliability()) > 3


def test_purity_at_a_real_rate():
    assert purity(recall=0.5, false_positives_per_million=49.5, real_per_million=1) == pytest.approx(0.01, rel=1e-4)
    assert purity(recall=1, false_positives_per_million=1e6, real_per_million=250_000) == 0.25  # everything passes
