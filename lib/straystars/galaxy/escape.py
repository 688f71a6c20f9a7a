"""The measured escape speed of Williams+2017: v_esc(r) = v0 (r / 8.5 kpc)^(-alpha / 2), with r the spherical radius."""

import numpy as np
from numpy.typing import ArrayLike

MEASURED_WITHIN_KPC = 50.0  # beyond it the curve is an extrapolation

_PIVOT_KPC = 8.5
_LOCAL_KMS, _LOCAL_ABOVE_KMS, _LOCAL_BELOW_KMS = 521.0, 46.0, 30.0
_SLOPE, _SLOPE_ERROR = 0.37, 0.09


def escape_speed_kms(radius_kpc: ArrayLike, speed_sigma: ArrayLike = 0.0, slope_sigma: ArrayLike = 0.0) -> np.ndarray:
    """The curve at a spherical radius, with v0 and alpha moved from their medians by so many standard deviations.

    Standard normal draws of the two give the curve's uncertainty. Their covariance is taken as zero.
    """
    sigma = np.asarray(speed_sigma)
    local = _LOCAL_KMS + sigma * np.where(sigma > 0, _LOCAL_ABOVE_KMS, _LOCAL_BELOW_KMS)
    return local * (np.asarray(radius_kpc) / _PIVOT_KPC) ** (-(_SLOPE + _SLOPE_ERROR * np.asarray(slope_sigma)) / 2)
