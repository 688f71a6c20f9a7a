"""`train` by the method of Veljanoski+2019: label, cut, split, tune, fit, and compare with the nearest neighbours."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from straystars.catalogue.corrections import correct
from straystars.catalogue.read import read_split
from straystars.catalogue.splits import Split
from straystars.classify.fit import TEST
from straystars.classify.halo.features import COLUMNS
from straystars.classify.halo.lessons import MOCK_COLUMNS, mock_label, paper_recipes
from straystars.classify.halo.model import BoostedWithinCuts, passes_cuts
from straystars.classify.halo.strata import MOST_EXACT_STARS, stratify
from straystars.classify.halo.tuning import booster_arguments
from straystars.classify.lessons import Lesson
from straystars.config import Config
from straystars.config.halo import Cuts
from straystars.config.load import with_settings
from straystars.engines.boosting import count_workers
from straystars.engines.spark import Spark
from straystars.errors import InputError
from straystars.stages.boosted_fit import Course, Trained, count_labels, draw_examples, fit_course
from straystars.stages.train_halo_breakdown import with_breakdowns
from straystars.stages.train_halo_labels import label_by_spectroscopy, read_good_stars
from straystars.stages.train_halo_neighbours import judge_neighbours
from straystars.stages.train_halo_tuning import tune
from straystars.store.output import Draft

Reader = Callable[[Split], Iterator[pa.RecordBatch]]


def train_veljanoski(spark: Spark, splits: Sequence[Split], draft: Draft, config: Config) -> Trained:
    count_workers(spark, config.train)  # refuse a cluster that cannot fit before tuning, not after
    about: dict[str, Any] = {"source": config.halo.labels}
    if config.halo.labels == "spectroscopy":
        label, found = label_by_spectroscopy(spark, splits, draft.folder, config)
        read, about = partial(read_good_stars, config), about | found
    else:
        read, label = partial(_read_mock, config), partial(mock_label, config.halo)
    lessons = [Lesson(recipe, label, trees=0, parameters={}) for recipe in paper_recipes(config.halo)]
    course = Course(lessons, partial(_within_cuts, read, config.halo.cuts), config)
    counts = count_labels(spark, splits, course)
    _check_enough(course, counts)
    course = _stratified(spark, splits, course, counts)

    few = replace(course, config=with_settings(config, {"train.rows": config.halo.tuning_rows}))
    tuned, extras = [], {}
    for index, (ids, examples) in enumerate(draw_examples(spark, splits, few, counts)):
        lesson, is_test = course.lessons[index], course.sample(index, ids, examples.label) == TEST
        tuning = tune(spark, draft, ids[~is_test], examples[~is_test], config)
        trees, parameters = booster_arguments(tuning["best"]["hyperparameters"])
        tuned.append(replace(lesson, trees=trees, parameters=parameters))
        extras[lesson.recipe.name] = {"tuning": tuning}
        if config.halo.neighbours:
            alone = replace(course, lessons=[lesson])
            baseline = judge_neighbours(spark, splits, alone, counts[index].sum(), examples, is_test)
            extras[lesson.recipe.name]["neighbours"] = baseline

    course = replace(course, lessons=tuned)
    fitted = fit_course(spark, splits, course, draft.scratch, config.halo.min_stars)
    models, metrics = with_breakdowns(spark, splits, course, fitted, draft.folder)
    by_model = {name: found | extras[name] for name, found in metrics["models"].items()}
    return Trained(
        [BoostedWithinCuts(model, config.halo.cuts) for model in models],
        metrics | {"labels": about, "models": by_model},
    )


def _read_mock(config: Config, split: Split) -> Iterator[pa.RecordBatch]:
    for rows in read_split(split, config, [*COLUMNS, *MOCK_COLUMNS]):
        if missing := [name for name in MOCK_COLUMNS if name not in rows.schema.names]:
            raise InputError(
                f"{split.file} has no column `{missing[0]}`: train on a catalogue from `simulate`, "
                "or set halo.labels=spectroscopy."
            )
        yield correct(rows, config)


def _within_cuts(read: Reader, cuts: Cuts, split: Split) -> Iterator[pa.RecordBatch]:
    return (rows.filter(passes_cuts(rows, cuts)) for rows in read(split))


def _check_enough(course: Course, counts: np.ndarray) -> None:
    least = course.config.halo.min_stars
    for lesson, (others, halo) in zip(course.lessons, counts, strict=True):
        if min(others, halo) < least:
            raise InputError(
                f"{lesson.recipe.name} needs {least} stars of each kind (halo.min_stars) that pass halo.cuts and have "
                f"{', '.join(lesson.recipe.needs)}, but the input has {halo} halo stars and {others} others."
            )


def _stratified(spark: Spark, splits: Sequence[Split], course: Course, counts: np.ndarray) -> Course:
    task = partial(_ids_by_label, course, counts <= MOST_EXACT_STARS)
    by_split = spark.map(task, splits, "stratify", [split.size_bytes for split in splits])
    lessons = []
    for index, lesson in enumerate(course.lessons):
        ids = [np.concatenate([found[index][label] for found in by_split]) for label in (0, 1)]
        lessons.append(replace(lesson, sample=stratify(ids, course.config)))
    return replace(course, lessons=lessons)


def _ids_by_label(course: Course, is_wanted: np.ndarray, split: Split) -> list[list[np.ndarray]]:
    found = [[[np.empty(0, np.int64)] for _ in range(2)] for _ in course.lessons]
    for index, stars, chosen, labels in course.labelled(split):
        for label in np.flatnonzero(is_wanted[index]):
            found[index][label].append(stars.rows["source_id"].to_numpy()[chosen[labels == label]])
    return [[np.concatenate(pieces) for pieces in lesson] for lesson in found]
