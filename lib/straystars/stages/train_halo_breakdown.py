"""One pass over every test star, unthinned, for the maps, curves and diagrams of the halo models."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from straystars.catalogue.columns import arrow_schema
from straystars.catalogue.splits import Split
from straystars.classify.boosted import Boosted
from straystars.classify.fit import TEST
from straystars.classify.halo.breakdown import OUTCOME_COLUMNS, Tally, outcome_of, outcome_table, tally
from straystars.classify.metrics import Outcomes
from straystars.config.load import with_settings
from straystars.engines.spark import Spark
from straystars.galaxy.frames import Frame
from straystars.seeds import uniform_by_id
from straystars.stages.boosted_fit import Course, Trained
from straystars.storage import Location

OUTCOMES_FILE = "halo_outcomes.parquet"

_EXAMPLES_OF_AN_OUTCOME = 1500
_COUNTS = ("true_positives", "false_positives", "false_negatives", "true_negatives")  # in the order of OUTCOMES


def with_breakdowns(
    spark: Spark, splits: Sequence[Split], course: Course, trained: Trained, folder: Location
) -> Trained:
    """`trained`, with the halo models' metrics counted exactly, and by sky and magnitude. It writes OUTCOMES_FILE."""
    models = [model for model in trained.models if model.target == "halo"]
    if not models:
        return trained
    lessons = {lesson.recipe.name: lesson for lesson in course.lessons}
    ungated = with_settings(course.config, {"scan.gate": False})
    course = replace(course, lessons=[lessons[model.name] for model in models], config=ungated)
    by_model: dict[str, Any] = dict(trained.metrics["models"])
    counts = np.array([[by_model[model.name][count] for count in _COUNTS] for model in models])
    task = partial(_test, course, models, _EXAMPLES_OF_AN_OUTCOME / np.maximum(counts, 1))
    tallies, tables = zip(*spark.map(task, splits, "test", [split.size_bytes for split in splits]), strict=True)
    for model, found in zip(models, zip(*tallies, strict=True), strict=True):
        by_model[model.name] = by_model[model.name] | sum(found, Tally.empty()).metrics()
    order = [("halo_model", "ascending"), ("source_id", "ascending")]
    (folder / OUTCOMES_FILE).write_parquet(pa.concat_tables(tables).sort_by(order))
    return Trained(trained.models, trained.metrics | {"models": by_model})


def _test(course: Course, models: list[Boosted], shares: np.ndarray, split: Split) -> tuple[list[Tally], pa.Table]:
    """Each model's tally, and these `shares` of its test stars of each outcome."""
    config, frame = course.config, Frame.from_sun(course.config.sun)
    tallies, tables = [Tally.empty() for _ in models], [arrow_schema(OUTCOME_COLUMNS).empty_table()]
    for index, stars, chosen, label in course.labelled(split):
        model, ids = models[index], stars.rows["source_id"].to_numpy()[chosen]
        is_test = course.sample(index, ids, label) == TEST
        rows, probability = stars.rows.take(chosen[is_test]), model.score(stars, chosen[is_test], config).probability
        tested = Outcomes(probability, label[is_test] == 1, np.ones(rows.num_rows))
        tallies[index] += tally(rows, tested, config.scan.halo_probability)
        outcome = outcome_of(tested, config.scan.halo_probability)
        shown = uniform_by_id(ids[is_test], config.seed, "shown") < shares[index][outcome]
        is_6d = "radial_velocity" in model.needs
        tables.append(outcome_table(rows.filter(shown), model.name, probability[shown], outcome[shown], is_6d, frame))
    return tallies, pa.concat_tables(tables)
