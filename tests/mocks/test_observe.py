import numpy as np
import pandas as pd
import pytest

from straystars.config.mocks import Simulate
from straystars.mocks.draws import BlockDraws
from straystars.mocks.observe import observe


def seen(g_mag, size=1, teff_k=5500, **settings):
    values = {"ra": 270, "dec": 66.56, "distance_kpc": 1, "pmra": 5, "pmdec": -3, "radial_velocity": 20, "feh": -1}
    values |= {"g": g_mag, "bp": g_mag + 0.3, "rp": g_mag - 0.5, "teff_k": teff_k, "logg": 4.4}
    stars = {name: np.full(size, float(value)) for name, value in values.items()}
    return pd.DataFrame(observe(stars, Simulate(**settings), BlockDraws(np.random.default_rng(0), size)))


def pulls(stars):
    truths = {"parallax": 1, "pmra": 5, "pmdec": -3}
    return np.array([(stars[name] - truth) / stars[f"{name}_error"] for name, truth in truths.items()])


@pytest.mark.parametrize(
    ("model", "g_mag", "published"),
    [
        ("tgas", 11, (0.32, 0.99, 0.83)),
        ("dr2", 17, (0.123, 0.187, 0.167)),
        ("dr3", 17, 0.07926 * np.array([1, 1.03, 0.89])),
        ("dr4", 17, 0.07926 * 0.749 * np.array([1, 0.58, 0.50])),
        ("dr5", 17, 0.07926 * 0.527 * np.array([1, 0.29, 0.25])),
        ("end_of_mission", 15, 0.0266 * np.array([0.713, 0.481, 0.490])),  # at the ecliptic pole
    ],
)
def test_errors_are_the_published_ones(model, g_mag, published):
    star = seen(g_mag, errors=model, blemishes=False).iloc[0]
    assert (star.parallax_error, star.pmra_error, star.pmdec_error) == pytest.approx(tuple(published), rel=0.01)


def test_without_errors_the_truth_is_seen():
    star = seen(19, errors="none", metallicity_error_dex=0).iloc[0]
    assert (star.parallax, star.pmra, star.radial_velocity, star.mh, star.parallax_error) == (1, 5, 20, -1, 0)


@pytest.mark.parametrize(
    ("g_mag", "teff_k", "settings", "is_measured"),
    [
        (14, 5500, {}, True),
        (15, 5500, {}, False),
        (10, 9000, {}, True),
        (14, 9000, {}, False),
        (8, 16000, {}, False),
        (16, 5500, {"errors": "dr4"}, True),
        (12, 5500, {"errors": "dr2"}, True),
        (13, 5500, {"errors": "dr2"}, False),
        (9, 5500, {"errors": "tgas"}, False),
        (20, 20000, {"radial_velocities": "all"}, True),
        (9, 5500, {"radial_velocities": "none"}, False),
    ],
)
def test_a_velocity_exists_only_where_the_release_has_one(g_mag, teff_k, settings, is_measured):
    stars = seen(g_mag, 5, teff_k, blemishes=False, **settings)
    assert (stars[["radial_velocity", "radial_velocity_error"]].notna() == is_measured).all(axis=None)


def test_clean_noise_is_gaussian_and_real_noise_has_tails():
    clean, real = (pulls(seen(18, 50_000, blemishes=blemishes)) for blemishes in (False, True))
    assert clean.std(axis=1) == pytest.approx(1, abs=0.01)
    assert (np.abs(clean) > 5).mean() < 2e-5 < 1e-3 < (np.abs(real) > 5).mean()


def test_noise_follows_each_stars_own_correlations():
    stars = seen(19, 50_000)
    parallax, pmra, pmdec = np.sign(pulls(stars))
    for product, name in (
        (parallax * pmra, "parallax_pmra"),
        (parallax * pmdec, "parallax_pmdec"),
        (pmra * pmdec, "pmra_pmdec"),
    ):
        expected = 2 / np.pi * np.arcsin(stars[f"{name}_corr"])  # Sheppard's formula
        assert np.polyfit(expected, product, 1)[0] == pytest.approx(1, abs=0.12)


def test_false_velocities_have_the_low_signal_that_vetting_flags():
    stars = seen(14.4, 60_000)
    false = stars[(stars.radial_velocity - 20).abs() > 150]
    assert len(false) > 5
    assert (false.rv_expected_sig_to_noise < 5).all()
