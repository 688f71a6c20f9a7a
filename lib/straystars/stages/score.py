"""Probabilities for every star of a table in memory or of a Spark DataFrame, for the Python interface."""

import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from straystars.catalogue.columns import arrow_schema, with_columns
from straystars.catalogue.load import conform
from straystars.catalogue.vetting import usable
from straystars.classify.models import StoredModels
from straystars.classify.select import SCORE_COLUMNS, select
from straystars.config import Config
from straystars.config.load import with_settings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_SCORES = arrow_schema(column for pair in SCORE_COLUMNS.values() for column in pair)
_BATCH_ROWS = 1 << 17


def scores_of(stars: pa.Table, stored: StoredModels, config: Config) -> pa.Table:
    """The score columns alone, for corrected rows."""
    models, ungated, scored = stored.load(), with_settings(config, {"scan.gate": False}), []
    for rows in stars.to_batches(_BATCH_ROWS):
        scores = rows.select([])
        for target, selection in select(rows, usable(rows), models, ungated).items():
            probability, model = SCORE_COLUMNS[target]
            names = selection.names_of_models(np.arange(len(rows)))
            values = {probability.name: selection.probability, model.name: names}
            scores = with_columns(scores, SCORE_COLUMNS[target], values)
        scored.append(scores)
    return pa.Table.from_batches(scored, _SCORES)


def score_frame(frame: "DataFrame", stored: StoredModels, config: Config) -> "DataFrame":
    """It starts no Spark job. The columns and the models are checked now, and the rows when they are asked for."""
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
    from pyspark.sql.types import StructType

    stored.load()
    frame = frame.drop(*_SCORES.names)
    # A task's batches carry no metadata, and units are kept there.
    stated = [{key: str(value) for key, value in field.metadata.items()} for field in frame.schema]
    conform(_with_metadata(to_arrow_schema(frame.schema).empty_table(), stated), config)
    schema = StructType([*frame.schema, *from_arrow_schema(_SCORES)])
    return frame.mapInArrow(partial(_score_batches, stated, stored, config), schema)


def warn_of_unknown_release(stars: pa.Table, config: Config) -> None:
    if config.corrections.enabled and (unknown := pc.sum(pc.equal(stars["release"], "unknown")).as_py()):
        advice = "name it, as in settings={'release': 'dr3'}"
        warnings.warn(f"{unknown:,} rows are of no known release, and were not corrected: {advice}.", stacklevel=3)


def _score_batches(
    stated: list[dict[str, str]], stored: StoredModels, config: Config, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for table in map(pa.table, batches):
        scores = scores_of(conform(_with_metadata(table, stated), config, once=False), stored, config)
        yield from pa.table([*table.columns, *scores.columns], [*table.schema.names, *_SCORES.names]).to_batches()


def _with_metadata(table: pa.Table, stated: list[dict[str, str]]) -> pa.Table:
    fields = [field.with_metadata(metadata) for field, metadata in zip(table.schema, stated, strict=True)]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))
