"""An XGBoost model as flat arrays, summed over any range of its trees for any subset of rows.

That is faster than XGBoost's own predictor, needs no copy of the chosen rows, and spares each task a second of imports.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from pydantic_core import from_json

from straystars.classify.twigs import SPLIT, TWIG_HEIGHT, Steps, sum_steps


@dataclass(frozen=True)
class Forest:
    """The trees of a binary:logistic booster."""

    steps: Steps
    base_margin: float

    @classmethod
    def from_xgboost(cls, model_json: bytes, columns: Sequence[int]) -> "Forest":
        """`columns` says where each of the booster's features stands in the matrices to be scored."""
        learner = from_json(model_json)["learner"]
        base = float(learner["learner_model_param"]["base_score"].strip("[]"))
        steps = _steps_of(learner["gradient_booster"]["model"]["trees"], np.asarray(columns))
        return cls(steps, float(np.log(base / (1 - base))))

    def __len__(self) -> int:
        return len(self.steps.twig_starts) - 1

    def sum_trees(self, features: np.ndarray, rows: np.ndarray, first: int, last: int) -> np.ndarray:
        """What the trees from `first` up to `last` add to the log-odds of these rows of a float32 matrix."""
        count, width = features.shape
        by_column = features.flags.f_contiguous
        values, strides = (features.T.ravel(), (1, count)) if by_column else (features.ravel(), (width, 1))
        return sum_steps(values, width, strides, rows, self.steps, first, min(last, len(self)))

    def margins(self, features: np.ndarray, trees: int | None = None) -> np.ndarray:
        """The log-odds of every row, from all trees or the first few."""
        return self.base_margin + self.sum_trees(features, np.arange(len(features)), 0, trees or len(self))


def _steps_of(trees: list[dict[str, Any]], columns: np.ndarray) -> Steps:
    left, right, feature, condition, missing_goes_left = (
        np.array(list(chain.from_iterable(tree[name] for tree in trees)))
        for name in ("left_children", "right_children", "split_indices", "split_conditions", "default_left")
    )
    tree = np.repeat(np.arange(len(trees)), [len(one["left_children"]) for one in trees])
    nodes, roots, is_leaf = np.arange(len(tree)), np.searchsorted(tree, tree), left < 0
    condition = condition.astype(np.float32)  # of a leaf, its value

    # XGBoost goes right at value >= condition. A leaf is both its own sides, which pads a short twig.
    sides = np.where(missing_goes_left[:, None], np.c_[left, right], np.c_[right, left]) + roots[:, None]
    sides[is_leaf] = nodes[is_leaf, None]
    splits = np.zeros(len(nodes), SPLIT)
    splits["column"], splits["sign"] = columns[np.where(is_leaf, 0, feature)], np.where(missing_goes_left, 1, -1)
    splits["edge"] = np.where(missing_goes_left, np.nextafter(condition, -np.inf), -condition)

    height = np.zeros(len(nodes), int)
    while not np.array_equal(height, taller := ~is_leaf * (1 + np.maximum(*height[sides.T]))):
        height = taller
    forks = np.flatnonzero(height > TWIG_HEIGHT)
    is_step = nodes == roots
    is_step[sides[forks]] = True
    steps = nodes[is_step][np.lexsort((height[is_step], tree[is_step]))]  # so a fork follows both its sides
    slots = np.zeros(len(nodes), np.int64)
    slots[steps] = np.arange(len(steps)) - np.searchsorted(tree[steps], tree[steps])

    twigs, forks = steps[height[steps] <= TWIG_HEIGHT], steps[height[steps] > TWIG_HEIGHT]
    levels = [twigs[:, None]]
    for _ in range(TWIG_HEIGHT):
        levels.append(sides[levels[-1]].reshape(len(twigs), -1))
    twig_starts, fork_starts = (np.searchsorted(tree[kind], np.arange(len(trees) + 1)) for kind in (twigs, forks))
    twig_splits, twig_leaves = splits[np.hstack(levels[:-1])], condition[levels[-1]]
    return Steps(twig_starts, twig_splits, twig_leaves, fork_starts, splits[forks], slots[sides[forks]])
