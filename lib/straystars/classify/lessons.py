"""What the default classifiers learn: their features, and which stars count as examples of what."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from straystars.catalogue.columns import floats
from straystars.classify.boosted import Recipe
from straystars.classify.features import replaced
from straystars.classify.fit import TRAINING, sample_of
from straystars.classify.kinematics import (
    EJECTION,
    EJECTION_VELOCITY,
    MEASURED,
    PHOTOMETRY,
    ROTATION,
    ROTATION_VELOCITY,
    VELOCITY,
)
from straystars.config import Config
from straystars.galaxy.frames import Frame, unit_vectors
from straystars.seeds import uniform_by_id

UNLABELLED = -1
TRUTH = (
    "population", "true_distance_kpc", "true_pmra", "true_pmdec", "true_radial_velocity", "true_v_gc_kms",
    "true_unbound", "true_weight",
)  # fmt: skip

_ASTROMETRY = ("parallax", "parallax_error", "pmra", "pmdec")
_COLOUR = ("phot_g_mean_mag", "bp_rp")
_SPECTRUM = ("radial_velocity",)
_FAST_KMS = 450.0
_REDIRECTED_SHARE = 0.1
_HEAVIEST_SKY_WEIGHT = 20  # times the typical one
_LIGHTEST_WEIGHT = 0.02
_REACH_KPC = 10.0


@dataclass(frozen=True)
class Lesson:
    """One model to fit. `label(rows)` is 1, 0 or UNLABELLED for each row, and `parameters` are XGBoost's."""

    recipe: Recipe
    label: Callable[[pa.RecordBatch], np.ndarray]
    trees: int
    parameters: dict[str, Any]
    sample: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None  # of (ids, labels), in place of `sample_of`
    weight: Callable[[pa.RecordBatch], np.ndarray] | None = None  # of each row, before any thinning


def default_lessons(config: Config, typical_sky_weight: float = 1.0) -> list[Lesson]:
    """The default models, richest first. Those for hypervelocity stars see no light, so they favour no kind of star."""
    hvs, halo = MEASURED + EJECTION + ROTATION, MEASURED + ROTATION
    velocity = VELOCITY + ROTATION_VELOCITY
    recipes = [
        Recipe("hvs_6d", "hvs", _ASTROMETRY + _SPECTRUM, "kinematics", hvs + VELOCITY + EJECTION_VELOCITY),
        Recipe("hvs_5d", "hvs", _ASTROMETRY, "kinematics", hvs),
        Recipe("halo_6d_colour", "halo", _ASTROMETRY + _SPECTRUM + _COLOUR, "kinematics", halo + velocity + PHOTOMETRY),
        Recipe("halo_6d", "halo", _ASTROMETRY + _SPECTRUM, "kinematics", halo + velocity),
        Recipe("halo_5d_colour", "halo", _ASTROMETRY + _COLOUR, "kinematics", halo + PHOTOMETRY),
        Recipe("halo_5d", "halo", _ASTROMETRY, "kinematics", halo),
    ]
    settings = config.train
    parameters = {"max_depth": settings.depth, "eta": settings.learning_rate, "max_delta_step": 3, "lambda": 10}
    return [
        Lesson(recipe, hvs_label, settings.trees, parameters, weight=partial(sky_weight, typical_sky_weight))
        if recipe.target == "hvs"
        else Lesson(recipe, halo_label, settings.trees, parameters)
        for recipe in recipes
        if recipe.target in settings.targets
    ]


def hvs_label(rows: pa.RecordBatch) -> np.ndarray:
    """Ejected stars that are unbound or nearly so, against the field. Slower ejected stars teach nothing."""
    is_fast = (floats(rows, "true_unbound") == 1) | (floats(rows, "true_v_gc_kms") > _FAST_KMS)
    return np.where(is_among(rows, "hvs", "runaway"), np.where(is_fast, 1, UNLABELLED), 0)


def sky_weight(typical: float, rows: pa.RecordBatch) -> np.ndarray:
    """Lean ejected stars, which mocks spread evenly in log distance, towards the faint, far ones that the sky holds.

    The limits keep the rare near stars learnt, and a few heavy ones from ruling the fit. Stars too far for Gaia to
    confirm count for less, or they would use up the false positives that the shortlist allows.
    """
    in_sky = np.minimum(floats(rows, "true_weight") / (_HEAVIEST_SKY_WEIGHT * typical), 1)
    in_reach = np.minimum(_REACH_KPC / floats(rows, "true_distance_kpc"), 1) ** 3
    return np.where(is_among(rows, "hvs", "runaway"), np.fmax(in_sky * in_reach, _LIGHTEST_WEIGHT), 1.0)


def halo_label(rows: pa.RecordBatch) -> np.ndarray:
    is_other = is_among(rows, "thin_disc", "thick_disc", "bulge")
    return np.select([is_among(rows, "halo"), is_other], [1, 0], UNLABELLED)


def is_among(rows: pa.RecordBatch, *populations: str) -> np.ndarray:
    return pc.is_in(rows["population"], pa.array(populations)).to_numpy(zero_copy_only=False)


def with_mock_spectra(rows: pa.RecordBatch, config: Config) -> pa.RecordBatch:
    """Give a radial velocity, good to 1-30 km/s, to the mock stars that Gaia would leave without one.

    Users bring velocities of faint and hot stars from the ground, so the 6D models must have met such stars.
    """
    error_kms = 30.0 ** _uniform(rows, config, "spectrum error")
    radius = np.sqrt(-2 * np.log1p(-_uniform(rows, config, "spectrum radius")))
    noise = radius * np.cos(2 * np.pi * _uniform(rows, config, "spectrum angle"))
    velocity = floats(rows, "radial_velocity")
    is_missing = np.isnan(velocity)
    return replaced(
        rows,
        {
            "radial_velocity": np.where(is_missing, floats(rows, "true_radial_velocity") + error_kms * noise, velocity),
            "radial_velocity_error": np.where(is_missing, error_kms, floats(rows, "radial_velocity_error")),
        },
    )


def with_some_redirected(rows: pa.RecordBatch, config: Config) -> pa.RecordBatch:
    """Turn a tenth of the unbound training stars to a random direction, keeping their speeds and errors.

    Otherwise a model would ignore an unbound star from the disc, a supernova or another galaxy.
    """
    is_chosen = is_among(rows, "hvs") & (floats(rows, "true_unbound") == 1)
    is_chosen &= _uniform(rows, config, "redirect") < _REDIRECTED_SHARE
    chosen = np.flatnonzero(is_chosen & (sample_of(rows["source_id"].to_numpy(), config) == TRAINING))
    stars, frame = rows.take(chosen), Frame.from_sun(config.sun)
    motions = ("pmra", "pmdec", "radial_velocity")
    true = [floats(stars, name) for name in ("ra", "dec", "true_distance_kpc", *(f"true_{name}" for name in motions))]
    position, velocity = frame.to_galactocentric(*true)
    latitude_deg = np.degrees(np.arcsin(2 * _uniform(stars, config, "latitude") - 1))
    direction = unit_vectors(360 * _uniform(stars, config, "longitude"), latitude_deg)
    turned = frame.to_observables(position, np.linalg.norm(velocity, axis=1, keepdims=True) * direction)
    values = {name: floats(rows, name).copy() for name in motions}
    for name in motions:
        values[name][chosen] += getattr(turned, name) - floats(stars, f"true_{name}")
    return replaced(rows, values)


def _uniform(rows: pa.RecordBatch, config: Config, purpose: str) -> np.ndarray:
    return uniform_by_id(rows["source_id"].to_numpy(), config.seed, purpose)
