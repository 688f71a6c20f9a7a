"""Why a star differs between two runs: its data, the settings or the model.

A cause is named only if it does differ between the runs. Where several do, the star's stored row is scored again as
the other run would have scored it, and the causes that this rules out are dropped.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from straystars.catalogue.columns import floats
from straystars.catalogue.schema import CORRECTION_INPUTS, MEASURED_COLUMNS, RAW_COLUMNS, VETTING_INPUTS
from straystars.catalogue.vetting import usable
from straystars.classify.models import StoredModels, read_models
from straystars.classify.select import select
from straystars.config import Config
from straystars.config.load import each_setting
from straystars.errors import InputError

Causes = dict[str, str]  # data, settings, model or software: what about it differs

_READING = ("release", "columns", "read.profiles", "corrections.", "vetting.")
_SELECTING = ("scan.", "network.", "seed")
_JUDGING = ("seed", "sun.", "distance.", "traceback.", "verdict.", "crossmatch.")
_MEASURED = [
    column.name
    for column in (*MEASURED_COLUMNS, *CORRECTION_INPUTS, *VETTING_INPUTS)
    if column.name not in ("parallax_zero_point", "ref_epoch")  # settings can fill these
]
_SINGLE_PRECISION = 1e-6  # the same value, saved in another format
_NAMED = 4
_SOFTWARE = {"software": "data, settings and models are the same"}


@dataclass(frozen=True)
class Run:
    """What a finished directory says of its stars and of how they were found."""

    stars: pa.Table
    inputs: Sequence[dict[str, Any]]
    selecting: Config  # the settings that the input was read and scanned with
    judging: Config
    funnel: dict[str, Any] | None  # None if every input star was characterised

    @property
    def models_fingerprint(self) -> str:
        return self.funnel["models"]["fingerprint"] if self.funnel else "none"

    @cached_property
    def models(self) -> StoredModels | None:
        """The run's models, if they are still where it found them."""
        if self.funnel is None:
            return None
        source = self.funnel["models"]["source"]
        try:
            found = read_models(None if source == "shipped" else source, self.selecting)
        except (InputError, OSError):
            return None
        return found if found.fingerprint == self.models_fingerprint else None


def differences(old: Run, new: Run) -> Causes:
    """All that differs between the runs."""
    found = _selection_differences(old, new)
    settings = _settings(old.selecting, new.selecting, _READING + _SELECTING)
    return found | _as_cause(settings | _settings(old.judging, new.judging, _READING + _JUDGING))


def causes_of_verdicts(old: Run, new: Run, old_rows: np.ndarray, new_rows: np.ndarray) -> list[Causes]:
    """For stars in both runs. Models choose stars but do not judge them, so they are never the cause."""
    settings = _settings(old.selecting, new.selecting, _READING)
    settings |= _settings(old.judging, new.judging, _READING + _JUDGING)
    before, after = old.stars.take(old_rows), new.stars.take(new_rows)
    differs = {
        name: ~np.isclose(_as_given(before, name), _as_given(after, name), _SINGLE_PRECISION, 0, equal_nan=True)
        for name in _MEASURED
    }
    causes = []
    for row in range(len(old_rows)):
        columns = [name for name, mask in differs.items() if mask[row]]
        causes.append(({"data": f"new {_listed(columns)}"} if columns else {}) | _as_cause(settings) or _SOFTWARE)
    return causes


def causes_of_absence(old: Run, new: Run, is_new: bool, rows: np.ndarray) -> list[Causes]:
    """For stars that are only in the new run, or only in the old."""
    suspects = _selection_differences(old, new)
    having, lacking = (new, old) if is_new else (old, new)
    is_capped = lacking.funnel is not None and lacking.funnel["shortlist"]["dropped"]["cap"] > 0
    if len(suspects) < 2 or not len(rows) or having.funnel is None or lacking.models is None:
        return [suspects or _SOFTWARE] * len(rows)
    stars = having.stars.take(rows)
    untested = {"settings"} if _settings(old.selecting, new.selecting, _READING) else set()  # the row is already read
    causes = []
    for passes_there, passes_its_models in zip(
        _selected(stars, lacking.models, lacking.selecting),
        _selected(stars, lacking.models, having.selecting),
        strict=True,
    ):
        if passes_there:  # so it was not in that run's input as it is here, or it was crowded out
            kept = set(suspects) if is_capped else {"data"}
        else:
            kept = {"settings" if passes_its_models else "model"}
        causes.append({cause: what for cause, what in suspects.items() if cause in kept | untested} or suspects)
    return causes


def _selection_differences(old: Run, new: Run) -> Causes:
    before, after = ({file["path"]: file for file in run.inputs} for run in (old, new))
    counts = {
        "added": len(after.keys() - before.keys()),
        "removed": len(before.keys() - after.keys()),
        "altered": sum(before[path] != after[path] for path in before.keys() & after.keys()),
    }
    files = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    found = {"data": f"input files {files}"} if files else {}
    found |= _as_cause(_settings(old.selecting, new.selecting, _READING + _SELECTING * bool(old.funnel and new.funnel)))
    if old.models_fingerprint != new.models_fingerprint:
        found["model"] = f"models {old.models_fingerprint[:8]} -> {new.models_fingerprint[:8]}"
    return found


def _settings(old: Config, new: Config, prefixes: tuple[str, ...]) -> dict[str, str]:
    return {
        key: f"{key} {before} -> {after}" if isinstance(before or after, str | float | int) else key
        for (key, before, _), (_, after, _) in zip(each_setting(old), each_setting(new), strict=True)
        if before != after and key.startswith(prefixes)
    }


def _as_cause(settings: dict[str, str]) -> Causes:
    return {"settings": _listed(list(settings.values()))} if settings else {}


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)


def _as_given(stars: pa.Table, name: str) -> np.ndarray:
    """A column before corrections, which belong to the settings."""
    raw = floats(stars, RAW_COLUMNS[name].name if name in RAW_COLUMNS else name)
    return np.where(np.isnan(raw), floats(stars, name), raw)


def _selected(stars: pa.Table, models: StoredModels, config: Config) -> np.ndarray:
    (rows,) = stars.combine_chunks().to_batches()
    return np.isin(np.arange(len(rows)), select(rows, usable(rows), models.load(), config)["hvs"].selected)
