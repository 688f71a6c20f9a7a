"""The table of stars that appeared, vanished or changed verdict between two runs."""

from typing import Any

import numpy as np
import pyarrow as pa

from straystars.catalogue.columns import Column, arrow_schema
from straystars.catalogue.crossmatch.runs import same_stars
from straystars.report.change_causes import Causes, Run, causes_of_absence, causes_of_verdicts

APPEARED, VANISHED, CHANGED = "appeared", "vanished", "changed"

_TEXT = pa.string()
_OF_EACH_RUN = (
    Column("source_id", "Identifier", type=pa.int64()),
    Column("release", "Gaia release", type=_TEXT),
    Column("verdict", "Verdict", type=_TEXT),
    Column("p_hvs", "The classifier's probability"),
    Column("v_gc_kms", "Galactocentric speed", "km / s"),
)
CHANGE_COLUMNS = (
    Column("change", "`appeared`, `vanished`, or `changed` for a new verdict.", type=_TEXT),
    *(
        Column(f"{run}_{column.name}", f"{column.description} in the {run} run.", column.unit, column.type)
        for column in _OF_EACH_RUN
        for run in ("old", "new")
    ),
    Column("ra", "Right ascension, from the newer run that has the star.", "deg"),
    Column("dec", "Declination, likewise.", "deg"),
    Column("matched_by", "`id` or `position`, for a star in both runs.", type=_TEXT),
    Column("cause", "`data`, `settings`, `model` or `software`; several if they cannot be told apart.", type=_TEXT),
    Column("detail", "What differs.", type=_TEXT),
)


def changed_stars(old: Run, new: Run) -> tuple[pa.Table, int]:
    """The changes, each kind in its run's own order, which is best first; and how many stars are as they were."""
    old_rows, new_rows, is_by_id = same_stars(old.stars, new.stars)
    before, after = _described(old.stars, "old"), _described(new.stars, "new")
    verdicts = [
        (before[i].get("old_verdict"), after[j].get("new_verdict")) for i, j in zip(old_rows, new_rows, strict=True)
    ]
    changed = [pair for pair in np.argsort(new_rows) if None not in verdicts[pair] and len(set(verdicts[pair])) == 2]

    records = [
        {"change": CHANGED, "matched_by": "id" if is_by_id[pair] else "position"}
        | before[old_rows[pair]]
        | after[new_rows[pair]]
        | _why(causes)
        for pair, causes in zip(
            changed, causes_of_verdicts(old, new, old_rows[changed], new_rows[changed]), strict=True
        )
    ]
    for change, stars, matched in (APPEARED, after, new_rows), (VANISHED, before, old_rows):
        rows = np.setdiff1d(np.arange(len(stars)), matched)
        for row, causes in zip(rows, causes_of_absence(old, new, change == APPEARED, rows), strict=True):
            records.append({"change": change} | stars[row] | _why(causes))
    return pa.Table.from_pylist(records, arrow_schema(CHANGE_COLUMNS)), len(old_rows) - len(changed)


def as_lines(changes: pa.Table) -> list[str]:
    """The table for a terminal."""
    cells = [("change", "source_id", "verdict", "cause")]
    for star in changes.to_pylist():
        ids, verdicts = (
            " -> ".join(dict.fromkeys(str(star[name]) for name in (f"old_{of}", f"new_{of}") if star[name] is not None))
            for of in ("source_id", "verdict")
        )
        cells.append((star["change"], ids, verdicts or "-", f"{star['cause'].replace(',', ' or ')}: {star['detail']}"))
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells] if len(changes) else []


def _described(stars: pa.Table, run: str) -> list[dict[str, Any]]:
    names = [column.name for column in _OF_EACH_RUN if column.name in stars.schema.names]
    return stars.select([*names, "ra", "dec"]).rename_columns({name: f"{run}_{name}" for name in names}).to_pylist()


def _why(causes: Causes) -> dict[str, str]:
    return {"cause": ",".join(causes), "detail": "; ".join(causes.values())}
