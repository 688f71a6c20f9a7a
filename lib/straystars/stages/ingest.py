"""`ingest`: any input as Parquet, partitioned by HEALPix, each star once and uncorrected.

The first pass writes each split as runs of rows in order of pixel. The second gathers each partition from the row
groups that overlap it. ESA's shards are already in that order, so for them no row crosses a shuffle.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from straystars.catalogue.files import find_files
from straystars.catalogue.formats.table_file import MEGABYTE
from straystars.catalogue.names import check_settings
from straystars.catalogue.partitions import PIXELS, Partition, finest_pixels, plan_partitions
from straystars.catalogue.read import read_split
from straystars.catalogue.releases import unknown_release_lines
from straystars.catalogue.splits import Split, check_mappings_used, plan_file
from straystars.catalogue.tables import common_schema, each_star_once, fitted, settled_schema
from straystars.config import Config
from straystars.engines.spark import spark_scope
from straystars.errors import InputError
from straystars.sources import source_hash
from straystars.storage import Location
from straystars.store.output import Draft, Output
from straystars.store.parts import Part, make_key

_PIXEL = "straystars pixel"
_BATCHES_PER_RUN = 8
_RUN_GROUP_ROWS = 16384
_PUBLIC_GROUP_ROWS = 131072


class _Gathering(NamedTuple):
    partition: Partition
    groups: dict[Location, list[int]]  # run: its row groups that overlap the partition


def run(output: Output, config: Config, inputs: list[str]) -> list[str]:
    check_settings(config)
    files = find_files(inputs, config.storage)
    splits: list[Split] = []
    faults: dict[str, str] = {}
    for file in files:
        try:
            splits += plan_file(file, config, needs=("ra", "dec"))
        except InputError as error:
            faults[str(file.location)] = str(error)
            _check_faults(faults, len(files), config)
    check_mappings_used(splits, config)
    depends_on = [source_hash(__name__), config.ingest, [split.settings_key for split in splits[:1]]]
    build = partial(_build, splits, faults, len(files), config)
    summary = output.step("ingest", depends_on, build, inputs=[file.fingerprint for file in files])
    lines = [
        f"Read {summary['input_rows']:,} rows and dropped {summary['repeats']:,} repeats.",
        *unknown_release_lines(summary["releases"].get("unknown", 0), config),
        f"{summary['rows']:,} stars are in {output.folder / 'catalogue'}, in {summary['partitions']:,} partitions.",
    ]
    if set_aside := list(summary["set_aside"].values()):
        lines.append(f"Set aside {len(set_aside):,} of {len(files):,} files, listed in manifest.json: {set_aside[0]}")
    return lines


def _check_faults(faults: dict[str, str], file_count: int, config: Config) -> None:
    if faults and (config.ingest.corrupt == "fail" or len(faults) == file_count):
        raise InputError(next(iter(faults.values())))


def _build(
    splits: list[Split], faults: dict[str, str], file_count: int, config: Config, draft: Draft
) -> dict[str, Any]:
    work = [(split, draft.part(source_hash(__name__), split.identity)) for split in splits]
    with spark_scope(config) as spark:
        receipts = spark.write_parts(partial(_write_runs, config), work, "reading", [s.size_bytes for s in splits])
        paths = [str(split.file.location) for split in splits]
        faults = faults | {path: done["fault"] for path, done in zip(paths, receipts, strict=True) if "fault" in done}
        _check_faults(faults, file_count, config)
        # A file is set aside whole, even if only one of its splits is damaged.
        good = [(part, done) for path, (_, part), done in zip(paths, work, receipts, strict=True) if path not in faults]
        schemas = {one["schema"]: part.folder / one["schema"] for part, done in good for one in done["runs"]}
        schema = common_schema(file.read_parquet().schema for file in schemas.values())
        gatherings = _plan_gatherings(good, config)
        folder = draft.folder / "catalogue"
        written = spark.map(partial(_write_partition, folder, schema), gatherings, "partitioning")
    if not gatherings:
        (folder / Partition(0, 0).file_name).write_parquet(schema.empty_table())
    releases: dict[str, int] = {}
    for release, count in (pair for counts in written for pair in counts.items()):
        releases[release] = releases.get(release, 0) + count
    input_rows, rows = sum(done["rows"] for _, done in good), sum(releases.values())
    return {
        "input_rows": input_rows,
        "repeats": input_rows - rows,
        "rows": rows,
        "releases": releases,
        "partitions": len(gatherings),
        "set_aside": faults,
    }


def _write_runs(config: Config, split: Split, part: Part) -> dict[str, Any]:
    runs, counts = [], np.zeros(PIXELS, np.int64)
    try:
        for number, table in enumerate(_runs(read_split(split, config), config)):
            pixels = finest_pixels(table)
            counts += np.bincount(pixels, minlength=PIXELS)
            schema = settled_schema(table)
            one = {"rows": f"rows-{number}.parquet", "schema": f"schema-{make_key(schema.serialize().hex().decode())}"}
            (part.folder / one["schema"]).write_parquet(schema.empty_table())
            order = np.argsort(pixels, kind="stable")
            (part.folder / one["rows"]).write_parquet(
                table.append_column(_PIXEL, pa.array(pixels)).take(order),
                row_group_size=_RUN_GROUP_ROWS,
                use_dictionary=False,
                write_statistics=False,
            )
            groups = np.split(pixels[order], range(_RUN_GROUP_ROWS, len(order), _RUN_GROUP_ROWS))
            runs.append({**one, "groups": [[int(group[0]), int(group[-1])] for group in groups if len(group)]})
    except InputError as error:
        if config.ingest.corrupt == "fail":
            raise
        return {"fault": str(error)}
    held = np.flatnonzero(counts)
    (part.folder / "counts.parquet").write_parquet(pa.table({"pixel": held, "rows": counts[held]}))
    return {"rows": int(counts.sum()), "runs": runs}


def _runs(batches: Iterable[pa.RecordBatch], config: Config) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    for batch in batches:
        is_full = sum(one.nbytes for one in held) > _BATCHES_PER_RUN * config.read.batch_mb * MEGABYTE
        if held and (is_full or batch.schema != held[0].schema):
            yield pa.Table.from_batches(held)
            held = []
        held.append(batch)
    yield pa.Table.from_batches(held)


def _plan_gatherings(parts: list[tuple[Part, dict[str, Any]]], config: Config) -> list[_Gathering]:
    counts = np.zeros(PIXELS, np.int64)
    for part, _ in parts:
        table = (part.folder / "counts.parquet").read_parquet()
        counts[table["pixel"].to_numpy()] += table["rows"].to_numpy()
    gatherings = [_Gathering(partition, {}) for partition in plan_partitions(counts, config.ingest.partition_rows)]
    starts = np.array([gathering.partition.finest_pixels.start for gathering in gatherings])
    for part, receipt in parts:
        for one in receipt["runs"]:
            for group, pixel_range in enumerate(one["groups"]):
                first, last = np.searchsorted(starts, pixel_range, side="right") - 1
                for gathering in gatherings[first : last + 1]:
                    gathering.groups.setdefault(part.folder / one["rows"], []).append(group)
    return gatherings


def _write_partition(folder: Location, schema: pa.Schema, gathering: _Gathering) -> dict[str, int]:
    """Write one partition in order of id, and return the count of each release."""
    wanted, pieces = gathering.partition.finest_pixels, []
    for file, groups in gathering.groups.items():
        with pq.ParquetFile(file.path, filesystem=file.filesystem) as opened:
            for group in groups:
                table = opened.read_row_group(group, use_threads=False)
                pixels = table[_PIXEL].to_numpy()
                pieces.append(fitted(table.filter((pixels >= wanted.start) & (pixels < wanted.stop)), schema))
    stars = each_star_once(pa.concat_tables(pieces)).sort_by([("source_id", "ascending"), ("release", "ascending")])
    (folder / gathering.partition.file_name).write_parquet(
        stars,
        row_group_size=_PUBLIC_GROUP_ROWS,
        use_dictionary=[field.name for field in schema if field.type == pa.string()],
        write_page_checksum=True,
    )
    return {count["values"]: count["counts"] for count in stars["release"].value_counts().to_pylist()}
