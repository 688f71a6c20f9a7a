"""Velocities of field stars: rotating, lagging, roughly Gaussian, and always bound."""

import numpy as np

from straystars.galaxy.components import COMPONENTS
from straystars.galaxy.escape import escape_speed_kms
from straystars.galaxy.frames import Frame
from straystars.mocks.stars import length

_ROTATION_SLOPE_KMS_PER_KPC = -1.7  # Eilers+2019
_ROTATION_CORE_KPC = 1.5
_DISPERSION_LENGTH_KPC = 10.0  # d ln(sigma^2) / dR = -0.2 / kpc (Robin+2003)
_LAG_KMS_PER_KPC_OF_HEIGHT = 12.0
_LAGGING_SKEW = 0.12  # more disc stars trail the mean rotation than lead it
_HEATED_SHARE, _HEATED_FACTOR = 0.03, 1.8  # the wings of the thin disc's velocities
_FASTEST_SHARE_OF_ESCAPE = 0.95

_DISPERSIONS_KMS = np.array([component.dispersions_kms for component in COMPONENTS]).T
_SCALE_LENGTH_KPC = np.array([component.scale_length_kpc for component in COMPONENTS])
_IS_THIN = np.array([component.population == "thin_disc" for component in COMPONENTS])
_ROTATION_KMS = np.array([component.rotation_kms for component in COMPONENTS])


def circular_speed_kms(radius_kpc: np.ndarray, frame: Frame) -> np.ndarray:
    """A rotation curve that rises through the bulge, then falls gently through the local standard of rest."""
    sun_kpc = -frame.sun_position_kpc[0]
    level = frame.lsr_velocity_kms[1] + _ROTATION_SLOPE_KMS_PER_KPC * (np.minimum(radius_kpc, 25) - sun_kpc)
    return level * np.tanh(radius_kpc / _ROTATION_CORE_KPC)


def field_velocities_kms(
    component: np.ndarray, position_kpc: np.ndarray, frame: Frame, rng: np.random.Generator
) -> np.ndarray:
    """Galactocentric velocities of stars of these components (indices into COMPONENTS) at these places."""
    velocity = np.empty_like(position_kpc)
    is_disc = _SCALE_LENGTH_KPC[component] > 0
    for chosen, draw in ((np.flatnonzero(is_disc), _disc), (np.flatnonzero(~is_disc), _spheroid)):
        velocity[chosen] = draw(component[chosen], position_kpc[chosen], frame, rng)
    limit = _FASTEST_SHARE_OF_ESCAPE * escape_speed_kms(length(position_kpc))
    again = np.flatnonzero(length(velocity) > limit)
    if len(again):
        velocity[again] = field_velocities_kms(component[again], position_kpc[again], frame, rng)
    return velocity


def _disc(component: np.ndarray, position_kpc: np.ndarray, frame: Frame, rng: np.random.Generator) -> np.ndarray:
    x, y, z = position_kpc.T
    radius = np.sqrt(x * x + y * y)
    heating = np.exp((-frame.sun_position_kpc[0] - np.clip(radius, 2, 14)) / _DISPERSION_LENGTH_KPC)
    heating *= np.where(rng.random(len(x)) < _HEATED_SHARE * _IS_THIN[component], _HEATED_FACTOR, 1)
    radial, along, vertical = _DISPERSIONS_KMS[:, component] * heating
    circular = circular_speed_kms(radius, frame)
    # Stromberg's asymmetric drift, as in Robin+2003.
    gradients = radius * (1 / _SCALE_LENGTH_KPC[component] + 2 / _DISPERSION_LENGTH_KPC)
    lag = (radial**2 * (gradients - 2) + along**2 + vertical**2) / (2 * circular)
    mean = circular - np.clip(lag + _LAG_KMS_PER_KPC_OF_HEIGHT * np.abs(z), 0, 0.8 * circular)
    first, second, third = rng.standard_normal((3, len(x)))
    outwards, forwards = radial * first, mean + along * (second - _LAGGING_SKEW * (second**2 - 1))
    return np.stack(
        [(outwards * x + forwards * y) / radius, (outwards * y - forwards * x) / radius, vertical * third], 1
    )


def _spheroid(component: np.ndarray, position_kpc: np.ndarray, _: Frame, rng: np.random.Generator) -> np.ndarray:
    """The ellipsoid points at the centre."""
    x, y, z = position_kpc.T
    radius, distance = np.sqrt(x * x + y * y), length(position_kpc)
    radial, forwards, polar = _DISPERSIONS_KMS[:, component] * rng.standard_normal((3, len(x)))
    forwards += _ROTATION_KMS[component] * np.tanh(radius / _ROTATION_CORE_KPC)
    outwards, upwards = (radial * radius - polar * z) / distance, (radial * z + polar * radius) / distance
    return np.stack([(outwards * x + forwards * y) / radius, (outwards * y - forwards * x) / radius, upwards], 1)
