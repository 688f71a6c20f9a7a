"""Between Arrow and the kinds of table that users hold. A library that is not yet imported made none of them."""

import json
import os
import sys
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from straystars.catalogue.export import to_astropy
from straystars.errors import InputError

_SETTINGS_KEY = "straystars_settings"


def paths_in(source: Any) -> list[Any] | None:
    """The paths that `source` is, or None if it is something else."""
    paths = list(source) if isinstance(source, list | tuple) else [source]
    return paths if paths and all(isinstance(path, str | os.PathLike) for path in paths) else None


def is_spark(source: Any) -> bool:
    return _is_a(source, "pyspark.sql", "DataFrame")


def to_arrow(table: Any) -> pa.Table:
    """The table's columns of single values, with their units. A named pandas index counts as a column."""
    if isinstance(table, pa.Table | pa.RecordBatch):
        return pa.table(table)
    if _is_a(table, "astropy.table", "Table"):
        pairs = [_from_astropy(name, column) for name, column in table.columns.items() if _is_plain(column)]
    elif _is_a(table, "pandas", "DataFrame"):
        levels = [(name, table.index.get_level_values(name).to_series()) for name in _index_columns(table)]
        pairs = [_from_pandas(str(name), column) for name, column in [*levels, *table.items()]]
    else:
        raise InputError(f"Give a path, or an astropy, pandas or Arrow table, not a {type(table).__name__}.")
    if repeated := [name for name, count in Counter(field.name for field, _ in pairs).items() if count > 1]:
        raise InputError(f"The table has two columns called {repeated[0]}.")
    return pa.Table.from_arrays([array for _, array in pairs], schema=pa.schema([field for field, _ in pairs]))


def like(source: Any, table: pa.Table) -> Any:
    """`table`, which has the rows of `source`, as the same kind of table. For a path that is astropy's."""
    if isinstance(source, pa.Table | pa.RecordBatch):
        return table
    if _is_a(source, "pandas", "DataFrame"):
        import pandas as pd

        # numpy has no missing integer, and a float would round an id.
        gappy = {column.type for column in table.columns if column.null_count}
        nullable = {pa.int64(): pd.Int64Dtype(), pa.int32(): pd.Int32Dtype(), pa.bool_(): pd.BooleanDtype()}
        frame = table.to_pandas(types_mapper=lambda kind: nullable.get(kind) if kind in gappy else None)
        return frame.drop(columns=_index_columns(source), errors="ignore").set_axis(source.index)
    from astropy.table import QTable

    return QTable(to_astropy(table)) if isinstance(source, QTable) else to_astropy(table)


def beside(source: Any, added: pa.Table) -> Any:
    """A copy of the table `source`, with these columns set."""
    if isinstance(source, pa.Table | pa.RecordBatch):
        table = pa.table(source)
        table = table.drop_columns([name for name in added.schema.names if name in table.schema.names])
        for field, column in zip(added.schema, added.columns, strict=True):
            table = table.append_column(field, column)
        return table
    copy, columns = source.copy(), like(source, added)
    for name in added.schema.names:
        copy[name] = columns[name]
    return copy


def with_settings_noted(table: Any, settings: Mapping[str, Any]) -> Any:
    """A table of ours, marked with the settings that made it."""
    note = {_SETTINGS_KEY: json.dumps(settings)} if settings else {}
    if isinstance(table, pa.Table):
        return table.replace_schema_metadata(note)
    (table.attrs if _is_a(table, "pandas", "DataFrame") else table.meta).update(note)
    return table


def noted_settings(table: Any) -> dict[str, Any]:
    if isinstance(table, pa.Table | pa.RecordBatch):
        return json.loads((table.schema.metadata or {}).get(_SETTINGS_KEY.encode(), "{}"))
    return json.loads((table.attrs if _is_a(table, "pandas", "DataFrame") else table.meta).get(_SETTINGS_KEY, "{}"))


def _is_a(value: Any, module: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def _is_plain(column: Any) -> bool:
    return isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "biufSUO"


def _index_columns(frame: Any) -> list[Any]:
    return [name for name in frame.index.names if name is not None and name not in frame.columns]


def _from_astropy(name: str, column: Any) -> tuple[pa.Field, pa.Array]:
    values = np.asarray(getattr(column, "unmasked", column))
    array = _array(values, np.broadcast_to(getattr(column, "mask", False), values.shape))
    stated = {"unit": str(column.unit or ""), "description": column.info.description or ""}
    return pa.field(name, array.type, metadata=stated), array


def _from_pandas(name: str, column: Any) -> tuple[pa.Field, pa.Array]:
    is_numpy = isinstance(column.dtype, np.dtype)
    array = _array(column.to_numpy(), None) if is_numpy else pa.array(column, from_pandas=True)
    return pa.field(name, array.type), array


def _array(values: np.ndarray, mask: np.ndarray | None) -> pa.Array:
    """FITS gives big-endian numbers and bytes for text, and a column of objects may mix numbers with text."""
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if values.dtype.kind == "S":
        values = np.strings.decode(values, errors="replace")
    try:
        return pa.array(values, mask=mask, from_pandas=True)
    except pa.ArrowException:
        cells = [None if cell is None or (isinstance(cell, float) and cell != cell) else str(cell) for cell in values]
        return pa.array(np.array(cells, object), pa.string(), mask=mask)
