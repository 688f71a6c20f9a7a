"""Fitting a halo model beside stock `SparkXGBClassifier` at equal log loss, and a worker's memory for each row.

Both sides have the same training stars, features, hyperparameters and workers, in warm sessions. Ours starts from
the catalogue, thins it, and also calibrates and tests the model. The peer reads ready-made features of the training
stars alone, and is given just the trees that it needs to match our log loss on the test stars.

    python -m tests.benchmarks.bench_train [ROWS]
"""

import multiprocessing
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from straystars.catalogue.read import read_split
from straystars.catalogue.splits import plan_splits
from straystars.classify.features import Stars
from straystars.classify.fit import TEST, TRAINING, sample_of
from straystars.classify.forest import Forest
from straystars.classify.halo.features import COLUMNS
from straystars.classify.halo.lessons import paper_recipes
from straystars.classify.lessons import Lesson, halo_label
from straystars.classify.metrics import Outcomes
from straystars.config import Config
from straystars.config.load import with_settings
from straystars.engines.spark import spark_scope
from straystars.mocks.blocks import block_count, mock_block
from straystars.stages import boosted_fit
from straystars.storage import locate
from tests.benchmarks.peers import print_ratio, seconds
from tests.benchmarks.stock_spark import in_stock_spark

RECIPE = paper_recipes(Config().halo)[0]
PARAMETERS = {"max_depth": 6, "learning_rate": 0.15, "max_delta_step": 3, "reg_lambda": 10}
TREES, KEPT_ROWS = 120, 300_000


def write_stars(folder, config, blocks):
    """Write blocks of the catalogue, and the peer's features of their training stars. Return the test stars."""
    tests = []
    for block in blocks:
        table = mock_block(config, block)
        table = table.select([name for name in table.schema.names if name in COLUMNS or not name.startswith("true_")])
        pq.write_table(table, folder / "catalogue" / f"{block}.parquet")
        stars = Stars(table.combine_chunks().to_batches()[0])
        chosen = np.flatnonzero(stars.having(RECIPE.needs))
        features, label = RECIPE.matrix(stars, chosen, config.sun), halo_label(stars.rows)[chosen]
        sample = sample_of(table["source_id"].to_numpy()[chosen], config)
        vectors = pa.FixedSizeListArray.from_arrays(features[sample == TRAINING].ravel(), features.shape[1])
        training = pa.table({"features": vectors, "label": label[sample == TRAINING]})
        pq.write_table(training, folder / "features" / f"{block}.parquet")
        tests.append((features[sample == TEST], label[sample == TEST] == 1))
    return tests


def course_of(config, trees):
    read = partial(read_split, config=config, columns=[*COLUMNS, "population"])
    return boosted_fit.Course([Lesson(RECIPE, halo_label, trees, PARAMETERS)], read, config)


def ours(spark, catalogue, scratch, config, trees):
    splits = plan_splits([str(catalogue)], config)
    trained = boosted_fit.fit_course(spark, splits, course_of(config, trees), locate(scratch, config.storage))
    return trained.models[0].booster_json


def stock(session, features, trees):
    from xgboost.collective import Config as Collective
    from xgboost.spark import SparkXGBClassifier

    local = Collective(tracker_host_ip="127.0.0.1")
    workers = session.sparkContext.defaultParallelism
    classifier = SparkXGBClassifier(
        num_workers=workers, n_estimators=trees, coll_cfg=local, verbose=False, **PARAMETERS
    )
    return bytes(classifier.fit(session.read.parquet(str(features))).get_booster().save_raw("json"))


def stock_to_match(session, features, test, loss):
    """The seconds, loss and trees of the shortest fit that is as good as ours. The first fit warms the session."""
    losses = log_losses(stock(session, features, TREES), *test)
    trees = int(np.argmax(losses <= max(loss, losses.min()))) + 1
    return seconds(lambda: stock(session, features, trees)), losses[trees - 1], trees


def log_losses(booster, features, label):
    """The test loss after each tree."""
    forest, rows = Forest.from_xgboost(booster, range(features.shape[1])), np.arange(len(label))
    margins, losses = forest.base_margin, []
    for tree in range(len(forest)):
        margins = margins + forest.sum_trees(features, rows, tree, tree + 1)
        losses.append(Outcomes(1 / (1 + np.exp(-margins)), label, np.ones(len(label))).log_loss())
    return np.array(losses)


def worker_peak_bytes(course, folders):
    """The largest resident memory of a new process that does one worker's fit."""
    worker = multiprocessing.get_context("spawn").Process(target=boosted_fit._fit, args=(course, folders, 0))
    worker.start()
    watched, peak = psutil.Process(worker.pid), 0
    while worker.is_alive():
        peak = max(peak, watched.memory_info().rss)
        time.sleep(0.005)
    assert worker.exitcode == 0
    return peak


def bytes_per_row(folder, config):
    """The slope of a worker's peak memory against its unthinned rows, held-out ones included."""
    course, splits = course_of(config, trees=3), plan_splits([str(folder / "catalogue")], config)
    folders = [locate(folder / "memory" / str(number), config.storage) for number in range(len(splits))]
    for work in zip(splits, folders, strict=True):
        boosted_fit._extract(course, [None], 1, work)
    rows = np.cumsum([boosted_fit._count(course, split).sum() for split in splits])
    few = len(splits) // 4
    return (worker_peak_bytes(course, folders) - worker_peak_bytes(course, folders[:few])) / (rows[-1] - rows[few - 1])


def main(rows=2_000_000):
    mock = {"rows": rows, "faint_limit_mag": 16, "min_parallax_over_error": 3.3, "hvs_share": 0, "runaway_share": 0}
    config = with_settings(Config(), {"simulate": mock, "train.rows": KEPT_ROWS})
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        catalogue, features = folder / "catalogue", folder / "features"
        catalogue.mkdir(), features.mkdir()
        with spark_scope(config) as spark:
            blocks = [[block] for block in range(block_count(config.simulate))]
            made = spark.context.parallelize(blocks, spark.slots).flatMap(partial(write_stars, folder, config))
            test = [np.concatenate(column) for column in zip(*made.collect(), strict=True)]
            ours(spark, catalogue / "0.parquet", folder / "warm", config, trees=2)
            fits = []
            our_seconds = seconds(lambda: fits.append(ours(spark, catalogue, folder / "ours", config, TREES)))
            our_loss = log_losses(fits[0], *test)[-1]
            work = f"`train`, one halo model on {rows:,} stars, {spark.slots} cores"
        their_seconds, their_loss, trees = in_stock_spark(stock_to_match, features, test, our_loss)
        print_ratio(work, "rows/s", rows / our_seconds, "`SparkXGBClassifier`", rows / their_seconds)
        print(f"Test log loss: ours {our_loss:.5f}; the peer's {their_loss:.5f}, with {trees} trees.")
        print(f"A worker needs {bytes_per_row(folder, config):.0f} bytes a row, with {len(RECIPE.features)} features.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
