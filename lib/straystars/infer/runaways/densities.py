"""The density of each star's velocity in each population, at one value of every parameter.

The Stan model needs only their sum. These parts of it give each star's membership, and show where its distance lies.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from straystars.infer.runaways.kicks import KickLaw, fixed_maxwellians, free_maxwellians
from straystars.infer.runaways.motions import SOLAR, Motions

FRACTIONS = ("disc_fraction", "outlier_fraction", "runaway_fraction")
DISPERSIONS = ("sigma_r_kms", "sigma_phi_kms", "sigma_z_kms")


class Densities(NamedTuple):
    """Each is multiplied by its population's fraction, and known up to a constant. The last axis is the stars."""

    by_population: np.ndarray  # disc, outlier, runaway
    by_maxwellian: np.ndarray  # the runaways' terms
    scales_kms: np.ndarray  # of those Maxwellians
    weights: np.ndarray
    velocity_kms: np.ndarray  # peculiar, along the axes of its covariance in the disc
    variance_kms2: np.ndarray  # along those axes
    speed_kms: np.ndarray  # of the components that are measured


def densities_at(
    motions: Motions, distance_kpc: np.ndarray, parameters: Mapping[str, float], law: KickLaw
) -> Densities:
    solar, dispersions = (np.array([parameters[name] for name in names]) for names in (SOLAR, DISPERSIONS))
    velocity, covariance = motions.peculiar_velocity(distance_kpc, solar, dispersions)
    speed = np.hypot(np.hypot(velocity[:, 0], velocity[:, 1]), velocity[:, 2] * motions.has_radial_velocity)
    variance, axes = np.linalg.eigh(covariance)
    velocity, variance = np.einsum("ni,nij->jn", velocity, axes), np.ascontiguousarray(variance.T)

    def kicked(scales_kms: np.ndarray) -> np.ndarray:
        widened = variance + scales_kms[:, None, None] ** 2
        return np.exp(-0.5 * (velocity**2 / widened).sum(axis=1)) / np.sqrt(widened.prod(axis=1))

    fixed = fixed_maxwellians(law)
    scales, weights = fixed.scales_kms, fixed.runaway
    terms = shared = kicked(scales)
    if law == "free_lognormal":
        scales, weights = free_maxwellians(parameters["kick_mu"], parameters["kick_sigma"])
        terms = kicked(scales)
    runaways = parameters.get("runaway_fraction", 0.0) * weights[:, None] * terms
    disc = parameters["disc_fraction"] * fixed.disc @ shared
    outlier = parameters["outlier_fraction"] * fixed.outlier @ shared
    by_population = np.clip([disc, outlier, runaways.sum(axis=0)], np.finfo(float).tiny, None)
    return Densities(by_population, runaways, scales, weights, velocity, variance, speed)
