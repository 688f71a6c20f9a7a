"""Spark schedules; tasks read and write their own files with pyarrow."""

import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa
from tqdm import tqdm

from straystars.config import Config
from straystars.errors import InputError, TransientError
from straystars.store.parts import Part

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import DataFrame, SparkSession

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS")
_TASKS_PER_SLOT = 4
_LARGEST_TASK_BYTES = 512 << 20
_SMALLEST_TASK_BYTES = 32 << 20
_TASK_ERROR = re.compile(r"^\s*(?:straystars\.errors\.)?(InputError|TransientError|OSError): (.*)$", re.MULTILINE)

_scopes: list["Spark"] = []


class Spark:
    """A Spark session that starts when it is first needed, so a job with nothing to do never pays for it."""

    def __init__(self, config: Config, stack: ExitStack) -> None:
        self._settings = config.spark
        self._stack = stack

    @cached_property
    def context(self) -> "SparkContext":
        from pyspark import SparkConf, SparkContext

        from straystars.engines.jvm import own_jvm

        if SparkContext._active_spark_context is not None:  # the caller's, in a notebook
            return SparkContext._active_spark_context
        is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ or SparkContext._gateway is not None
        if is_submitted:
            SparkContext._ensure_initialized()
        conf = SparkConf()
        master = self._settings.master or conf.get("spark.master") or "local[*]"
        is_local = master.startswith("local")
        conf.setMaster(master)
        for key, value in _defaults(is_local).items():
            conf.setIfMissing(key, value)
        if is_local or not is_submitted:
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        if is_local:
            os.environ["PYSPARK_PYTHON"] = sys.executable
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        gateway = None
        if not is_submitted:
            conf.set("spark.driver.memory", self._settings.driver_memory)
            gateway = self._stack.enter_context(own_jvm(conf, is_local))
        with _keeping_interrupt_handler():
            context = SparkContext(conf=conf, gateway=gateway)
        self._stack.callback(context.stop)
        return context

    @cached_property
    def session(self) -> "SparkSession":
        from pyspark.sql import SparkSession

        return SparkSession(self.context)

    @property
    def is_local(self) -> bool:
        return self.context.master.startswith("local")

    @property
    def slots(self) -> int:
        """How many tasks run at once."""
        return self.context.defaultParallelism

    def map(
        self, task: Callable[[Item], Result], items: Sequence[Item], label: str, sizes_bytes: Sequence[int] = ()
    ) -> list[Result]:
        """`task(item)` for every item, in order. Results come to the driver, so keep them small."""
        if not items:
            return []
        groups = self._group(list(enumerate(items)), sizes_bytes)
        with self.progress(label):
            results = self.context.parallelize(groups, len(groups)).flatMap(partial(_run_group, task)).collect()
        return _in_order(results)

    def write_parts(
        self,
        task: Callable[[Item, Part], dict[str, Any]],
        work: Sequence[tuple[Item, Part]],
        label: str,
        sizes_bytes: Sequence[int] = (),
    ) -> list[dict[str, Any]]:
        """Every part's receipt. `task(item, part)` fills a part that has none, and returns its counts."""
        receipts = {index: receipt for index, (_, part) in enumerate(work) if (receipt := part.receipt()) is not None}
        missing = [index for index in range(len(work)) if index not in receipts]
        sizes = [sizes_bytes[index] for index in missing] if sizes_bytes else ()
        made = self.map(partial(_write_part, task), [work[index] for index in missing], label, sizes)
        receipts.update(zip(missing, made, strict=True))
        return [receipts[index] for index in range(len(work))]

    def shuffle(
        self,
        emit: Callable[[Item], Iterable[tuple[int, pa.Table]]],
        items: Sequence[Item],
        gather: Callable[[int, list[pa.Table]], Result],
        buckets: int,
        label: str,
        sizes_bytes: Sequence[int] = (),
    ) -> list[Result]:
        """Regroup rows: `emit(item)` yields (bucket, rows), and `gather(bucket, all its rows)` runs once a bucket.

        Spark moves whole Arrow tables, which is far cheaper than turning them into the rows of a DataFrame.
        """
        if not items:
            return []
        groups = self._group(list(enumerate(items)), sizes_bytes)
        emitted = self.context.parallelize(groups, len(groups)).flatMap(partial(_emit_group, emit))
        gathered = emitted.groupByKey(buckets, int).map(lambda pair: (pair[0], gather(pair[0], _in_order(pair[1]))))
        with self.progress(label):
            return _in_order(gathered.collect())

    def frame(
        self,
        read: Callable[[Item], Iterable[pa.RecordBatch]],
        items: Sequence[Item],
        schema: pa.Schema,
        sizes_bytes: Sequence[int] = (),
    ) -> "DataFrame":
        """A lazy DataFrame of the batches that `read(item)` yields in the tasks."""
        from pyspark.sql.pandas.types import from_arrow_schema

        groups = self.context.broadcast(self._group(list(items), sizes_bytes))

        def read_groups(indices: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in indices:
                for index in batch["id"].to_pylist():
                    for item in groups.value[index]:
                        yield from read(item)

        count = len(groups.value)
        indices = self.session.range(count, numPartitions=max(count, 1))
        return indices.mapInArrow(read_groups, from_arrow_schema(schema))

    @contextmanager
    def progress(self, label: str) -> Iterator[None]:
        """On a terminal, show the tasks of the Spark jobs in the block. Raise a task's error as its own sentence."""
        tracker, done = self.context.statusTracker(), threading.Event()

        def watch() -> None:
            with tqdm(desc=label, unit="task", leave=False) as bar:
                while not done.wait(0.3):
                    stages = [stage for stage in map(tracker.getStageInfo, tracker.getActiveStageIds()) if stage]
                    bar.total = sum(stage.numTasks for stage in stages)
                    bar.n = sum(stage.numCompletedTasks for stage in stages)
                    bar.refresh()

        watcher = threading.Thread(target=watch, daemon=True)
        if sys.stderr.isatty():
            watcher.start()
        try:
            yield
        except Exception as error:
            if found := _TASK_ERROR.findall(str(error)):
                kind, message = found[-1]
                raise (InputError if kind == "InputError" else TransientError)(message) from error
            raise
        finally:
            done.set()
            if watcher.is_alive():
                watcher.join()

    def _group(self, items: list[Item], sizes_bytes: Sequence[int]) -> list[list[Item]]:
        """Items in groups of like size, one group a task, since a Python task costs a tenth of a second."""
        sizes = list(sizes_bytes) or [_LARGEST_TASK_BYTES] * len(items)
        total, slots = sum(sizes), self.slots
        rounds = max(min(total // (slots * _SMALLEST_TASK_BYTES), _TASKS_PER_SLOT), 1)
        count = min(max(rounds * slots, total // _LARGEST_TASK_BYTES), len(items))
        largest_first = sorted(range(len(items)), key=lambda index: -sizes[index])
        groups: list[list[Item]] = [[] for _ in range(count)]
        for rank, index in enumerate(largest_first):
            lap, place = divmod(rank, count)
            groups[count - 1 - place if lap % 2 else place].append(items[index])
        return groups


@contextmanager
def spark_scope(config: Config) -> Iterator[Spark]:
    """Spark for the length of the block. Nested blocks share the outermost one's session."""
    if _scopes:
        yield _scopes[0]
        return
    with ExitStack() as stack:
        _scopes.append(Spark(config, stack))
        stack.callback(_scopes.clear)
        yield _scopes[0]


def _defaults(is_local: bool) -> dict[str, str]:
    defaults = {
        "spark.app.name": "straystars",
        "spark.log.level": "OFF",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.caseSensitive": "true",
        **{f"spark.executorEnv.{pool}": "1" for pool in _THREAD_POOLS},
    }
    if is_local:
        defaults |= {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
        }
    return defaults


@contextmanager
def _keeping_interrupt_handler() -> Iterator[None]:
    """PySpark's own Ctrl-C handler calls into the JVM from the middle of another call, and outlives the session."""
    handler = signal.getsignal(signal.SIGINT)
    yield
    if threading.current_thread() is threading.main_thread() and handler is not None:
        signal.signal(signal.SIGINT, handler)


def _run_group(task: Callable[[Item], Result], group: list[tuple[int, Item]]) -> list[tuple[int, Result]]:
    return [(index, task(item)) for index, item in group]


def _emit_group(
    emit: Callable[[Item], Iterable[tuple[int, pa.Table]]], group: list[tuple[int, Item]]
) -> Iterator[tuple[int, tuple[int, pa.Table]]]:
    return ((bucket, (index, rows)) for index, item in group for bucket, rows in emit(item))


def _in_order(numbered: Iterable[tuple[int, Result]]) -> list[Result]:
    return [result for _, result in sorted(numbered, key=lambda pair: pair[0])]


def _write_part(task: Callable[[Item, Part], dict[str, Any]], work: tuple[Item, Part]) -> dict[str, Any]:
    item, part = work
    receipt = task(item, part)
    part.finish(receipt)
    return receipt
