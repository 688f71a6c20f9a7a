"""XGBoost's distributed mode on Spark: one barrier task for each worker, joined by a tracker on the driver.

Each worker reads its own rows with pyarrow, so none passes through the JVM, and one job fits any number of models.
"""

import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from straystars.config.classify import Train
from straystars.engines.spark import Spark
from straystars.errors import InputError, TransientError

Result = TypeVar("Result")

_MOST_WORKERS_BY_DEFAULT = 16


def count_workers(spark: Spark, settings: Train) -> int:
    """How many workers will train. With more than there are task slots XGBoost would hang, so that is refused."""
    if spark.context.getConf().get("spark.dynamicAllocation.enabled", "false").lower() == "true":
        raise InputError("XGBoost needs all its workers at once: pass --conf spark.dynamicAllocation.enabled=false.")
    wanted = settings.workers or 1
    deadline = time.monotonic() + (0 if spark.is_local else settings.wait_seconds)
    while (slots := _free_slots(spark)) < wanted:
        if time.monotonic() >= deadline:
            error = InputError if spark.is_local else TransientError
            raise error(f"Training needs {wanted} task slots (train.workers), but Spark has {slots}.")
        time.sleep(0.5)
    return settings.workers or min(slots, _MOST_WORKERS_BY_DEFAULT)


def run_workers(spark: Spark, workers: int, task: Callable[[int], Result]) -> list[Result]:
    """`task(rank)` for every rank at once. Calls to `xgboost.train` in it fit one model on all the workers' rows."""
    from xgboost.tracker import RabitTracker

    host = socket.gethostbyname(spark.context.getConf().get("spark.driver.host"))
    tracker = RabitTracker(workers, host, sortby="task")
    tracker.start()
    ranks = spark.context.parallelize(range(workers), workers)
    try:
        with spark.progress("fit"):
            return ranks.barrier().mapPartitions(partial(_work, task, tracker.worker_args())).collect()
    finally:
        with suppress(Exception):  # after a failed job it complains of the workers that it lost
            tracker.free()


def _work(task: Callable[[int], Result], tracker: dict[str, Any], ranks: Iterable[int]) -> Iterator[Result]:
    import xgboost

    for rank in ranks:
        with xgboost.collective.CommunicatorContext(dmlc_task_id=f"{rank:06}", **tracker):
            result = task(rank)
        yield result


def _free_slots(spark: Spark) -> int:
    context = spark.context._jsc.sc()
    return context.maxNumConcurrentTasks(context.resourceProfileManager().defaultResourceProfile())
