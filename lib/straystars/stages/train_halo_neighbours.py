"""The nearest-neighbour baseline of Veljanoski+2019 (section 3.3), on the boosted model's features and split."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from straystars.catalogue.splits import Split
from straystars.classify.fit import TEST, Examples
from straystars.classify.metrics import Outcomes
from straystars.engines.bag import bag_scope
from straystars.engines.spark import Spark
from straystars.errors import InputError
from straystars.seeds import uniform_by_id
from straystars.stages.boosted_fit import Course

_MAJORITY = 0.5


def judge_neighbours(
    spark: Spark, splits: Sequence[Split], course: Course, rows: int, queries: Examples, is_test: np.ndarray
) -> dict[str, Any]:
    """The test metrics of every k for a course of one lesson, and those of the k with the best leave-one-out MCC.

    The queries may be thinned and weighted. The stars that are searched must not be, since a vote counts heads.
    """
    from straystars.engines.neighbours import neighbour_votes

    config, counts = course.config, sorted(set(course.config.halo.neighbours))
    share = config.halo.neighbour_rows / (rows * (1 - config.train.test_share))
    by_split = spark.map(partial(_draw, course, share), splits, "neighbours", [split.size_bytes for split in splits])
    pieces = [piece for found in by_split for piece in found]
    ids, features, label = map(np.concatenate, zip(*pieces, strict=True))
    if counts[-1] >= len(ids):
        raise InputError(f"halo.neighbours asks for {counts[-1]} neighbours among only {len(ids)} training stars.")
    order = np.argsort(ids, kind="stable")
    with bag_scope(config) as bags:
        votes = neighbour_votes(bags, features[order], label[order], queries.features, counts)

    def confusion(column: int, stars: np.ndarray) -> dict[str, float]:
        return Outcomes(votes[stars, column], queries.label[stars], queries.weight[stars]).confusion(_MAJORITY)

    by_k = [
        {"k": k, "training_mcc": confusion(column, ~is_test)["mcc"], **confusion(column, is_test)}
        for column, k in enumerate(counts)
    ]
    return {"rows": len(ids), "best": max(by_k, key=lambda found: found["training_mcc"]), "by_k": by_k}


def _draw(course: Course, share: float, split: Split) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Ids, features and labels of a random share of the training stars."""
    pieces = []
    for index, stars, chosen, label in course.labelled(split):
        ids = stars.rows["source_id"].to_numpy()[chosen]
        kept = (course.sample(index, ids, label) != TEST) & (uniform_by_id(ids, course.config.seed, "voter") < share)
        features = course.lessons[index].recipe.matrix(stars, chosen[kept], course.config.sun)
        pieces.append((ids[kept], features, label[kept] == 1))
    return pieces
