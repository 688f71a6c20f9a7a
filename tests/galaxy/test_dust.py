import numpy as np
import pytest
from scipy.integrate import quad

from straystars.galaxy.dust import band_extinction, extinction_a0


def by_direct_integration(l_deg, b_deg, distance_kpc):
    l, b = np.radians([l_deg, b_deg])

    def per_kpc(s):
        radius = np.hypot(8.2 - s * np.cos(b) * np.cos(l), s * np.cos(b) * np.sin(l))
        return 1.2 * np.exp(-(radius - 8.2) / 4.2 - abs(s * np.sin(b)) / 0.088)

    return quad(per_kpc, 0, distance_kpc, points=np.geomspace(1e-3, 1, 20) * distance_kpc, limit=200)[0]


@pytest.mark.parametrize("sight_line", [(0, 0, 8), (0, 0, 100), (30, 2, 5), (180, -10, 0.1), (270, 90, 50), (5, 1, 20)])
def test_extinction_equals_direct_integration(sight_line):
    assert extinction_a0(*sight_line) == pytest.approx(by_direct_integration(*sight_line), rel=0.02)


def test_bands_have_the_published_ratios():
    ratios = [band_extinction(band, 1e-3, 0.8) / 1e-3 for band in ("g", "bp", "rp")]
    assert ratios == pytest.approx([0.876, 1.074, 0.648], abs=1e-3)


@pytest.mark.parametrize("band", ["g", "bp", "rp"])
def test_more_dust_never_brightens_a_star(band):
    dimming = band_extinction(band, np.linspace(0, 60, 200)[:, None], np.linspace(-1, 5, 30))
    assert (np.diff(dimming, axis=0) > 0).all()


def test_redder_stars_lose_less_of_g_over_the_whole_range_of_the_law():
    assert (np.diff(band_extinction("g", 1.0, np.linspace(-0.5, 2.5, 13))) < 0).all()
