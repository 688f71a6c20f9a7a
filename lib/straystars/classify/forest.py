"""An XGBoost model as flat arrays, summed over any range of its trees for any subset of rows.

Walking many rows through a tree in step, without branches, is faster than XGBoost's own predictor, needs no
copy of the chosen rows and columns, and spares each task a second of imports.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from straystars.kernel import kernel

_NODE = np.dtype([("column", "u4"), ("left", "u4"), ("split", "f4"), ("missing_goes_right", "u4")], align=True)
_BLOCK = 128


@dataclass(frozen=True)
class Forest:
    """The trees of a binary:logistic booster. A right child follows its left one, and a leaf is its own left child."""

    nodes: np.ndarray
    leaf_values: np.ndarray
    roots: np.ndarray
    depths: np.ndarray
    base_margin: float

    @classmethod
    def from_xgboost(cls, model_json: bytes, columns: Sequence[int]) -> "Forest":
        """`columns` says where each of the booster's features stands in the matrices to be scored."""
        learner = json.loads(model_json)["learner"]
        trees = learner["gradient_booster"]["model"]["trees"]
        sizes = [len(tree["left_children"]) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        left, feature, split, default_left = (
            np.concatenate([tree[name] for tree in trees])
            for name in ("left_children", "split_indices", "split_conditions", "default_left")
        )
        is_leaf = left < 0
        nodes = np.zeros(len(left), _NODE)
        nodes["column"] = np.asarray(columns)[np.where(is_leaf, 0, feature)]
        nodes["left"] = np.where(is_leaf, np.arange(len(left)), left + np.repeat(roots, sizes))
        nodes["split"] = np.where(is_leaf, np.nan, split)
        nodes["missing_goes_right"] = ~is_leaf & (default_left == 0)

        node_depths, level, depth = np.zeros(len(left), np.int64), roots, 0
        while len(level):
            node_depths[level] = depth
            children = nodes["left"][level[~is_leaf[level]]]
            level, depth = np.concatenate([children, children + 1]), depth + 1
        base = float(learner["learner_model_param"]["base_score"].strip("[]"))
        depths = np.maximum.reduceat(node_depths, roots)
        return cls(nodes, split.astype(np.float32), roots, depths, float(np.log(base / (1 - base))))

    def __len__(self) -> int:
        return len(self.roots)

    def sum_trees(self, features: np.ndarray, rows: np.ndarray, first: int, last: int) -> np.ndarray:
        """What the trees from `first` up to `last` add to the log-odds of these rows of a float32 matrix."""
        starts = rows.astype(np.uint64) * np.uint64(features.shape[1])
        trees = slice(first, last)
        return _sum_trees(features.ravel(), starts, self.nodes, self.leaf_values, self.roots[trees], self.depths[trees])

    def margins(self, features: np.ndarray, trees: int | None = None) -> np.ndarray:
        """The log-odds of every row, from all trees or the first few."""
        return self.base_margin + self.sum_trees(features, np.arange(len(features)), 0, trees or len(self))


@kernel
def _sum_trees(
    values: np.ndarray,
    starts: np.ndarray,
    nodes: np.ndarray,
    leaf_values: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
) -> np.ndarray:
    sums = np.zeros(len(starts))
    at = np.empty(_BLOCK, np.uint32)
    for first in range(0, len(starts), _BLOCK):
        block_starts, block_sums = starts[first : first + _BLOCK], sums[first : first + _BLOCK]
        for tree in range(len(roots)):
            for row in range(len(block_starts)):
                at[row] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(block_starts)):
                    node = nodes[at[row]]
                    value = values[block_starts[row] + node.column]
                    goes_right = np.uint32(value >= node.split) | (np.uint32(value != value) & node.missing_goes_right)
                    at[row] = node.left + goes_right
            for row in range(len(block_starts)):
                block_sums[row] += leaf_values[at[row]]
    return sums
