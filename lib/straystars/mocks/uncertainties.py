"""The errors that each Gaia release quotes for a star, as columns of that name. NaN means that nothing is measured."""

from functools import cache

import numpy as np

from straystars.config.mocks import ErrorModel, Simulate
from straystars.galaxy.frames import unit_vectors
from straystars.galaxy.photometry import rvs_magnitude
from straystars.mocks.stars import Stars

Errors = dict[str, np.ndarray]

CORRELATIONS = ("parallax_pmra_corr", "parallax_pmdec_corr", "pmra_pmdec_corr")
SPECTRUM_QUALITY = ("rv_nb_transits", "rv_expected_sig_to_noise")
ASTROMETRIC_ERRORS = ("parallax_error", "pmra_error", "pmdec_error")

_PYGAIA_RELEASE = {"dr3": "dr3", "dr4": "dr4", "dr5": "dr5", "end_of_mission": "dr4"}
_ECLIPTIC_POLE = unit_vectors(270.0, 66.560709)

# Veljanoski+2019, table 2 and section 3.2.2.
_TGAS_ERRORS, _TGAS_PHOTOMETRY_MAG, _RAVE_ERROR_KMS = (0.32, 0.99, 0.83), 0.03, 1.08
_DR2_MISSION_FRACTION, _DR2_VELOCITY_ERROR_KMS, _DR2_VELOCITY_LIMIT_MAG = 22 / 60, 2.5, 12.5
_DR2_PHOTOMETRY = {
    "g": (0.04895, 1.8633, 0.0001985),
    "bp": (10**1.334, 10**1.623, 10**-1.987),
    "rp": (10**1.199, 10**1.576, 10**-3.096),
}

# The forecast's factors on the parallax error, by |sin(ecliptic latitude)|, for parallax, pmra and pmdec.
_SIN_BETA = (0.025, 0.175, 0.325, 0.475, 0.625, 0.725, 0.775, 0.975)
_SCANNING_LAW = (
    (1.180, 1.167, 1.136, 1.072, 0.970, 0.850, 0.808, 0.713),
    (0.725, 0.703, 0.662, 0.584, 0.451, 0.327, 0.386, 0.481),
    (0.542, 0.539, 0.533, 0.506, 0.461, 0.423, 0.443, 0.490),
)
_SKY_MEAN = (1.0, 0.556, 0.496)

# Fitted by eye to real DR3 rows, against G.
_G_NODES = (6.0, 11.0, 14.0, 16.0, 18.0, 20.5)
_EXCESS_OVER_FORECAST = (1.9, 1.4, 1.05, 1.0, 0.95, 0.95)
_POOR_FIT_SHARE = (0.3, 0.22, 0.14, 0.11, 0.10, 0.05)
_NO_COLOUR_SHARE = (0.0, 0.0, 0.005, 0.01, 0.03, 0.12)
_NO_VELOCITY_SHARE = 0.08
_DR3_TRANSITS, _TRANSIT_SCATTER = 18, 0.45
_SIGNAL_PER_TRANSIT = (7, 10, 12, 14), np.log([80, 17, 4, 0.9])  # G_RVS, and ln of the signal-to-noise ratio
_ERROR_SCATTER, _AXIS_SCATTER, _CORRELATION_SCATTER = 0.24, 0.12, 0.22


def model_errors(stars: Stars, settings: Simulate, rng: np.random.Generator) -> Errors:
    """Errors of astrometry, of `radial_velocity` and of `g`, `bp` and `rp`, with the correlations and `ruwe`."""
    g = stars["g"]
    errors = dict(zip(ASTROMETRIC_ERRORS, _astrometry(stars, settings.errors), strict=True))
    errors |= {f"{band}_error": _photometry_mag(band, stars, settings.errors) for band in ("g", "bp", "rp")}
    errors |= dict.fromkeys(CORRELATIONS, np.zeros_like(g)) | {"ruwe": np.ones_like(g)}
    errors["radial_velocity_error"] = _radial_velocity(stars, settings)
    if not has_blemishes(settings):
        return errors
    errors = _blemished(errors, g, settings, rng)
    is_dr3 = settings.errors == "dr3" and settings.radial_velocities == "release"
    return errors | _spectrum_quality(stars, errors["radial_velocity_error"], rng) if is_dr3 else errors


