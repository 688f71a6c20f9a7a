"""CSV, ECSV, VizieR's exports and typed lists, read a block of whole lines at a time."""

import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv as pacsv

from straystars.catalogue.formats.table_file import MEGABYTE, Span, is_compressed, open_bytes
from straystars.catalogue.formats.text_layout import ALIGNED, NOT_UTF8, find_layout
from straystars.catalogue.values import UNTYPED, as_declared, with_decimal_points
from straystars.config.catalogue import Read
from straystars.errors import InputError
from straystars.storage import Location

_NEXT_VIZIER_TABLE = re.compile(rb"^#(?:Table|RESOURCE)", re.MULTILINE)
_BLANK_ROW = re.compile(rb'(?:^|(?<=\r))(?:[ \t,;|]|"")+(?:\r\n?|\n|\Z)', re.MULTILINE)
_TOTAL_ROW = re.compile(rb'\n"?(Total|Sum|Mean|Average)"?[,;\t].*\s*\Z', re.IGNORECASE)
_ALIGNED_CELL = re.compile(rb'"[^"]*"|\S+')
_BLOCK_BYTES = 1 << 20  # so that a block is still in the cache when it is parsed
_SMALL_BYTES = 1 << 17
_MOST_LINES_IN_A_CELL = 1000


class TextFile:
    def __init__(self, file: Location, settings: Read) -> None:
        self._file, self._settings = file, settings
        with open_bytes(file) as stream:
            self._layout = find_layout(stream)
            self._is_gzip = is_compressed(stream)
        self.header = self._layout.header
        self._places = {name: place for place, name in enumerate(self.header.names)}
        self._is_vizier = "\n#Table" in self.header.notes

    def spans(self, size_bytes: int) -> list[tuple[Span, int]]:
        """Ranges of bytes. A line belongs to the range in which it begins."""
        if self._is_gzip or self._is_vizier:
            return [(Span(), size_bytes)]
        step = max(int(self._settings.split_mb * MEGABYTE), 1)
        return [(Span(start, start + step), min(step, size_bytes - start)) for start in range(0, size_bytes, step)]

    def batches(self, names: Sequence[str], span: Span) -> Iterator[pa.RecordBatch]:
        held = [pa.table({name: pa.array([], pa.string()) for name in names})]
        held_bytes = 0
        with open_bytes(self._file) as stream:
            for block in self._blocks(stream, span):
                if held_bytes >= self._settings.batch_mb * MEGABYTE:
                    yield self._typed(pa.concat_tables(held))
                    held, held_bytes = [], 0
                held.append(self._cut(block, names) or self._parse(block + _rest_of_cell(stream, block), names))
                held_bytes += 2 * len(block) * len(names) // len(self.header.names)  # as text, and then as numbers
        yield self._typed(pa.concat_tables(held))

    def _blocks(self, stream: BinaryIO, span: Span) -> Iterator[bytes]:
        if span.start > self._layout.data_start:
            stream.seek(span.start - 1)
            stream.readline()
        else:
            stream.seek(self._layout.data_start)
        block_bytes = min(max(int(self._settings.batch_mb * MEGABYTE), 1), _BLOCK_BYTES)
        while (left := block_bytes if span.stop is None else span.stop - stream.tell()) > 0:
            if not (block := stream.read(min(left, block_bytes))):
                return
            if not block.endswith(b"\n"):
                block += stream.readline()
            if self._is_vizier and (next_table := _NEXT_VIZIER_TABLE.search(block)):
                yield block[: next_table.start()]
                return
            yield block

    def _cut(self, block: bytes, names: Sequence[str]) -> pa.Table | None:
        """The quick way through a few columns of a large, regular block."""
        width = len(self.header.names)
        if len(block) < _SMALL_BYTES or 2 * len(names) > width or self._layout.delimiter == ALIGNED:
            return None
        from straystars.catalogue.formats.wide_text import cut_columns

        columns = cut_columns(block, self._layout.delimiter, width, [self._places[name] for name in names])
        could_hold_blank_rows = columns is None or all(column.null_count for column in columns)
        return None if could_hold_blank_rows else pa.table(columns, list(names))

    def _parse(self, block: bytes, names: Sequence[str]) -> pa.Table:
        if self._layout.delimiter == ALIGNED:
            block = b"\n".join(b" ".join(_ALIGNED_CELL.findall(line)) for line in block.splitlines())
        if total := _TOTAL_ROW.search(block[-_SMALL_BYTES:]):
            raise InputError(f"its last row, '{total[1].decode()}', is no star; remove it.")
        table = self._parse_cells(block, names)
        could_hold_blank_rows = len(block) < _SMALL_BYTES or all(column.null_count for column in table.columns)
        if could_hold_blank_rows and _BLANK_ROW.search(block):
            return self._parse_cells(_BLANK_ROW.sub(b"", block), names)
        return table

    def _parse_cells(self, block: bytes, names: Sequence[str]) -> pa.Table:
        """Cells as text. Numbers are made from them later, where a fault can be put to its column."""
        faults: list[pacsv.InvalidRow] = []

        def judge(row: pacsv.InvalidRow) -> str:
            if row.text.lstrip().startswith("#") or not row.text.strip(' \t,;|"\x1a'):
                return "skip"
            faults.append(row)
            return "error"

        try:
            return pacsv.read_csv(
                pa.py_buffer(block or b"\n"),
                pacsv.ReadOptions(use_threads=False, block_size=len(block) + 2, column_names=list(self.header.names)),
                pacsv.ParseOptions(
                    delimiter=self._layout.delimiter or " ", newlines_in_values=True, invalid_row_handler=judge
                ),
                pacsv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=list(names),
                    null_values=["", "null"],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid as error:
            if "UTF8" in str(error):
                raise InputError(NOT_UTF8) from None
            if not faults:
                raise
            row = faults[0]
            cause = "it is cut short" if row.actual_columns < row.expected_columns else "a cell needs quotes"
            raise InputError(
                f"the row that begins '{row.text[:40]}' has {row.actual_columns} cells under {row.expected_columns} "
                f"column names; perhaps {cause}."
            ) from None

    def _typed(self, table: pa.Table) -> pa.RecordBatch:
        names = table.schema.names
        if types := self._layout.types:
            return pa.record_batch({name: as_declared(table[name], types[name]).combine_chunks() for name in names})
        columns = {name: table[name].combine_chunks() for name in names}
        if self._layout.has_decimal_commas:
            columns = {name: with_decimal_points(cells, name) for name, cells in columns.items()}
        return pa.record_batch(columns, pa.schema([pa.field(name, pa.string(), metadata=UNTYPED) for name in columns]))


def _rest_of_cell(stream: BinaryIO, block: bytes) -> bytes:
    """The further lines that it takes to close a quoted cell, if the block ends inside one."""
    lines: list[bytes] = []
    quotes = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord('"')))
    while quotes % 2 and len(lines) < _MOST_LINES_IN_A_CELL and (line := stream.readline()):
        lines.append(line)
        quotes += line.count(b'"')
    return b"".join(lines)
