"""A catalogue's measurements in each star's own basis: along longitude, along latitude and along the line of sight.

Given its distance d, a star's parallax error is known, and with it the part of the proper-motion error that is
correlated with it. What is left is a measured velocity, linear in d, with a covariance that grows as d^2.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from straystars.catalogue.columns import floats
from straystars.galaxy.constants import KMS_PER_MAS_YR_KPC
from straystars.galaxy.frames import ICRS_TO_GALACTIC, galactic_coordinates, icrs_basis

# Circular speed (km/s), the Sun's radius (kpc) and its U, V, W (km/s), with statistical and systematic errors
# in quadrature: Schoenrich+2010 and Schoenrich 2012, as Boubert & Evans 2018 quote them.
SOLAR = ("circular_speed_kms", "sun_radius_kpc", "sun_u_kms", "sun_v_kms", "sun_w_kms")
SOLAR_MEAN = np.array([238.0, 8.27, 11.1, 12.24, 7.25])
SOLAR_ERROR = np.hypot([9.0, 0.29, 0.75, 0.47, 0.37], [0.0, 0.0, 1.0, 2.0, 0.5])

ASTROMETRY = ("parallax", "pmra", "pmdec")
CORRELATIONS = {"parallax_pmra_corr": (0, 1), "parallax_pmdec_corr": (0, 2), "pmra_pmdec_corr": (1, 2)}

# A missing radial velocity or parallax is one with an error, in km/s or mas, so large that it favours nothing.
_MISSING_ERROR = 1e6


@dataclass(frozen=True)
class Motions:
    """Arrays with one row a star. At distance d the measured velocity is `slope * d + offset`."""

    longitude_rad: np.ndarray
    latitude_rad: np.ndarray
    parallax: np.ndarray
    parallax_error: np.ndarray
    outside_distance_kpc: np.ndarray
    outside_precision: np.ndarray  # one over its error; zero where there is none
    slope: np.ndarray  # (stars, 2), km/s/kpc
    offset: np.ndarray  # (stars, 2), km/s
    noise: np.ndarray  # (stars, 2, 2), (km/s/kpc)^2
    radial_velocity: np.ndarray
    radial_variance: np.ndarray
    weight: np.ndarray  # of its velocity in the likelihood: below one in a comoving group

    @classmethod
    def of(cls, stars: pa.Table) -> "Motions":
        ra, dec, parallax = floats(stars, "ra"), floats(stars, "dec"), np.nan_to_num(floats(stars, "parallax"))
        longitude, latitude = galactic_coordinates(ra, dec)
        equatorial = np.stack(icrs_basis(ra, dec)[1:], axis=1) @ ICRS_TO_GALACTIC.T
        turn = KMS_PER_MAS_YR_KPC * np.stack(icrs_basis(longitude, latitude)[1:], axis=1) @ equatorial.mT

        covariance = astrometric_covariance(stars)
        per_parallax = covariance[:, 1:, 0] / covariance[:, :1, 0]
        remaining = covariance[:, 1:, 1:] - per_parallax[:, :, None] * covariance[:, None, 0, 1:]
        proper_motion = np.column_stack([floats(stars, "pmra"), floats(stars, "pmdec")])
        velocity = floats(stars, "radial_velocity")
        is_missing = np.isnan(velocity)
        outside_kpc = floats(stars, "spec_distance_pc") / 1000
        return cls(
            np.radians(longitude),
            np.radians(latitude),
            parallax,
            np.sqrt(covariance[:, 0, 0]),
            outside_distance_kpc=np.nan_to_num(outside_kpc),
            outside_precision=np.where(np.isnan(outside_kpc), 0.0, 1000 / floats(stars, "spec_distance_pc_error")),
            slope=_times(turn, proper_motion - per_parallax * parallax[:, None]),
            offset=_times(turn, per_parallax),
            noise=turn @ remaining @ turn.mT,
            radial_velocity=np.where(is_missing, 0.0, velocity),
            radial_variance=np.where(is_missing, _MISSING_ERROR, floats(stars, "radial_velocity_error")) ** 2,
            weight=np.ones(stars.num_rows),
        )

    def rows(self, chosen: np.ndarray) -> "Motions":
        return Motions(**{name: values[chosen] for name, values in vars(self).items()})

    @property
    def has_radial_velocity(self) -> np.ndarray:
        return self.radial_variance < _MISSING_ERROR**2

    def peculiar_velocity(
        self, distance_kpc: np.ndarray, solar: np.ndarray, dispersions_kms: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Measured velocity less the disc's flat rotation, in km/s, and the covariance it has in a disc star."""
        circular_kms, sun_radius_kpc = solar[:2]
        outward, along_l, along_b = icrs_basis(np.degrees(self.longitude_rad), np.degrees(self.latitude_rad))
        basis = np.stack([along_l, along_b, outward], axis=1)
        away = distance_kpc[:, None] * outward * [1, 1, 0] - [sun_radius_kpc, 0, 0]
        away /= np.linalg.norm(away, axis=1, keepdims=True)
        up = np.broadcast_to([0.0, 0.0, 1.0], away.shape)
        axes = basis @ np.stack([away, np.cross(away, up), up], axis=2)

        measured = np.column_stack([self.slope * distance_kpc[:, None] + self.offset, self.radial_velocity])
        covariance = axes * np.square(dispersions_kms) @ axes.mT
        covariance[:, :2, :2] += self.noise * distance_kpc[:, None, None] ** 2
        covariance[:, 2, 2] += self.radial_variance
        return measured + basis @ sun_velocity_kms(solar) - circular_kms * axes[:, :, 1], covariance

    def log_distance_density(self, distance_kpc: np.ndarray, length_kpc: float) -> np.ndarray:
        """Per unit of ln(distance) and up to a constant, from the parallax and the prior or the outside distance."""
        prior = (self.outside_precision == 0) * (2 * np.log(distance_kpc) - distance_kpc / length_kpc)
        misses = ((self.parallax - 1 / distance_kpc) / self.parallax_error) ** 2
        misses += ((distance_kpc - self.outside_distance_kpc) * self.outside_precision) ** 2
        return np.log(distance_kpc) + prior - misses / 2

    def rough_distances(self) -> tuple[np.ndarray, np.ndarray]:
        """Each distance's most likely value in kpc and its relative width, leaving its motion aside."""
        length_kpc, has_prior = 0.5, self.outside_precision == 0
        for _ in range(12):
            near, far = np.full((2, len(self.parallax)), [[1e-4], [1e3]])
            for _ in range(25):
                distance = np.sqrt(near * far)
                pull = (self.parallax - 1 / distance) / (distance * self.parallax_error**2)
                pull += distance * (distance - self.outside_distance_kpc) * self.outside_precision**2
                is_rising = 1 + has_prior * (2 - distance / length_kpc) - pull > 0
                near, far = np.where(is_rising, distance, near), np.where(is_rising, far, distance)
            length_kpc = min(distance.mean() / 3, 3.0)
        curvature = has_prior * distance / length_kpc + (distance * self.outside_precision) ** 2
        return distance, (curvature + (distance * self.parallax_error) ** -2) ** -0.5


def sun_velocity_kms(solar: np.ndarray) -> np.ndarray:
    return solar[2:] + np.array([0.0, solar[0], 0.0])


def astrometric_covariance(stars: pa.Table) -> np.ndarray:
    """Of parallax, pmra and pmdec, with shape (stars, 3, 3). A missing correlation is zero."""
    errors = np.column_stack([floats(stars, f"{name}_error") for name in ASTROMETRY])
    errors[np.isnan(floats(stars, "parallax")), 0] = _MISSING_ERROR
    correlation = np.tile(np.eye(3), (stars.num_rows, 1, 1))
    for name, (row, column) in CORRELATIONS.items():
        correlation[:, row, column] = correlation[:, column, row] = np.nan_to_num(floats(stars, name))
    return correlation * errors[:, :, None] * errors[:, None, :]


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("nij,nj->ni", matrices, vectors)
