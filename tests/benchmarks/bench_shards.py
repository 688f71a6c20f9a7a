"""`scan` on gzipped 152-column shards beside Spark's own CSV reader, and how its time and memory grow with the rows.

The shards stand in for ESA's: real DR3 rows, repeated under new ids, in ESA's layout and of about its size. The peer
is given the schema, parses only the columns that `scan` reads, and neither corrects, scores nor writes anything.
Both sides are warm, and have two shards a core.

    python -m tests.benchmarks.bench_shards [ROWS_PER_SHARD]
"""

import multiprocessing
import os
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from isal import igzip

from straystars.catalogue.read import read_table
from straystars.catalogue.splits import plan_splits
from straystars.catalogue.tables import concatenate
from straystars.classify.models import read_models
from straystars.config import Config
from straystars.engines.spark import spark_scope
from straystars.stages import scan
from straystars.stages.scan_split import scan_split, scanned_columns
from straystars.storage import locate
from straystars.store.output import open_output
from straystars.store.parts import Part
from tests.benchmarks.peers import print_ratio, seconds
from tests.benchmarks.stock_spark import in_stock_spark
from tests.catalogue.samples import shard_header, shard_lines
from tests.conftest import REAL_DATA

SHARDS_PER_CORE = 2


def real_rows():
    """3,390 rows of gaia_source: a random thousand from the whole sky, and an uncut cone."""
    sky = read_table(REAL_DATA / "gaia/all_sky/gdr3_sm.fits", Config())
    cone = read_table(REAL_DATA / "gaia/dr3_cone", Config())
    cone = cone.rename_columns([name.lower() for name in cone.schema.names]).select(sky.schema.names)
    return concatenate([sky, cone])


def write_shards(folder, table, count, rows):
    folder.mkdir()
    # The first three cells are solution_id, designation and source_id.
    tails = [line.split(b",", 3)[3] for line in shard_lines(table)]
    tails = [tails[index] for index in np.random.default_rng(0).permutation(len(tails))]
    for shard in range(count):
        with igzip.open(folder / f"GaiaSource_{shard:06d}.csv.gz", "wb", compresslevel=2) as stream:
            stream.write(shard_header(table))
            for first in range(0, rows, len(tails)):
                ids = (2**61 + 128 * np.arange(first, min(first + len(tails), rows)) + (shard << 40)).tolist()
                lines = (
                    b'1636148068921376768,"Gaia DR3 %d",%d,%s\n' % (i, i, t) for i, t in zip(ids, tails, strict=False)
                )
                stream.write(b"".join(lines))


def ours(shards):
    with tempfile.TemporaryDirectory() as output, open_output(output, "scan", Config()) as opened:
        scan.run([str(shards)], None, opened, Config())


def stock_seconds(session, small, large, schema, columns):
    from pyspark.sql.pandas.types import from_arrow_schema

    def read(shards):
        stars = session.read.csv(str(shards), from_arrow_schema(schema), header=True, comment="#", nullValue="null")
        stars.select(*columns).write.format("noop").mode("overwrite").save()

    seconds(lambda: read(small), 2)
    return seconds(lambda: read(large))


def peak_megabytes(shards, times):
    """Scan one shard so many times, as a task scans its shards, and return this process's peak memory."""
    split = plan_splits([shards], Config())[0]
    for _ in range(times):
        with tempfile.TemporaryDirectory() as part:
            scan_split(read_models(None, Config()), Config(), split, Part(locate(part, Config().storage)))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main(rows=500_000):
    # Started first, since a child's peak memory begins at its parent's size.
    tasks = [ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for _ in range(3)]
    for started in [worker.submit(os.getpid) for worker in tasks]:
        started.result()
    table = real_rows()
    columns = [name for name in scanned_columns(read_models(None, Config()).load()) if name in table.schema.names]
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch) / "small", Path(scratch) / "large"
        with spark_scope(Config()) as spark:
            slots = spark.slots
            write_shards(small, table, SHARDS_PER_CORE * slots, rows // 10)
            write_shards(large, table, SHARDS_PER_CORE * slots, rows)
            ours(small)
            small_seconds, large_seconds = seconds(lambda: ours(small)), seconds(lambda: ours(large))
        their_seconds = in_stock_spark(stock_seconds, small, large, table.schema, columns)
        loads = zip(tasks, [(small, 1), (small, 10), (large, 1)], strict=True)
        one, ten, larger = (peak.result() for peak in [task.submit(peak_megabytes, *load) for task, load in loads])
    work, total = f"`scan`, gzipped 152-column shards, {slots} cores", rows * SHARDS_PER_CORE * slots
    print_ratio(work, "rows/s", total / large_seconds, "Spark's CSV reader", total / their_seconds)
    print(
        f"Ten times the rows takes {large_seconds / small_seconds:.1f} times as long ({small_seconds:.2f} s, "
        f"{large_seconds:.2f} s). A task's peak memory is {one:.0f} MB for one small shard, {ten:.0f} MB for ten, "
        f"and {larger:.0f} MB for one of ten times the size."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
