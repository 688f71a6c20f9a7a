"""Fitting boosted models on Spark: count the labels, plan the thinning, extract the examples, and fit together."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from straystars.catalogue.splits import Split
from straystars.classify.boosted import Boosted, log_odds
from straystars.classify.evaluate import evaluate
from straystars.classify.features import Stars
from straystars.classify.fit import (
    TEST,
    TRAINING,
    VALIDATION,
    Examples,
    calibrate,
    fit_booster,
    sample_of,
    staged_margins,
)
from straystars.classify.forest import Forest
from straystars.classify.lessons import UNLABELLED, Lesson
from straystars.classify.thinning import PILOT_ROWS_PER_LABEL, Thinning, plan_thinning
from straystars.config import Config
from straystars.engines.boosting import count_workers, run_workers
from straystars.engines.spark import Spark
from straystars.errors import InputError
from straystars.seeds import hash_ids, uniform_by_id
from straystars.storage import Location


class Trained(NamedTuple):
    """What a training method gives `train`: models, richest first, and the content of metrics.json."""

    models: Sequence[Any]
    metrics: dict[str, Any]


@dataclass(frozen=True)
class Course:
    """Lessons, and the rows that they are taught from. `read(split)` runs in the tasks."""

    lessons: Sequence[Lesson]
    read: Callable[[Split], Iterable[pa.RecordBatch]]
    config: Config

    def labelled(self, split: Split) -> Iterator[tuple[int, Stars, np.ndarray, np.ndarray]]:
        """For each batch and lesson: the lesson's index, the stars, the rows that it can use, and their labels."""
        for rows in self.read(split):
            stars = Stars(rows)
            labels = {label: label(rows) for label in {lesson.label for lesson in self.lessons}}
            for index, lesson in enumerate(self.lessons):
                chosen = np.flatnonzero((labels[lesson.label] != UNLABELLED) & stars.having(lesson.recipe.needs))
                yield index, stars, chosen, labels[lesson.label][chosen]

    def sample(self, index: int, ids: np.ndarray, label: np.ndarray) -> np.ndarray:
        """TRAINING, VALIDATION or TEST for each star of a lesson."""
        own = self.lessons[index].sample
        return own(ids, label) if own else sample_of(ids, self.config)


def fit_course(spark: Spark, splits: Sequence[Split], course: Course, scratch: Location, least: int = 50) -> Trained:
    """Fit, calibrate and evaluate every lesson for which the catalogue holds `least` stars of both labels."""
    config, sizes = course.config, [split.size_bytes for split in splits]
    workers = count_workers(spark, config.train)
    counts = count_labels(spark, splits, course)
    is_taught = counts.min(axis=1) >= least
    skipped = [lesson.recipe.name for lesson, taught in zip(course.lessons, is_taught, strict=True) if not taught]
    if not is_taught.any():
        negatives, positives = counts[counts.min(axis=1).argmax()]
        raise InputError(
            f"Training needs {least} stars of each kind, but the input has {positives} to find among "
            f"{negatives} others: simulate more rows."
        )
    course = Course([course.lessons[index] for index in np.flatnonzero(is_taught).tolist()], course.read, config)
    counts = counts[is_taught]

    thinnings = _plan_thinnings(spark, splits, course, counts)
    folders = [scratch / str(number) for number in range(len(splits))]
    spark.map(partial(_extract, course, thinnings, workers), list(zip(splits, folders, strict=True)), "features", sizes)
    by_worker = run_workers(spark, workers, partial(_fit, course, folders))

    models, metrics = [], {}
    for lesson, (negatives, positives), results in zip(
        course.lessons, counts, zip(*by_worker, strict=True), strict=True
    ):
        validation, test = (_joined([result[sample] for result in results]) for sample in ("validation", "test"))
        if min(len(np.unique(held_out.label)) for held_out in (validation, test)) < 2:
            raise InputError(f"Too few stars are held out to judge {lesson.recipe.name}: simulate more rows.")
        prevalence = float(np.average(validation.label, weights=validation.weight.astype(np.float64)))
        real = config.train.real_hvs_per_million / 1e6 if lesson.recipe.target == "hvs" else prevalence
        offset = log_odds(real) - log_odds(prevalence)
        booster = results[0]["booster"]
        forest = Forest.from_xgboost(booster, lesson.recipe.feature_columns)
        models.append(Boosted(lesson.recipe, config.sun, calibrate(forest, validation, offset), booster))
        rows = {"positives": int(positives), "negatives": int(negatives), "fitted": sum(r["rows"] for r in results)}
        metrics[lesson.recipe.name] = {"rows": rows, **evaluate(models[-1], test, config)}
    return Trained(models, {"workers": workers, "models": metrics, "too_few_stars": skipped})


def count_labels(spark: Spark, splits: Sequence[Split], course: Course) -> np.ndarray:
    """(negatives, positives) of each lesson."""
    counts = spark.map(partial(_count, course), splits, "count", [split.size_bytes for split in splits])
    return sum(counts, np.zeros((len(course.lessons), 2), int))


