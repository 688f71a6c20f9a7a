"""VOTables. astropy reads one whole, so their size is limited; the header alone is read without it."""

import io
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import BinaryIO
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from straystars.catalogue.formats.table_file import MEGABYTE, Header, Span, is_compressed, numbered_names, open_bytes
from straystars.catalogue.values import from_numpy
from straystars.config.catalogue import Read
from straystars.errors import InputError
from straystars.storage import Location

_DATA = re.compile(rb"<(?:\w+:)?DATA\b")
_BATCH_ROWS = 1 << 16


class VoTableFile:
    def __init__(self, file: Location, settings: Read) -> None:
        self._file, self._settings = file, settings
        with open_bytes(file) as stream:
            self._fields, notes, self._encoding = _first_table(stream)
            self._is_gzip = is_compressed(stream)
        names, repeated = numbered_names([field.get("name") or field.get("ID", "") for field in self._fields])
        by_name = dict(zip(names, self._fields, strict=True))
        units = {name: field.attrib["unit"] for name, field in by_name.items() if "unit" in field.attrib}
        descriptions = {name: field.findtext("{*}DESCRIPTION", "").strip() for name, field in by_name.items()}
        self.header = Header(names, units, descriptions, "\n".join([notes, *descriptions.values()]), repeated)

    def spans(self, size_bytes: int) -> list[tuple[Span, int]]:
        inflated_bytes = size_bytes
        if self._is_gzip:
            with self._file.filesystem.open_input_file(self._file.path) as raw:
                stated_bytes = int.from_bytes(raw.read_at(4, size_bytes - 4), "little")
            # In a file that is cut short those four bytes are noise, and no table deflates fifty-fold.
            inflated_bytes = max(size_bytes, stated_bytes if stated_bytes < 50 * size_bytes else 0)
        self._check_size(inflated_bytes)
        return [(Span(), 20 * inflated_bytes)]  # as work, a byte of VOTable weighs about twenty of Parquet

    def batches(self, names: Sequence[str], span: Span, as_floats: Collection[str] = ()) -> Iterator[pa.RecordBatch]:
        from astropy.io.votable import parse_single_table

        content = io.BytesIO()
        with open_bytes(self._file) as stream:
            while chunk := stream.read(1 << 24):
                self._check_size(content.tell() + content.write(chunk))
        indices = sorted(self.header.names.index(name) for name in names)
        document = self._plain_document(content.getvalue(), indices)
        del content
        with warnings.catch_warnings(action="ignore"):
            rows = parse_single_table(io.BytesIO(document), verify="ignore", columns=indices).array
        columns = {name: rows[f"c{self.header.names.index(name)}"] for name in names}
        for first in range(0, max(len(rows), 1), _BATCH_ROWS):
            batch = {name: values[first : first + _BATCH_ROWS] for name, values in columns.items()}
            yield pa.record_batch(
                {name: from_numpy(part.data, np.ma.getmaskarray(part)) for name, part in batch.items()}
            )

    def _plain_document(self, content: bytes, indices: list[int]) -> bytes:
        """The first table alone, with no more said of each field than decoding needs.

        astropy refuses a whole file for one attribute that it cannot parse, and it would fetch a STREAM's address.
        """
        end = re.search(rb"</(?:\w+:)?DATA>", content)
        start = _DATA.search(content)
        if not re.search(rb"</(?:\w+:)?VOTABLE>", content[-1000:]):
            raise EOFError("it has no closing tag")
        data = content[start.start() : end.end()] if start and end and self._encoding else b""
        if re.search(rb"<(?:\w+:)?STREAM[^>]*\bhref\b", data):
            raise InputError("its rows are kept in another file; give that file.")
        is_text = self._encoding == "TABLEDATA"
        fields = [_plain_field(index, field, is_text, index in indices) for index, field in enumerate(self._fields)]
        opening = f'<VOTABLE version="1.4"><RESOURCE><TABLE>{"".join(fields)}'
        return b"".join([opening.encode(), data, b"</TABLE></RESOURCE></VOTABLE>"])

    def _check_size(self, size_bytes: int) -> None:
        if size_bytes > self._settings.largest_votable_mb * MEGABYTE:
            raise InputError(
                f"a VOTable is read whole, and this one is over read.largest_votable_mb = "
                f"{self._settings.largest_votable_mb:g}; fetch it as FITS, ECSV or CSV, or raise the limit."
            )


def _plain_field(index: int, field: ElementTree.Element, is_text: bool, is_wanted: bool) -> str:
    datatype, size = field.get("datatype", "char"), field.get("arraysize", "")
    is_string = datatype.lower() in ("char", "unicodechar", "string", "unicodestring")
    if is_text and (is_string or size not in ("", "1") or not is_wanted):
        datatype, size = "unicodeChar", "*"
    elif "x" in size:  # an array of several dimensions is stored as one of a single dimension
        size = "*" if size.endswith("*") else str(np.prod([int(length) for length in size.split("x")]))
    plain = ElementTree.Element("FIELD", name=f"c{index}", datatype=datatype)
    if size not in ("", "1"):
        plain.set("arraysize", size)
    if is_wanted and (values := field.find("{*}VALUES[@null]")) is not None and datatype != "unicodeChar":
        ElementTree.SubElement(plain, "VALUES", null=values.attrib["null"])
    return ElementTree.tostring(plain, "unicode")


def _first_table(stream: BinaryIO) -> tuple[list[ElementTree.Element], str, str]:
    """The first table's fields, the metadata before its rows, and how those are encoded ("" if there are none)."""
    fields, notes, encoding = [], [], ""
    for index, (event, element) in enumerate(ElementTree.iterparse(stream, ("start", "end"))):
        tag = element.tag.rpartition("}")[2]
        if index == 0 and tag != "VOTABLE":
            raise InputError(f"it is an <{tag}> document, not a table; perhaps a download failed.")
        if tag in ("TABLEDATA", "BINARY", "BINARY2", "FITS"):
            encoding = tag
            break
        if event == "end" and tag == "TABLE":
            break
        if event == "end" and tag == "FIELD":
            fields.append(element)
        elif event == "start" and tag in ("TABLE", "RESOURCE"):
            notes.append(element.get("name", ""))
        elif event == "end" and tag in ("INFO", "COOSYS", "PARAM"):
            notes.append(" ".join([*(f'{key}="{value}"' for key, value in element.items()), element.text or ""]))
    if not fields:
        raise InputError("this VOTable holds no table; perhaps its query failed.")
    return fields, "\n".join(notes), encoding
