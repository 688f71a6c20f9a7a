"""XGBoost's distributed mode on Spark: one barrier task for each worker, joined by a tracker in the first.

Each worker reads its own rows with pyarrow, so none passes through the JVM, and one job fits any number of models.
"""

import json
import re
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from straystars.config.classify import Train
from straystars.engines.spark import Spark
from straystars.errors import InputError, TransientError

Result = TypeVar("Result")

_MOST_WORKERS_BY_DEFAULT = 16
_LOST_PEER = re.compile(r"\b(loop|comm|coll|socket|allreduce|allgather|broadcast|tracker)\.(cc|h)\b")


def count_workers(spark: Spark, settings: Train) -> int:
    """How many workers will train. With more than there are task slots XGBoost would hang, so that is refused."""
    if spark.is_elastic:
        raise InputError("XGBoost needs all its workers at once: pass --conf spark.dynamicAllocation.enabled=false.")
    wanted = settings.workers or min(spark.slots, _MOST_WORKERS_BY_DEFAULT)
    deadline = time.monotonic() + (0 if spark.is_local else settings.wait_seconds)
    while (slots := spark.registered_slots()) < wanted:
        if time.monotonic() >= deadline:
            error = InputError if spark.is_local else TransientError
            raise error(f"Training needs {wanted} task slots (train.workers), but Spark has {slots}.")
        time.sleep(0.5)
    return wanted


def run_workers(spark: Spark, workers: int, task: Callable[[int], Result]) -> list[Result]:
    """`task(rank)` for every rank at once. Calls to `xgboost.train` in it fit one model on all the workers' rows."""
    run = spark.guarded(partial(_work, task, workers, spark.is_local))
    with spark.progress("fit"):
        return spark.context.parallelize(range(workers), workers).barrier().mapPartitions(run).collect()


def _work(task: Callable[[int], Result], workers: int, is_local: bool, rank: int) -> list[Result]:
    """The first task runs the tracker, so that when Spark starts all tasks again after a loss they get a new one."""
    import xgboost
    from pyspark import BarrierTaskContext
    from xgboost.tracker import RabitTracker

    context, tracker = BarrierTaskContext.get(), None
    if rank == 0:
        host = "127.0.0.1" if is_local else socket.gethostbyname(context.getTaskInfos()[0].address.rpartition(":")[0])
        tracker = RabitTracker(workers, host, sortby="task")
        tracker.start()
    told = context.allGather(json.dumps(tracker.worker_args()) if tracker else "")
    try:
        with xgboost.collective.CommunicatorContext(dmlc_task_id=f"{rank:06}", **json.loads(told[0])):
            result = task(rank)
        if tracker:
            tracker.wait_for()
        return [result]
    except xgboost.core.XGBoostError as error:
        if _LOST_PEER.search(str(error)):
            raise TransientError("XGBoost lost one of its workers; the same command trains again.") from None
        raise
    finally:
        if tracker:
            with suppress(Exception):  # after a failed fit it complains of the workers that it lost
                tracker.free()
