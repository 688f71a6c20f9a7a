"""The published corrections to the astrometry of EDR3 and DR3, as one pass over the rows."""

import numpy as np

from straystars.catalogue.releases import coefficients
from straystars.kernel import kernel

G_RANGE_MAG = (6.0, 21.0)
NU_EFF_RANGE = (1.1, 1.9)
PSEUDOCOLOUR_RANGE = (1.24, 1.72)

_SIN_OBLIQUITY, _COS_OBLIQUITY = np.sin(np.radians(23.4392794)), np.cos(np.radians(23.4392794))
_SPIN_FAINTEST_MAG = 13.0


def zero_point_mas(
    ra: np.ndarray, dec: np.ndarray, g_mag: np.ndarray, nu_eff: np.ndarray, pseudocolour: np.ndarray, bp_rp: np.ndarray
) -> np.ndarray:
    """Z5 or Z6 of Lindegren+2021, to subtract from the parallax. NaN without a magnitude or any colour.

    Gaia gives `nu_eff` for five-parameter solutions and `pseudocolour` for six. With neither, Z5 is taken at the
    wavenumber that BP - RP implies. Beyond the calibrated range the value at its edge is used.
    """
    five, six = coefficients("zero_point_5"), coefficients("zero_point_6")
    arrays = [np.require(values, np.float64, "C").view() for values in (ra, dec, g_mag, nu_eff, pseudocolour, bp_rp)]
    for array in arrays:
        array.flags.writeable = False  # or numba would compile once for each mixture of read-only and writeable
    return _zero_points(*arrays, five, six, np.empty(len(ra)))


@kernel
def _zero_points(
    ra: np.ndarray,
    dec: np.ndarray,
    g_mag: np.ndarray,
    nu_eff: np.ndarray,
    pseudocolour: np.ndarray,
    bp_rp: np.ndarray,
    five: np.ndarray,
    six: np.ndarray,
    result: np.ndarray,
) -> np.ndarray:
    for row in range(len(ra)):
        is_six = np.isnan(nu_eff[row]) and not np.isnan(pseudocolour[row])
        wavenumber = pseudocolour[row] if is_six else nu_eff[row]
        if np.isnan(wavenumber):
            wavenumber = 1.76 - 1.61 / np.pi * np.arctan(0.531 * bp_rp[row])
        if np.isnan(wavenumber + g_mag[row]):
            result[row] = np.nan
            continue
        lowest, highest = PSEUDOCOLOUR_RANGE if is_six else NU_EFF_RANGE
        wavenumber = min(max(wavenumber, lowest), highest)
        # Single precision gives the latitude to 1e-7, far finer than the calibration, in half the time.
        alpha, delta = np.float32(np.radians(ra[row])), np.float32(np.radians(dec[row]))
        sin_beta = np.sin(delta) * _COS_OBLIQUITY - np.cos(delta) * np.sin(alpha) * _SIN_OBLIQUITY

        knot = 0
        for edge in range(1, len(five) - 1):
            knot += g_mag[row] >= five[edge, 0]
        step = min(max((g_mag[row] - five[knot, 0]) / (five[knot + 1, 0] - five[knot, 0]), 0.0), 1.0)
        c1 = min(max(wavenumber - 1.48, -0.24), 0.24)
        c2 = min(max(1.48 - wavenumber, 0.0), 0.24) ** 3
        c3, c4 = min(wavenumber - 1.24, 0.0), max(wavenumber - 1.72, 0.0)
        b2 = sin_beta**2 - 1 / 3
        total = 0.0
        for term, basis in enumerate((1.0, sin_beta, b2, c1, c1 * sin_beta, c1 * b2, c2, c3, c4)):
            low = six[knot, term + 1] if is_six else five[knot, term + 1]
            high = six[knot + 1, term + 1] if is_six else five[knot + 1, term + 1]
            total += (low + step * (high - low)) * basis
        result[row] = total / 1000
    return result


def parallax_error_factor(g_mag: np.ndarray) -> np.ndarray:
    """True error over stated error (El-Badry+2021, eq. 16), held at its end values outside 7 < G < 21."""
    g = np.clip(g_mag, 7.0, 21.0)
    return 0.21 * np.exp(-(((g - 12.65) / 0.9) ** 2)) + 1.141 + 0.0040 * g - 0.00062 * g**2


def spin_bias_mas_yr(ra: np.ndarray, dec: np.ndarray, g_mag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the spin of the bright stars' frame adds to pmra and pmdec (Cantat-Gaudin & Brandt 2021); 0 from G = 13."""
    table = coefficients("spin")
    bright = np.flatnonzero(g_mag < _SPIN_FAINTEST_MAG)
    x, y, z = table[np.searchsorted(table[1:, 0], g_mag[bright], side="right"), 1:].T / 1000
    alpha, delta = np.radians(ra[bright]), np.radians(dec[bright])
    eastward, northward = np.zeros(len(ra)), np.zeros(len(ra))
    eastward[bright] = np.cos(delta) * z - np.sin(delta) * (np.cos(alpha) * x + np.sin(alpha) * y)
    northward[bright] = np.sin(alpha) * x - np.cos(alpha) * y
    return eastward, northward
