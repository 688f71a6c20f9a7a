"""Fitting a course's boosted models, and judging them on the stars that were held out."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from straystars.classify.boosted import Boosted, log_odds
from straystars.classify.calibration import HeldOut, calibrate, score_held_out
from straystars.classify.evaluate import evaluate
from straystars.classify.fit import TEST, TRAINING, VALIDATION, Examples, fit_booster
from straystars.classify.forest import Forest
from straystars.engines.boosting import run_workers
from straystars.engines.spark import Spark
from straystars.errors import InputError
from straystars.stages.train.catalogue import Catalogue
from straystars.stages.train.course import Course
from straystars.stages.train.examples import plan_thinnings, read_examples, write_examples
from straystars.storage import Location

# Workers that share a fit spend 7 ms a tree exchanging histograms, so up to this size it pays to keep them apart.
_MOST_ROWS_FOR_ONE_TASK = 1_000_000


class Fitted(NamedTuple):
    """A model, and its entry in metrics.json."""

    model: Boosted
    metrics: dict[str, Any]


class Share(NamedTuple):
    """One worker's part in the fit of one lesson."""

    booster: bytes
    training_rows: int
    validation: HeldOut
    test: HeldOut


def fit_course(
    catalogue: Catalogue, course: Course, counts: np.ndarray, workers: int, scratch: Location
) -> tuple[list[Fitted], int]:
    """Every lesson's model, and how many of the `workers` shared each fit. `counts` are (negatives, positives).

    Unless `train.workers` is set, models of the usual size are fitted side by side, each whole by one task.
    """
    thinnings = plan_thinnings(catalogue, course, counts)
    rows = [thinning.rows if thinning else count.sum() for thinning, count in zip(thinnings, counts, strict=True)]
    if course.config.train.workers is None and max(rows) <= _MOST_ROWS_FOR_ONE_TASK:
        workers = 1
    write_examples(catalogue, course, thinnings, workers, scratch)

    indices = range(len(course.lessons))
    fit = partial(fit_share, course, partial(read_examples, scratch, len(catalogue.splits)))
    judge = partial(_judge, course, counts)
    if workers == 1:
        return catalogue.engine.map(lambda index: judge(index, [fit(index, 0)]), indices, "fit"), workers
    assert isinstance(catalogue.engine, Spark)  # `count_workers` gives any other engine one
    by_worker = run_workers(catalogue.engine, workers, lambda rank: [fit(index, rank) for index in indices])
    return [judge(index, [shares[index] for shares in by_worker]) for index in indices], workers


def fit_share(course: Course, read: Callable[[int, int, int], Examples], index: int, rank: int) -> Share:
    """Fit a lesson to the examples of `read(index, rank, sample)`, together with any other workers."""
    lesson, training, validation = course.lessons[index], read(index, rank, TRAINING), read(index, rank, VALIDATION)
    booster = fit_booster(training, validation, lesson.trees, {"seed": course.config.seed, **lesson.parameters})
    forest = Forest.from_xgboost(booster, range(len(lesson.recipe.features)))
    training_rows, scored = len(training.label), score_held_out(forest, validation)
    del training, validation  # to make room for the test stars
    sent = b"" if rank else booster  # every worker has the same
    return Share(sent, training_rows, scored, score_held_out(forest, read(index, rank, TEST)))


def _judge(course: Course, counts: np.ndarray, index: int, shares: Sequence[Share]) -> Fitted:
    """Calibrate on all the workers' validation stars, and evaluate on their test stars."""
    config, recipe, booster = course.config, course.lessons[index].recipe, shares[0].booster
    validation = HeldOut.joined([share.validation for share in shares])
    test = HeldOut.joined([share.test for share in shares])
    if any(held_out.label.all() or not held_out.label.any() for held_out in (validation, test)):
        raise InputError(f"Too few stars are held out to judge {recipe.name}: simulate more rows.")
    prevalence = float(np.average(validation.label, weights=validation.weight.astype(np.float64)))
    real = config.train.real_hvs_per_million / 1e6 if recipe.target == "hvs" else prevalence
    model = Boosted(recipe, config.sun, calibrate(validation, log_odds(real) - log_odds(prevalence)), booster)
    negatives, positives = counts[index].tolist()
    rows = {"positives": positives, "negatives": negatives, "fitted": sum(share.training_rows for share in shares)}
    return Fitted(model, {"rows": rows, **evaluate(model, test, config)})