def draw_examples(spark: Spark, splits: Sequence[Split], course: Course, counts: np.ndarray) -> list["Piece"]:
    """Each lesson's stars on the driver, thinned to `train.rows` and weighted."""
    task = partial(_thinned, course, _plan_thinnings(spark, splits, course, counts))
    by_split = spark.map(task, splits, "examples", [split.size_bytes for split in splits])
    return [_in_id_order(list(pieces)) for pieces in zip(*by_split, strict=True)]


def _plan_thinnings(spark: Spark, splits: Sequence[Split], course: Course, counts: np.ndarray) -> list[Thinning | None]:
    budget = course.config.train.rows
    is_large = counts.sum(axis=1) > budget
    if not is_large.any():
        return [None] * len(counts)
    shares = is_large[:, None] * PILOT_ROWS_PER_LABEL / counts
    samples = spark.map(partial(_sample, course, shares), splits, "pilot", [split.size_bytes for split in splits])
    return [
        plan_thinning(_in_id_order([piece for sample in samples for piece in sample[index]])[1], counts[index], budget)
        if is_large[index]
        else None
        for index in range(len(counts))
    ]


Piece = tuple[np.ndarray, Examples]  # ids, and their examples


def _count(course: Course, split: Split) -> np.ndarray:
    counts = np.zeros((len(course.lessons), 2), int)
    for index, _, _, label in course.labelled(split):
        counts[index] += np.bincount(label, minlength=2)
    return counts


def _sample(course: Course, shares: np.ndarray, split: Split) -> list[list[Piece]]:
    pieces: list[list[Piece]] = [[] for _ in course.lessons]
    for index, stars, chosen, label in course.labelled(split):
        ids = stars.rows["source_id"].to_numpy()[chosen]
        kept = uniform_by_id(ids, course.config.seed, "pilot") < shares[index][label]
        features = course.lessons[index].recipe.matrix(stars, chosen[kept], course.config.sun)
        pieces[index].append((ids[kept], Examples(features, label[kept] == 1, np.ones(len(features), np.float32))))
    return pieces


def _thinned(course: Course, thinnings: list[Thinning | None], split: Split) -> list[Piece]:
    pieces: list[list[Piece]] = [[] for _ in course.lessons]
    for index, stars, chosen, label in course.labelled(split):
        ids = stars.rows["source_id"].to_numpy()[chosen]
        features = course.lessons[index].recipe.matrix(stars, chosen, course.config.sun)
        thinning = thinnings[index]
        chance = thinning.chances(features, label) if thinning else np.ones(len(ids))
        kept = uniform_by_id(ids, course.config.seed, "thinning") < chance
        weigh = course.lessons[index].weight
        weight = (weigh(stars.rows)[chosen] if weigh else 1) / chance
        pieces[index].append((ids[kept], Examples(features, label == 1, weight.astype(np.float32))[kept]))
    return [_in_id_order(found or [_no_piece(lesson)]) for lesson, found in zip(course.lessons, pieces, strict=True)]


def _extract(course: Course, thinnings: list[Thinning | None], workers: int, work: tuple[Split, Location]) -> None:
    """Write a split's examples: a file for each lesson and worker, shared out by a hash of the id."""
    split, folder = work
    for index, (ids, examples) in enumerate(_thinned(course, thinnings, split)):
        ranks = hash_ids(ids, course.config.seed, "worker") % np.uint64(workers)
        for rank in range(workers):
            content = io.BytesIO()
            np.savez(content, ids=ids[ranks == rank], **vars(examples[ranks == rank]))
            (folder / f"{index}-{rank}.npz").write_bytes(content.getvalue())


def _fit(course: Course, folders: list[Location], rank: int) -> list[dict[str, Any]]:
    results = []
    for index, lesson in enumerate(course.lessons):
        ids, examples = _in_id_order([_load_piece(folder / f"{index}-{rank}.npz") for folder in folders])
        sample = course.sample(index, ids, examples.label)
        training, validation, test = (examples[sample == which] for which in (TRAINING, VALIDATION, TEST))
        del examples
        booster = fit_booster(training, validation, lesson.trees, {"seed": course.config.seed, **lesson.parameters})
        forest = Forest.from_xgboost(booster, range(len(lesson.recipe.features)))
        result: dict[str, Any] = {"booster": None if rank else booster, "rows": len(training.label)}
        for name, held_out in ("validation", validation), ("test", test):
            result[name] = Examples(staged_margins(forest, held_out.features), held_out.label, held_out.weight)
        results.append(result)
    return results


def _load_piece(file: Location) -> Piece:
    arrays = dict(np.load(io.BytesIO(file.read_bytes())))
    return arrays.pop("ids"), Examples(**arrays)


def _no_piece(lesson: Lesson) -> Piece:
    features = np.empty((0, len(lesson.recipe.features)), np.float32)
    return np.empty(0, np.int64), Examples(features, np.empty(0, bool), np.empty(0, np.float32))


def _in_id_order(pieces: list[Piece]) -> Piece:
    """XGBoost's sums depend on the order of rows, so it must not depend on how the files were split."""
    ids, examples = np.concatenate([ids for ids, _ in pieces]), _joined([examples for _, examples in pieces])
    order = np.lexsort((examples.features[:, 0], ids))
    return ids[order], examples[order]


def _joined(parts: list[Examples]) -> Examples:
    return Examples(*(np.concatenate(column) for column in zip(*(vars(part).values() for part in parts), strict=True)))
