"""One star's measurements, checked and ready for inference."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from straystars.catalogue.columns import floats
from straystars.catalogue.schema import CORRELATIONS
from straystars.catalogue.vetting import usable
from straystars.config import Config
from straystars.errors import InputError
from straystars.galaxy.constants import KMS_PER_MAS_YR_KPC, LIGHT_SPEED_KMS
from straystars.galaxy.frames import Frame

NEAREST_KPC, FARTHEST_KPC = 1e-4, 1e3

_NO_PARALLAX_ERROR_MAS = 1e9  # a likelihood so wide that it says nothing, which saves a branch in every formula
_MEASURED = ("parallax", "pmra", "pmdec", "radial_velocity", "spec_radial_velocity", "spec_distance_pc")
_NUMBERS = ("ra", "dec", *_MEASURED, *(f"{name}_error" for name in _MEASURED), *CORRELATIONS)
_AGES = ("age_gyr", "age_gyr_error")


class Measurement(NamedTuple):
    value: float
    error: float


@dataclass(frozen=True)
class Sightline:
    """The star's own axes (outward, east, north), and the Sun's Galactocentric position and velocity along them."""

    axes: np.ndarray
    sun_kpc: np.ndarray
    sun_kms: np.ndarray

    def position_kpc(self, distance_kpc: np.ndarray) -> np.ndarray:
        """Galactocentric, of shape (n, 3)."""
        return (np.multiply.outer(self.axes[0], distance_kpc) + (self.sun_kpc @ self.axes)[:, None]).T

    def radius_kpc(self, distance_kpc: np.ndarray) -> np.ndarray:
        return np.sqrt((self.sun_kpc[0] + distance_kpc) ** 2 + self.sun_kpc[1] ** 2 + self.sun_kpc[2] ** 2)

    def across_kms(self, distance_kpc: np.ndarray, proper_motion: np.ndarray) -> np.ndarray:
        """Galactocentric velocity to the east and north, from proper motions of shape (2, ...)."""
        scaled = KMS_PER_MAS_YR_KPC * distance_kpc * proper_motion
        return scaled + self.sun_kms[1:].reshape(2, *[1] * (scaled.ndim - 1))


@dataclass(frozen=True)
class Star:
    source_id: int
    release: str
    ra: float
    dec: float
    sightline: Sightline
    astrometry: np.ndarray  # parallax, pmra, pmdec
    cholesky: np.ndarray  # the lower root of their covariance
    radial_velocity: Measurement | None
    outside_kpc: Measurement | None
    traceback_myr: float

    @property
    def covariance(self) -> np.ndarray:
        return self.cholesky @ self.cholesky.T

    @property
    def parallax(self) -> Measurement:
        return Measurement(float(self.astrometry[0]), float(self.cholesky[0, 0]))

    @property
    def has_parallax(self) -> bool:
        return self.parallax.error < _NO_PARALLAX_ERROR_MAS / 2

    def parallax_sigma(self, distance_kpc: np.ndarray) -> np.ndarray:
        """How many errors the true parallax at this distance lies above the measured one."""
        return (1 / distance_kpc - self.astrometry[0]) / self.cholesky[0, 0]

    def outside_sigma(self, distance_kpc: np.ndarray) -> np.ndarray:
        if self.outside_kpc is None:
            return np.zeros_like(distance_kpc)
        return (distance_kpc - self.outside_kpc.value) / self.outside_kpc.error

    def proper_motion_at(self, distance_kpc: np.ndarray) -> np.ndarray:
        """The mean (pmra, pmdec) given the distance: the parallax's error is then known, and theirs go with it."""
        return self.astrometry[1:, None] + self.cholesky[1:, :1] * self.parallax_sigma(distance_kpc)

    def marginal_proper_motion(self, normal: np.ndarray) -> np.ndarray:
        """Draws of (pmra, pmdec) that ignore the parallax, from standard normal deviates of shape (2, n)."""
        return self.astrometry[1:, None] + np.linalg.cholesky(self.covariance[1:, 1:]) @ normal


def measurements_of(rows: pa.Table) -> pa.Table:
    """Only the columns that `stars_of` reads."""
    _ages_gyr(rows)  # a fault in them is reported before any work
    return rows.select([name for name in ("source_id", "release", *_NUMBERS, *_AGES) if name in rows.schema.names])


def stars_of(rows: pa.Table, config: Config) -> list[Star | None]:
    """Corrected rows as stars, with None for each row that is unusable."""
    frame, is_usable = Frame.from_sun(config.sun), usable(rows)
    ids, releases = rows["source_id"].to_pylist(), rows["release"].to_pylist()
    numbers = {name: floats(rows, name) for name in _NUMBERS} | {"time_myr": _traceback_myr(rows, config)}
    return [
        _star(ids[i], releases[i], {name: float(values[i]) for name, values in numbers.items()}, frame) if ok else None
        for i, ok in enumerate(is_usable)
    ]


def _traceback_myr(rows: pa.Table, config: Config) -> np.ndarray:
    """The star's age and twice its error, if that is less than the time asked for."""
    age, error = _ages_gyr(rows)
    return np.fmin(np.where(age > 0, 1e3 * (age + 2 * np.fmax(error, 0)), np.nan), config.traceback.time_myr)


def _ages_gyr(rows: pa.Table) -> list[np.ndarray]:
    try:
        return [floats(rows, name) for name in _AGES]
    except pa.ArrowInvalid:
        raise InputError("The columns age_gyr and age_gyr_error must hold numbers, or be empty.") from None


def _star(source_id: int, release: str, row: dict[str, float], frame: Frame) -> Star | None:
    parallax, outside = _measurement(row, "parallax"), _measurement(row, "spec_distance_pc", scale=1e-3)
    velocity_name = "radial_velocity" if math.isnan(row["spec_radial_velocity"]) else "spec_radial_velocity"
    if math.isnan(row[f"{velocity_name}_error"]):  # vetting flags it, and the verdict is then uncertain
        row[f"{velocity_name}_error"] = 1e-9
    if (outside and not NEAREST_KPC < outside.value < FARTHEST_KPC) or abs(row[velocity_name]) > LIGHT_SPEED_KMS:
        return None
    first, second, third = np.nan_to_num([row[name] for name in CORRELATIONS])
    if parallax is None:
        parallax, first, second = Measurement(0.0, _NO_PARALLAX_ERROR_MAS), 0.0, 0.0
    errors = np.array([parallax.error, row["pmra_error"], row["pmdec_error"]])
    try:
        root = np.linalg.cholesky([[1, first, second], [first, 1, third], [second, third, 1]])
    except np.linalg.LinAlgError:
        return None
    axes = np.array(frame.sky_basis(row["ra"], row["dec"]))
    return Star(
        source_id,
        release,
        row["ra"],
        row["dec"],
        Sightline(axes, axes @ frame.sun_position_kpc, axes @ frame.sun_velocity_kms),
        np.array([parallax.value, row["pmra"], row["pmdec"]]),
        errors[:, None] * root,
        _measurement(row, velocity_name),
        outside,
        row["time_myr"],
    )


def _measurement(row: dict[str, float], name: str, scale: float = 1.0) -> Measurement | None:
    value, error = row[name], row[f"{name}_error"]
    return Measurement(scale * value, scale * error) if math.isfinite(value) and 0 < error < math.inf else None