def has_blemishes(settings: Simulate) -> bool:
    return settings.blemishes and settings.errors != "none"


def has_too_few_lines(teff_k: np.ndarray, grvs_mag: np.ndarray) -> np.ndarray:
    """Stars too hot for Gaia's spectrometer to give a velocity at this magnitude."""
    return teff_k > np.where(grvs_mag > 12, 7000, 14_500)


def _photometry_mag(band: str, stars: Stars, model: ErrorModel) -> np.ndarray:
    if model in _PYGAIA_RELEASE:
        return np.interp(stars[band], *_pygaia_photometry(band, _PYGAIA_RELEASE[model]))
    if model == "dr2":
        return 1e-3 * np.sqrt(np.polyval(_DR2_PHOTOMETRY[band], _faintness(stars["g"], floor_mag=12.09)))
    return np.full_like(stars[band], _TGAS_PHOTOMETRY_MAG if model == "tgas" else 0.0)


def _astrometry(stars: Stars, model: ErrorModel) -> list[np.ndarray]:
    g = stars["g"]
    if model in ("none", "tgas"):
        return [np.full_like(g, error if model == "tgas" else 0.0) for error in _TGAS_ERRORS]
    if model == "dr2":
        parallax = 0.9965 * _forecast_parallax_error_mas(g, floor_mag=12.09) / _DR2_MISSION_FRACTION**0.5
        return [parallax, *(parallax * factor / _DR2_MISSION_FRACTION for factor in _SKY_MEAN[1:])]
    if model == "end_of_mission":
        sin_beta = np.abs(unit_vectors(stars["ra"], stars["dec"]) @ _ECLIPTIC_POLE)
        v_minus_ic = 0.9 * (stars["bp"] - stars["rp"])  # near enough for a term of 1.4% a magnitude
        mean = _forecast_parallax_error_mas(g, floor_mag=12.0) * (0.986 + 0.014 * v_minus_ic)
        return [mean * np.interp(sin_beta, _SIN_BETA, factors) for factors in _SCANNING_LAW]
    from pygaia.errors.astrometric import parallax_uncertainty, proper_motion_uncertainty

    return [1e-3 * error for error in (parallax_uncertainty(g, model), *proper_motion_uncertainty(g, model))]


def _faintness(g_mag: np.ndarray, floor_mag: float) -> np.ndarray:
    return 10 ** (0.4 * (np.maximum(g_mag, floor_mag) - 15))


def _forecast_parallax_error_mas(g_mag: np.ndarray, floor_mag: float) -> np.ndarray:
    return 1e-3 * np.sqrt(np.polyval((32.732, 680.766, -1.631), _faintness(g_mag, floor_mag)))


@cache
def _pygaia_photometry(band: str, release: str) -> tuple[np.ndarray, np.ndarray]:
    from pygaia.errors.photometric import magnitude_uncertainty

    magnitudes = np.linspace(4, 21, 35)
    return magnitudes, 1e-3 * magnitude_uncertainty(band, magnitudes, release)


def _radial_velocity(stars: Stars, settings: Simulate) -> np.ndarray:
    g, model = stars["g"], settings.errors
    error = np.full_like(g, np.nan)
    if settings.radial_velocities == "none":
        return error
    if model == "none":
        return np.zeros_like(g)
    if model == "dr2":
        error[(g <= _DR2_VELOCITY_LIMIT_MAG) & (stars["teff_k"] > 3550) & (stars["teff_k"] < 6900)] = (
            _DR2_VELOCITY_ERROR_KMS
        )
    elif model != "tgas":
        error = _pygaia_radial_velocity(stars, _PYGAIA_RELEASE[model])
    if settings.radial_velocities == "all":
        error[np.isnan(error)] = _RAVE_ERROR_KMS if model == "tgas" else _DR2_VELOCITY_ERROR_KMS
    return error


