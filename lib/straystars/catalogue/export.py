"""Copies of a table as CSV, ECSV, FITS and VOTable, with exact ids."""

import io
import warnings
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pacsv

from straystars.catalogue.columns import with_columns
from straystars.catalogue.releases import RELEASE_TITLES
from straystars.catalogue.schema import DESIGNATION, KNOWN_COLUMNS
from straystars.catalogue.values import FORMULA_START, plain
from straystars.config import Config
from straystars.storage import Location


def write_exports(table: pa.Table, folder: Location, stem: str, config: Config) -> list[str]:
    """Write `stem.csv` and the others of `export.formats`, and return their names."""
    names = [f"{stem}.{extension}" for extension in config.export.formats]
    for name, extension in zip(names, config.export.formats, strict=True):
        (folder / name).write_bytes(
            to_csv(_with_designations(table)) if extension == "csv" else _through_astropy(table, extension)
        )
    return names


def _with_designations(table: pa.Table) -> pa.Table:
    """A spreadsheet rounds a 19-digit number, but keeps 'Gaia DR3 5932173855446728064'."""
    if not {"source_id", "release"} <= set(table.schema.names):
        return table
    given = table["designation"].to_pylist() if "designation" in table.schema.names else [None] * len(table)
    names = [
        name or (None if release == "mock" or source_id < 0 else f"{RELEASE_TITLES.get(release, 'Gaia')} {source_id}")
        for name, release, source_id in zip(
            given, table["release"].to_pylist(), table["source_id"].to_pylist(), strict=True
        )
    ]
    return with_columns(table, [DESIGNATION], {DESIGNATION.name: names})


def to_csv(table: pa.Table) -> bytes:
    """CSV in which text that a spreadsheet would run as a formula has an apostrophe before it."""
    columns = [_scalars(column) for column in table.columns]
    columns = [_inert(column) if column.type == pa.string() else column for column in columns]
    stream = pa.BufferOutputStream()
    pacsv.write_csv(pa.table(columns, _inert(pa.array(table.schema.names, pa.string())).to_pylist()), stream)
    return stream.getvalue().to_pybytes()


def _inert(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, f"^( *{FORMULA_START})", r"'\1")


def _scalars(column: pa.ChunkedArray) -> pa.Array:
    """Numbers, truth values or text, which every format can hold."""
    values = plain(column.combine_chunks())
    if pa.types.is_null(values.type):
        return values.cast(pa.float64())
    if (
        pa.types.is_integer(values.type)
        or pa.types.is_floating(values.type)
        or values.type in (pa.bool_(), pa.string())
    ):
        return values
    return pa.array([None if cell is None else str(cell) for cell in values.to_pylist()], pa.string())


def to_astropy(table: pa.Table) -> Any:
    """An astropy table with units, descriptions and masks."""
    from astropy.table import Column, MaskedColumn, Table
    from astropy.units import Unit

    columns = []
    for field, chunks in zip(table.schema, table.columns, strict=True):
        values = _scalars(chunks)
        stated = field.metadata or (KNOWN_COLUMNS[field.name].field.metadata if field.name in KNOWN_COLUMNS else {})
        unit, description = (stated.get(key, b"").decode() or None for key in (b"unit", b"description"))
        about = {"name": field.name, "unit": unit and Unit(unit, parse_strict="silent"), "description": description}
        if values.type == pa.string():
            data = np.array(values.fill_null("").to_pylist(), str)
        else:
            data = values.fill_null(pa.scalar(0).cast(values.type)).to_numpy(zero_copy_only=False)
        if values.null_count:
            fill: Any = {"f": np.nan, "U": "", "b": False}.get(data.dtype.kind)
            if fill is None:  # astropy's own, 999999, may be a value
                fill = np.iinfo(data.dtype).min if data.dtype.kind == "i" else np.iinfo(data.dtype).max
            mask = values.is_null().to_numpy(zero_copy_only=False)
            columns.append(
                MaskedColumn(np.where(mask, fill, data).astype(data.dtype), mask=mask, fill_value=fill, **about)
            )
        else:
            columns.append(Column(data, **about))
    return Table(columns)


def _through_astropy(table: pa.Table, extension: str) -> bytes:
    with warnings.catch_warnings(action="ignore"):  # of units and names that a format's standard does not list
        return {"ecsv": _ecsv, "fits": _fits, "vot": _votable}[extension](to_astropy(table))


def _ecsv(table: Any) -> bytes:
    stream = io.StringIO()
    table.write(stream, format="ascii.ecsv")
    return stream.getvalue().encode()


def _fits(table: Any) -> bytes:
    """FITS headers are ASCII, and astropy would write a missing truth value as true or false."""
    for column in list(table.itercols()):
        name = column.name
        if column.dtype.kind == "U":
            table[name] = np.strings.encode(np.ma.filled(column.data, ""))
            table[name].description = column.description
        elif column.dtype == np.int8 or (column.dtype.kind == "b" and np.ma.is_masked(column)):
            table[name] = column.astype(np.int16)
            table[name].fill_value = np.iinfo(np.int16).min
        table.rename_column(name, _ascii(name)[:68])
    for number, column in enumerate(table.itercols(), 1):
        if column.description:
            column.description = table.meta[f"TCOMM{number}"] = _ascii(column.description)
    stream = io.BytesIO()
    table.write(stream, format="fits")
    return stream.getvalue()


def _ascii(text: str) -> str:
    return " ".join(text.split()).encode("ascii", "backslashreplace").decode()


def _votable(table: Any) -> bytes:
    from astropy.io.votable import from_table

    for column in list(table.itercols()):
        if column.dtype in (np.int8, np.uint16, np.uint32, np.uint64):  # VOTable has none of these
            fits_in_int64 = column.dtype != np.uint64 or not len(column) or column.max() < 2**63
            table[column.name] = column.astype(np.int64 if fits_in_int64 else str)
    stream = io.BytesIO()
    from_table(table).to_xml(stream, tabledata_format="binary2")
    return stream.getvalue()
