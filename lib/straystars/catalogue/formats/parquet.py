"""Parquet, which splits at its row groups."""

import json
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from straystars.catalogue.formats.ecsv import parse_yaml
from straystars.catalogue.formats.table_file import MEGABYTE, Header, Span
from straystars.config.catalogue import Read
from straystars.storage import TABLE_FORMAT_KEY, TABLE_FORMAT_VERSION, Location
from straystars.store.manifest import check_format_version

_ASTROPY_KEY = b"table_meta_yaml"
_BYTES_PER_VALUE = 5  # half of Gaia's columns are single precision


class ParquetFile:
    def __init__(self, file: Location, settings: Read) -> None:
        self._file, self._settings = file, settings
        with pq.ParquetFile(file.path, filesystem=file.filesystem) as opened:
            self._metadata, self._schema = opened.metadata, opened.schema_arrow
        check_format_version("it", int((self._metadata.metadata or {}).get(TABLE_FORMAT_KEY, 0)), TABLE_FORMAT_VERSION)
        self.header = header_of_schema(self._schema)

    def spans(self, size_bytes: int) -> list[tuple[Span, int]]:
        groups, rows = self._metadata.num_row_groups, self._metadata.num_rows
        if size_bytes <= self._settings.split_mb * MEGABYTE or not rows:
            return [(Span(), size_bytes)]
        spans, start, held = [], 0, 0
        for group in range(groups):
            held += size_bytes * self._metadata.row_group(group).num_rows // rows
            if held >= self._settings.split_mb * MEGABYTE or group == groups - 1:
                spans.append((Span(start, group + 1), held))
                start, held = group + 1, 0
        return spans

    def batches(self, names: Sequence[str], span: Span) -> Iterator[pa.RecordBatch]:
        if not self._metadata.num_rows:
            yield pa.RecordBatch.from_pylist([], pa.schema([self._schema.field(name) for name in names]))
            return
        batch_rows = max(int(self._settings.batch_mb * MEGABYTE / (_BYTES_PER_VALUE * max(len(names), 20))), 1)
        groups = range(self._metadata.num_row_groups)[span.start : span.stop]
        with pq.ParquetFile(
            self._file.path,
            filesystem=self._file.filesystem,
            metadata=self._metadata,
            buffer_size=1 << 20,
            pre_buffer=False,
            page_checksum_verification=True,
        ) as opened:
            yield from opened.iter_batches(batch_rows, groups, list(names), use_threads=False)


def header_of_schema(schema: pa.Schema) -> Header:
    """Units and descriptions as this package, Spark or astropy stores them."""
    stated = {field.name: _stated_by(field.metadata) for field in schema if field.metadata}
    notes = (schema.metadata or {}).get(_ASTROPY_KEY, b"").decode()
    if notes:
        stated |= {column["name"]: column for column in parse_yaml(notes)["datatype"]}
    units, descriptions = (
        {name: entries[key] for name, entries in stated.items() if entries.get(key)} for key in ("unit", "description")
    )
    repeated = frozenset(name for name in schema.names if schema.get_field_index(name) < 0)
    return Header(tuple(name for name in schema.names if name not in repeated), units, descriptions, notes, repeated)


def _stated_by(metadata: dict[bytes, bytes]) -> dict[str, str]:
    of_spark = json.loads(metadata.get(b"SPARK::metadata::json", b"{}"))
    return of_spark | {key.decode(): metadata[key].decode() for key in (b"unit", b"description") if key in metadata}
