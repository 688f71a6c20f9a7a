"""FITS tables. astropy decodes one run of rows at a time, so gzip and S3 stream too."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from math import prod
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from straystars.catalogue.formats.table_file import MEGABYTE, Header, Span, is_compressed, numbered_names, open_bytes
from straystars.catalogue.values import as_declared, from_numpy
from straystars.config.catalogue import Read
from straystars.errors import InputError
from straystars.storage import Location

_BLOCK_BYTES = 2880


class FitsFile:
    def __init__(self, file: Location, settings: Read) -> None:
        self._file, self._settings = file, settings
        with open_bytes(file) as stream, warnings.catch_warnings(action="ignore"):
            cards = self._cards = _first_table(stream)
            self._data_start, self._is_gzip = stream.tell(), is_compressed(stream)
        self._row_bytes, self._rows = max(cards["NAXIS1"], 1), cards["NAXIS2"]
        numbers = range(1, cards["TFIELDS"] + 1)
        names, repeated = numbered_names([str(cards.get(f"TTYPE{number}", "")).strip() for number in numbers])
        # Arrays of varying length live in a heap behind the table, which is not read.
        self._numbers = {
            name: number
            for name, number in zip(names, numbers, strict=True)
            if not str(cards[f"TFORM{number}"]).lstrip("01").startswith(("P", "Q"))
        }
        units, descriptions = (
            {name: str(text) for name, number in self._numbers.items() if (text := cards.get(f"{key}{number}"))}
            for key in ("TUNIT", "TCOMM")
        )
        notes = "\n".join(f"{key} {value}" for key, value in cards.items())
        self.header = Header(tuple(self._numbers), units, descriptions, notes, repeated)

    def spans(self, size_bytes: int) -> list[tuple[Span, int]]:
        if self._is_gzip or not self._rows:
            return [(Span(), size_bytes)]
        if size_bytes < self._data_start + self._rows * self._row_bytes:
            raise EOFError(f"it ends before the last of its {self._rows:,} rows")
        step = max(int(self._settings.split_mb * MEGABYTE / self._row_bytes), 1)
        starts = range(0, self._rows, step)
        return [(Span(start, start + step), min(step, self._rows - start) * self._row_bytes) for start in starts]

    def batches(self, names: Sequence[str], span: Span, as_floats: Collection[str] = ()) -> Iterator[pa.RecordBatch]:
        rows = range(self._rows)[span.start : span.stop]
        step = max(int(self._settings.batch_mb * MEGABYTE / self._row_bytes), 1)
        with open_bytes(self._file) as stream:
            stream.seek(self._data_start + rows.start * self._row_bytes)
            for first in range(0, max(len(rows), 1), step):
                count = min(step, len(rows) - first)
                content = stream.read(count * self._row_bytes)
                if len(content) < count * self._row_bytes:
                    raise EOFError(f"it ends before the last of its {self._rows:,} rows")
                yield self._decode(content, count, names)
            while self._is_gzip and stream.read(1 << 20):  # gzip's checksum comes last
                pass

    def _decode(self, content: bytes, count: int, names: Sequence[str]) -> pa.RecordBatch:
        from astropy.io import fits

        cards = self._cards.copy()
        cards.update(NAXIS2=count, PCOUNT=0)
        for number in range(1, cards["TFIELDS"] + 1):
            cards[f"TTYPE{number}"] = f"c{number}"  # astropy confuses names that differ only by case
        is_binary = cards["XTENSION"] == "BINTABLE"
        columns = {}
        with warnings.catch_warnings(action="ignore"):
            whole = cards.tostring().encode() + content + bytes(-len(content) % _BLOCK_BYTES)
            data = (fits.BinTableHDU if is_binary else fits.TableHDU).fromstring(whole, uint=True).data
            for name in names:
                number = self._numbers[name]
                stored = np.asarray(data)[f"c{number}"]
                if cards[f"TFORM{number}"].strip("0123456789 ") == "A" or not is_binary:
                    columns[name] = self._of_text(stored, number, is_binary)
                    continue
                values = np.asarray(data[f"c{number}"])
                null = 0 if cards[f"TFORM{number}"].endswith("L") else cards.get(f"TNULL{number}")
                columns[name] = from_numpy(values, None if null is None else stored == null)
        return pa.record_batch(columns)

    def _of_text(self, stored: np.ndarray, number: int, is_binary: bool) -> pa.Array:
        """Text, or a number of an ASCII table: astropy would give 0 for a blank one."""
        cells = np.strings.strip(stored)
        null = str(self._cards.get(f"TNULL{number}", "")).strip().encode()
        text = from_numpy(cells, cells == null)
        form = self._cards[f"TFORM{number}"][0]
        return text if is_binary or form == "A" else as_declared(text, pa.int64() if form == "I" else pa.float64())


def _first_table(stream: BinaryIO) -> Any:
    """The header of the first table extension, with the stream left at its data."""
    from astropy.io import fits

    while stream.peek(1):  # type: ignore[attr-defined]
        cards = fits.Header.fromstring(_header_bytes(stream))
        if cards.get("XTENSION") in ("BINTABLE", "TABLE"):
            return cards
        axes = [cards[f"NAXIS{axis + 1}"] for axis in range(cards.get("NAXIS", 0))]
        size = abs(cards["BITPIX"]) // 8 * (prod(axes) + cards.get("PCOUNT", 0)) if axes else 0
        stream.seek(stream.tell() + size + -size % _BLOCK_BYTES)
    raise InputError("this FITS file holds no table.")


def _header_bytes(stream: BinaryIO) -> bytes:
    blocks = []
    while len(block := stream.read(_BLOCK_BYTES)) == _BLOCK_BYTES:
        blocks.append(block)
        if any(block.startswith(b"END     ", card) for card in range(0, _BLOCK_BYTES, 80)):
            return b"".join(blocks)
    raise EOFError("it ends inside a header")
