import astropy.coordinates as coord
import astropy.units as u
import numpy as np
import pytest
from astropy.constants import G
from numpy.testing import assert_allclose

from straystars.config.galaxy import Sun
from straystars.galaxy.constants import G_KPC_KMS2_PER_MSUN, KMS_PER_MAS_YR_KPC, MYR_PER_KPC_PER_KMS
from straystars.galaxy.frames import Frame, Observables, galactic_coordinates


@pytest.fixture
def stars():
    rng = np.random.default_rng(1)
    dec = np.degrees(np.arcsin(rng.uniform(-1, 1, 500)))
    motion = rng.normal(0, [[20], [20], [300]], (3, 500))
    return Observables(rng.uniform(0, 360, 500), dec, 10 ** rng.uniform(-2, 2, 500), *motion)


@pytest.mark.parametrize("sun", [Sun(), Sun(distance_kpc=8.3, height_kpc=0, velocity_kms=(14, 232.24, 7.25))])
def test_frame_equals_astropy(stars, sun):
    units = u.deg, u.deg, u.kpc, u.mas / u.yr, u.mas / u.yr, u.km / u.s
    names = "ra", "dec", "distance", "pm_ra_cosdec", "pm_dec", "radial_velocity"
    sky = coord.SkyCoord(**{name: value * unit for name, value, unit in zip(names, stars, units, strict=True)})
    expected = sky.transform_to(
        coord.Galactocentric(
            galcen_distance=sun.distance_kpc * u.kpc,
            z_sun=sun.height_kpc * u.kpc,
            galcen_v_sun=sun.velocity_kms * u.km / u.s,
        )
    )
    position, velocity = Frame.from_sun(sun).to_galactocentric(*stars)
    assert_allclose(position, expected.cartesian.xyz.to_value("kpc").T, atol=1e-9)
    assert_allclose(velocity, expected.velocity.d_xyz.to_value("km/s").T, atol=1e-7)


def test_observables_come_back(stars):
    frame = Frame.from_sun(Sun())
    assert_allclose(frame.to_observables(*frame.to_galactocentric(*stars)), stars, atol=1e-8)


def test_galactic_coordinates_equal_astropy(stars):
    expected = coord.SkyCoord(stars.ra, stars.dec, unit="deg").galactic
    assert_allclose(galactic_coordinates(stars.ra, stars.dec), (expected.l.deg, expected.b.deg), atol=1e-8)


def test_constants_equal_astropy():
    assert_allclose(G_KPC_KMS2_PER_MSUN, G.to_value("kpc km2 / (s2 Msun)"), rtol=1e-8)
    assert_allclose(KMS_PER_MAS_YR_KPC, (u.au / u.yr).to("km/s"), rtol=1e-12)
    assert_allclose(MYR_PER_KPC_PER_KMS, (u.kpc / (u.km / u.s)).to("Myr"), rtol=1e-12)


def test_the_local_standard_of_rest_is_the_sun_less_its_peculiar_motion():
    assert_allclose(Frame.from_sun(Sun()).lsr_velocity_kms, [1.8, 233.36, 0.53])