def _pygaia_radial_velocity(stars: Stars, release: str) -> np.ndarray:
    from pygaia.errors.spectroscopic import radial_velocity_uncertainty

    grvs = rvs_magnitude(stars["g"], stars["rp"])
    bright = np.flatnonzero(grvs <= (14 if release == "dr3" else 16))
    teff_k, logg = stars["teff_k"][bright], stars["logg"][bright]
    error = np.full_like(grvs, np.nan)
    error[bright] = radial_velocity_uncertainty(grvs[bright], teff_k, logg, release)
    # PyGaia has no entry for such stars as those of the horizontal branch, which Gaia does measure.
    gap = bright[np.isnan(error[bright]) & (logg < 5.5)]
    error[gap] = radial_velocity_uncertainty(grvs[gap], stars["teff_k"][gap], np.full(len(gap), 4.5), release)
    error[has_too_few_lines(stars["teff_k"], grvs)] = np.nan
    return error


def _blemished(errors: Errors, g_mag: np.ndarray, settings: Simulate, rng: np.random.Generator) -> Errors:
    size = len(g_mag)
    node = np.interp(g_mag, _G_NODES, np.arange(len(_G_NODES)))

    def at_magnitude(values: tuple[float, ...]) -> np.ndarray:
        return np.interp(node, np.arange(len(values)), values)

    ruwe = rng.normal(1.01, 0.05, size)
    poor = np.flatnonzero(rng.random(size) < at_magnitude(_POOR_FIT_SHARE))
    ruwe[poor] += rng.lognormal(np.interp(g_mag[poor], (13, 20.5), (0, -1.8)), 1.1)
    scale = at_magnitude(_EXCESS_OVER_FORECAST) * rng.lognormal(0, _ERROR_SCATTER, size) * ruwe**0.8
    blemished = {
        name: errors[name] * scale * (1 if name == "parallax_error" else rng.lognormal(0, _AXIS_SCATTER, size))
        for name in ASTROMETRIC_ERRORS
    }
    # Two correlations and a partial one may take any values, and still make a valid matrix.
    first, second, partial = np.tanh(rng.normal(0, _CORRELATION_SCATTER, (3, size)))
    third = first * second + partial * np.sqrt((1 - first**2) * (1 - second**2))
    velocity = errors["radial_velocity_error"].copy()
    measured = np.flatnonzero(np.isfinite(velocity))
    velocity[measured] *= rng.lognormal(0, 0.35, len(measured))
    if settings.radial_velocities == "release":
        velocity[measured[rng.random(len(measured)) < _NO_VELOCITY_SHARE]] = np.nan
    lost = np.where(rng.random(size) < at_magnitude(_NO_COLOUR_SHARE), np.nan, 1)
    return (
        errors
        | blemished
        | dict(zip(CORRELATIONS, (first, second, third), strict=True))
        | {"ruwe": ruwe, "radial_velocity_error": velocity}
        | {"bp_error": errors["bp_error"] * lost, "rp_error": errors["rp_error"] * lost}
    )


def _spectrum_quality(stars: Stars, velocity_error_kms: np.ndarray, rng: np.random.Generator) -> Errors:
    measured = np.flatnonzero(np.isfinite(velocity_error_kms))
    transits, signal = np.full((2, len(velocity_error_kms)), np.nan)
    transits[measured] = 1 + np.ceil(rng.lognormal(np.log(_DR3_TRANSITS - 1), _TRANSIT_SCATTER, len(measured)))
    grvs = rvs_magnitude(stars["g"][measured], stars["rp"][measured])
    signal[measured] = np.sqrt(transits[measured]) * np.exp(np.interp(grvs, *_SIGNAL_PER_TRANSIT))
    return dict(zip(SPECTRUM_QUALITY, (transits, signal), strict=True))
