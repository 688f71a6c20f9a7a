"""Named sets of features, and a batch of stars that computes each set once."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from straystars.catalogue.columns import floats
from straystars.config.galaxy import Sun
from straystars.galaxy.frames import Frame

OUTSIDE_COLUMNS = ("spec_distance_pc", "spec_distance_pc_error", "spec_radial_velocity", "spec_radial_velocity_error")


@dataclass(frozen=True)
class FeatureSet:
    """`compute(rows, frame)` gives a float32 matrix: a row for each star, a column for each name."""

    names: tuple[str, ...]
    columns: tuple[str, ...]  # the input columns that it reads
    compute: Callable[[pa.RecordBatch, Frame], np.ndarray]


@dataclass
class Stars:
    """A batch of corrected rows on its way through the models."""

    rows: pa.RecordBatch
    _features: dict[tuple[FeatureSet, Sun], np.ndarray] = field(default_factory=dict)
    _present: dict[str, np.ndarray] = field(default_factory=dict)

    def features(self, feature_set: FeatureSet, sun: Sun) -> np.ndarray:
        if (feature_set, sun) not in self._features:
            self._features[feature_set, sun] = feature_set.compute(self.rows, Frame.from_sun(sun))
        return self._features[feature_set, sun]

    def having(self, columns: tuple[str, ...]) -> np.ndarray:
        """Which stars have a value in every one of these columns."""
        present = np.ones(self.rows.num_rows, bool)
        for name in columns:
            if name not in self._present:
                self._present[name] = np.isfinite(floats(self.rows, name))
            present &= self._present[name]
        return present


def with_outside_measurements(rows: pa.RecordBatch) -> pa.RecordBatch:
    """The rows as the models see them: a user's own distance and radial velocity stand in for Gaia's."""
    if set(OUTSIDE_COLUMNS).isdisjoint(rows.schema.names):
        return rows
    distance_pc, velocity = floats(rows, "spec_distance_pc"), floats(rows, "spec_radial_velocity")
    with np.errstate(divide="ignore", invalid="ignore"):
        parallax_error = 1000 * floats(rows, "spec_distance_pc_error") / distance_pc**2
        has_distance, has_velocity = (distance_pc > 0) & (parallax_error > 0), np.isfinite(velocity)
        replacements = {
            "parallax": (has_distance, 1000 / distance_pc),
            "parallax_error": (has_distance, parallax_error),
            "parallax_pmra_corr": (has_distance, 0.0),
            "parallax_pmdec_corr": (has_distance, 0.0),
            "radial_velocity": (has_velocity, velocity),
            "radial_velocity_error": (has_velocity, floats(rows, "spec_radial_velocity_error")),
        }
    return replaced(rows, {name: np.where(*choice, floats(rows, name)) for name, choice in replacements.items()})


def replaced(rows: pa.RecordBatch, values: dict[str, np.ndarray]) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict(dict(zip(rows.schema.names, rows.columns, strict=True)) | values)
