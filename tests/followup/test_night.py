import datetime
import socket

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import AltAz, SkyCoord
from astropy.time import Time

from straystars.errors import InputError
from straystars.followup.night import plan_night, visibility
from straystars.followup.sites import barycentric_correction_kms, offline, site_location


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*_, **__):
        pytest.fail("something tried to reach the network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("site", "date"), [("La Palma", "2016-10-05"), ("siding_spring", "2045-06-30")])
def test_airmass_agrees_with_astropy_in_and_beyond_its_tables(site, date):
    night = plan_night(site, datetime.date.fromisoformat(date), -18)
    rng = np.random.default_rng(0)
    ra, dec = rng.uniform(0, 360, 60), np.degrees(np.arcsin(rng.uniform(-1, 1, 60)))
    seen = visibility(night, ra, dec, 2.0)
    with offline():
        frame = AltAz(obstime=Time(night.times_utc), location=site_location(site))
        altitude = SkyCoord(ra[:, None] * u.deg, dec[:, None] * u.deg).transform_to(frame).alt
    up = seen.hours_up > 0
    assert 10 < up.sum() < 50
    np.testing.assert_allclose(seen.hours_up, (altitude.deg >= 30).sum(axis=1) / 30, atol=0.04)
    np.testing.assert_allclose(seen.best_airmass[up], 1 / np.sin(altitude.rad.max(axis=1))[up], atol=1e-3)
    assert ((seen.up_from_utc <= seen.best_utc) & (seen.best_utc <= seen.up_until_utc))[up].all()


@pytest.mark.parametrize(
    ("site", "first_hour_utc"), [("mauna_kea", "2027-03-21T05"), ("siding_spring", "2027-03-20T09")]
)
def test_the_night_follows_the_local_date(site, first_hour_utc):
    night = plan_night(site, datetime.date(2027, 3, 20), -18)
    assert str(night.times_utc[0]).startswith(first_hour_utc)
    assert night.moon_lit > 0.95  # it is full on the 22nd


def test_the_midnight_sun_and_an_unknown_site_are_named():
    with pytest.raises(InputError, match="Sun stays above"):
        plan_night((78.0, 15.0, 0.0), datetime.date(2027, 6, 21), -18)
    with pytest.raises(InputError, match="did you mean 'paranal'"):
        site_location("paranel")


def test_the_earth_moves_towards_longitude_270_at_the_march_equinox():
    towards, away = (barycentric_correction_kms(*place, 61484.8, None) for place in ((270, -23.44), (90, 23.44)))
    assert (towards, away) == pytest.approx((29.9, -29.9), abs=0.1)
