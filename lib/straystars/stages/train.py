"""`train`: fit and evaluate classifiers on a labelled catalogue."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from straystars.catalogue.columns import floats
from straystars.catalogue.corrections import correct
from straystars.catalogue.read import read_split
from straystars.catalogue.schema import Need
from straystars.catalogue.splits import Split, fingerprints, plan_splits
from straystars.classify import kinematics
from straystars.classify.drift import training_histograms
from straystars.classify.lessons import TRUTH, default_lessons, is_among, with_mock_spectra, with_some_redirected
from straystars.classify.models import write_models
from straystars.config import Config
from straystars.engines.spark import Spark, spark_scope
from straystars.errors import InputError
from straystars.sources import source_hash
from straystars.stages.boosted_fit import Course, Trained, fit_course
from straystars.stages.train_halo import train_veljanoski
from straystars.stages.train_halo_breakdown import with_breakdowns
from straystars.stages.train_network import train_marchetti2017
from straystars.store.output import Draft, Output

_NEEDS: tuple[Need, ...] = ("ra", "dec", ("parallax", "spec_distance_pc"), "pmra", "pmdec")
_OCTAVES = 2.0 ** np.arange(-60, 61)


def run(inputs: list[str], output: Output, config: Config) -> list[str]:
    summary = add_step(plan_splits(inputs, config, _NEEDS), output, config)
    return [
        *summary["lines"],
        f"Models are in {output.folder / 'models'}, and their metrics in metrics.json beside it.",
    ]


def add_step(splits: Sequence[Split], output: Output, config: Config) -> dict[str, Any]:
    def build(draft: Draft) -> dict[str, Any]:
        with spark_scope(config) as spark:
            models, metrics = _method(config)(spark, splits, draft, config)
            seen = spark.map(partial(training_histograms, config), splits, "survey", [s.size_bytes for s in splits])
        write_models(models, draft.folder / "models", sum(seen, Counter()))
        (draft.folder / "metrics.json").write_json({"method": config.train.method, **metrics})
        return {"lines": [_describe(name, found) for name, found in metrics["models"].items()]}

    settings = config.seed, config.release, config.columns, config.read, config.corrections, config.sun, config.scan
    methods = config.train, config.network, config.halo
    return output.step("train", (source_hash(__name__), settings, methods), build, fingerprints(splits))


def _method(config: Config) -> Any:
    methods = {"default": _train_default, "marchetti2017": train_marchetti2017, "veljanoski2019": train_veljanoski}
    return methods[config.train.method]


def _train_default(spark: Spark, splits: Sequence[Split], draft: Draft, config: Config) -> Trained:
    surveys = spark.map(partial(_survey, config), splits, "check", [split.size_bytes for split in splits])
    has_real, octaves = zip(*surveys, strict=True)
    passed = np.cumsum(np.sum(octaves, axis=0))
    typical_sky_weight = float(_OCTAVES[np.searchsorted(passed, passed[-1] / 2)])
    # Among real stars only the bright ones have velocities, so giving all mocks one would give them away.
    read = partial(_read_examples, config, not any(has_real))
    course = Course(default_lessons(config, typical_sky_weight), read, config)
    return with_breakdowns(spark, splits, course, fit_course(spark, splits, course, draft.scratch), draft.folder)


def _survey(config: Config, split: Split) -> tuple[bool, np.ndarray]:
    """Whether the split holds real stars, and the histogram of its ejected stars' weights."""
    has_real, octaves = False, np.zeros(len(_OCTAVES) - 1, int)
    for rows in read_split(split, config, ["population", "true_weight"]):
        if "population" not in rows.schema.names:
            raise InputError(f"{split.file.location} has no column `population`: train on the output of `simulate`.")
        has_real |= bool(is_among(rows, "real").any())
        octaves += np.histogram(floats(rows, "true_weight")[is_among(rows, "hvs")], _OCTAVES)[0]
    return has_real, octaves


def _read_examples(config: Config, is_all_mock: bool, split: Split) -> Iterator[pa.RecordBatch]:
    for batch in read_split(split, config, [*kinematics.COLUMNS, *TRUTH]):
        rows = with_some_redirected(correct(batch, config), config)
        yield with_mock_spectra(rows, config) if is_all_mock else rows


def _describe(name: str, metrics: dict[str, Any]) -> str:
    if metrics["target"] == "hvs":
        cost = f"{metrics['false_positives_per_million']:,.0f} false positives per million"
    else:
        cost = f"precision {metrics['precision']:.2f}"
    return f"{name}: recall {metrics['recall']:.2f} at {cost}."
