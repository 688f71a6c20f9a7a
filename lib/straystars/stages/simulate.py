"""`simulate`: a labelled mock catalogue, written block by block in Spark tasks."""

from collections import Counter
from functools import partial
from typing import Any

import pyarrow as pa

from straystars.config import Config
from straystars.engines.spark import spark_scope
from straystars.mocks.blocks import block_count, mock_block
from straystars.sources import source_hash
from straystars.storage import Location
from straystars.store.output import Draft, Output

CATALOGUE = "catalogue"

_BLOCK_BYTES = 64 << 20  # tells the scheduler to give each task several blocks


def run(output: Output, config: Config, inputs: list[str]) -> list[str]:
    def build(draft: Draft) -> dict[str, Any]:
        blocks = range(block_count(config.simulate))
        with spark_scope(config) as spark:
            task = partial(write_block, config, draft.folder / CATALOGUE)
            counts = spark.map(task, blocks, "simulate", [_BLOCK_BYTES] * len(blocks))
        populations = sum(map(Counter, counts), Counter())
        return {"rows": populations.total(), "populations": dict(populations.most_common())}

    summary = output.step("simulate", (source_hash(__name__), config.seed, config.simulate, config.sun), build)
    mix = ", ".join(f"{rows:,} {population}" for population, rows in summary["populations"].items())
    return [f"Made {summary['rows']:,} rows: {mix}.", f"Catalogue: {output.folder / CATALOGUE}"]


def write_block(config: Config, folder: Location, index: int) -> dict[str, int]:
    return _write(mock_block(config, index), folder / f"part-{index:06d}.parquet")


def _write(table: pa.Table, file: Location) -> dict[str, int]:
    """Write rows and count their populations. Noise does not compress, so no time is spent trying."""
    file.write_parquet(table, compression="none", use_dictionary=["release", "population"], write_statistics=False)
    return {entry["values"]: entry["counts"] for entry in table["population"].value_counts().to_pylist()}
