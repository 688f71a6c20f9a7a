"""Fitting a booster, alone or as one worker of many, and calibrating it on its validation stars."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from straystars.classify.boosted import Calibration
from straystars.classify.forest import Forest
from straystars.classify.metrics import Outcomes
from straystars.config import Config
from straystars.seeds import uniform_by_id

TRAINING, VALIDATION, TEST = range(3)

_PATIENCE = 20
_GATE_TREES = (6, 24, 72)
_GATE_NEIGHBOURS = 1500
_GATE_LOSS = 0.002  # of the stars just above a threshold, at each gate; those further above are safer still
_FALSE_POSITIVES_PER_MILLION = np.geomspace(0.1, 1e6, 57)


@dataclass(frozen=True)
class Examples:
    """Labelled rows of features."""

    features: np.ndarray
    label: np.ndarray
    weight: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return Examples(self.features[rows], self.label[rows], self.weight[rows])


def sample_of(ids: np.ndarray, config: Config) -> np.ndarray:
    """TRAINING, VALIDATION or TEST for each star, by a hash of its id."""
    held_out = config.train.validation_share + config.train.test_share
    return np.digitize(uniform_by_id(ids, config.seed, "sample"), [1 - held_out, 1 - config.train.test_share])


def fit_booster(training: Examples, validation: Examples | None, trees: int, parameters: dict[str, Any]) -> bytes:
    """XGBoost's JSON of a classifier, cut to its best iteration. Inside a collective, all workers fit it together."""
    import xgboost

    def matrix(examples: Examples, like: Any = None) -> Any:
        if not len(examples.label):  # XGBoost fails on a worker with no rows, so give it one that counts for nothing
            examples = Examples(np.full((1, examples.features.shape[1]), np.nan), np.zeros(1), np.zeros(1))
        features = np.where(np.isinf(examples.features), np.nan, examples.features)
        return xgboost.QuantileDMatrix(features, examples.label, weight=examples.weight, ref=like, nthread=1)

    data = matrix(training)
    booster = xgboost.train(
        {"objective": "binary:logistic", "tree_method": "hist", "nthread": 1, **parameters},
        data,
        trees,
        evals=[(matrix(validation, like=data), "validation")] if validation else None,
        callbacks=[xgboost.callback.EarlyStopping(rounds=_PATIENCE, save_best=True)] if validation else None,
        verbose_eval=False,
    )
    return bytes(booster.save_raw("json"))


def gate_trees(forest: Forest) -> list[int]:
    return [trees for trees in _GATE_TREES if 2 * trees <= len(forest)]


def staged_margins(forest: Forest, features: np.ndarray) -> np.ndarray:
    """A row for each star: its margin at each gate, then at the end."""
    stops, rows = [*gate_trees(forest), len(forest)], np.arange(len(features))
    gains = [forest.sum_trees(features, rows, first, last) for first, last in zip([0, *stops], stops, strict=False)]
    return forest.base_margin + np.cumsum(np.column_stack(gains), axis=1)


def calibrate(forest: Forest, validation: Examples, log_odds_offset: float = 0.0) -> Calibration:
    """Thresholds and gates from validation stars, whose `features` are their `staged_margins`."""
    margins = validation.features[np.argsort(validation.features[:, -1], kind="stable")]
    groups = np.array_split(margins, max(len(margins) // _GATE_NEIGHBOURS, 1))
    ends = np.array([group[-1, -1] for group in groups])
    floors = np.array([np.quantile(group[:, :-1], _GATE_LOSS, axis=0, method="lower") for group in groups])
    floors = np.minimum.accumulate(floors[::-1])[::-1]  # a floor must also spare every group above its own
    kept = np.unique(np.searchsorted(ends, np.linspace(ends[0], ends[-1], 40)))
    outcomes = Outcomes(validation.features[:, -1], validation.label, validation.weight)
    return Calibration(
        log_odds_offset,
        _rounded(_FALSE_POSITIVES_PER_MILLION),
        outcomes.threshold_passing(False, _FALSE_POSITIVES_PER_MILLION / 1e6).tolist(),
        gate_trees(forest),
        _rounded(ends[kept]),
        _rounded(floors[kept].T - 1e-3),
    )


def _rounded(values: np.ndarray) -> Any:
    return values.astype(np.float64).round(4).tolist()
