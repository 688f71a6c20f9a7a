"""Measuring mock stars: the truth, plus noise of the quoted size and correlation, plus what the quoted errors omit.

A mock row stands for a real row after its release's corrections, so it has no zero point to remove.
"""

import numpy as np

from straystars.config.mocks import Simulate
from straystars.galaxy.photometry import rvs_magnitude
from straystars.mocks.stars import Stars, count, take, within_limits
from straystars.mocks.uncertainties import ASTROMETRIC_ERRORS, CORRELATIONS, Errors, has_blemishes, model_errors

# Stand-ins for the flaws of real solutions.
_UNDERSTATEMENT, _POOR_FIT_UNDERSTATEMENT, _POOR_FIT_RUWE = 1.05, 2.0, 1.4
_OUTLIER_SHARES, _OUTLIER_FACTORS = (0.002, 0.02), (8.0, 2.5, 1.0)
_SYSTEMATIC_MAS = 0.01  # of parallax, and per year of proper motion
_ORBITING_SHARE, _ORBITAL_SPEED_KMS = 0.1, 8.0
_FALSE_VELOCITY_SHARE, _FALSE_VELOCITY_KMS, _FALSE_VELOCITY_SIGNAL = 1e-3, 900.0, 5.0


def observe(stars: Stars, settings: Simulate, rng: np.random.Generator) -> Stars:
    """The stars that pass the sample's cuts, as `measure` gives them, with the errors of `settings.errors`."""
    stars = within_limits(stars, settings)
    seen = measure(stars, model_errors(stars, settings, rng), has_blemishes(settings), rng)
    if settings.metallicity_error_dex is not None:
        error = np.full(count(seen), settings.metallicity_error_dex)
        seen |= {"mh": rng.normal(stars["feh"], error), "mh_error": error}
    if settings.min_parallax_over_error is not None:
        seen = take(seen, seen["parallax"] >= settings.min_parallax_over_error * seen["parallax_error"])
    return seen


def measure(stars: Stars, errors: Errors, is_blemished: bool, rng: np.random.Generator) -> Stars:
    """Gaia's columns, the errors, and the truth under `true_` names. Positions get no noise: theirs is under 1 mas."""
    size = count(stars)
    noise = _correlated_noise(errors, rng) * [errors[name] for name in ASTROMETRIC_ERRORS]
    velocity = stars["radial_velocity"] + errors["radial_velocity_error"] * rng.standard_normal(size)
    g, bp, rp = (stars[band] + errors[f"{band}_error"] * rng.standard_normal(size) for band in ("g", "bp", "rp"))
    if is_blemished:
        understatement = np.where(errors["ruwe"] > _POOR_FIT_RUWE, _POOR_FIT_UNDERSTATEMENT, _UNDERSTATEMENT)
        noise *= understatement * np.take(_OUTLIER_FACTORS, np.searchsorted(_OUTLIER_SHARES, rng.random(size)))
        noise += _SYSTEMATIC_MAS * rng.standard_normal((3, size))
        _spoil_velocities(velocity, errors.get("rv_expected_sig_to_noise", np.full(size, np.nan)), rng)
    kept = ("ra", "dec", "population")
    return (
        {name if name in kept else f"true_{name}": values for name, values in stars.items()}
        | errors
        | {
            "parallax": 1 / stars["distance_kpc"] + noise[0],
            "pmra": stars["pmra"] + noise[1],
            "pmdec": stars["pmdec"] + noise[2],
            "radial_velocity": velocity,
            "phot_g_mean_mag": g,
            "phot_bp_mean_mag": bp,
            "phot_rp_mean_mag": rp,
            "bp_rp": bp - rp,
            "grvs_mag": np.where(np.isnan(velocity), np.nan, rvs_magnitude(stars["g"], stars["rp"])),
        }
    )


def _correlated_noise(errors: Errors, rng: np.random.Generator) -> np.ndarray:
    """Unit normal draws for parallax, pmra and pmdec, through the Cholesky factor of their correlation matrix."""
    first, second, third = (np.nan_to_num(errors[name]) for name in CORRELATIONS)
    a, b, c = rng.standard_normal((3, len(first)))
    own = np.sqrt(np.maximum(1 - first**2, 1e-12))
    shared = (third - first * second) / own
    rest = np.sqrt(np.maximum(1 - second**2 - shared**2, 0))
    return np.array([a, first * a + own * b, second * a + shared * b + rest * c])


def _spoil_velocities(velocity_kms: np.ndarray, signal_to_noise: np.ndarray, rng: np.random.Generator) -> None:
    """Add the orbits of unseen companions, and the false peaks of noisy spectra."""
    measured = np.flatnonzero(np.isfinite(velocity_kms))
    chance = rng.random(len(measured))
    orbiting = measured[chance > 1 - _ORBITING_SHARE]
    velocity_kms[orbiting] += rng.normal(0, _ORBITAL_SPEED_KMS, len(orbiting))
    false = measured[(chance < _FALSE_VELOCITY_SHARE) & (signal_to_noise[measured] < _FALSE_VELOCITY_SIGNAL)]
    velocity_kms[false] = rng.uniform(-_FALSE_VELOCITY_KMS, _FALSE_VELOCITY_KMS, len(false))
