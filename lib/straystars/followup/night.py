"""One night at one site: when it is dark, and how high each star stands."""

import datetime
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from straystars.catalogue.match import separation_arcsec
from straystars.config.followup import Site
from straystars.errors import InputError
from straystars.followup.sites import offline, site_location

STEP_MINUTES = 2

_STARS_AT_ONCE = 4096


@dataclass(frozen=True)
class Night:
    """The dark moments of a night, `STEP_MINUTES` apart."""

    times_utc: np.ndarray  # datetime64[m]
    sidereal_deg: np.ndarray  # local apparent sidereal time
    latitude_deg: float
    moon_ra: np.ndarray  # seen from the site, on ICRS axes
    moon_dec: np.ndarray
    moon_lit: float  # share of the disc, at mid-night
    epoch: float  # Julian year of mid-night


class Visibility(NamedTuple):
    """For each star. Times mean nothing where `hours_up` is 0. Airmass is sec z, without refraction."""

    hours_up: np.ndarray
    up_from_utc: np.ndarray
    up_until_utc: np.ndarray
    best_utc: np.ndarray
    best_airmass: np.ndarray
    moon_separation_deg: np.ndarray  # at the best time


def plan_night(site: Site, date: datetime.date, sun_altitude_deg: float) -> Night:
    """The night that follows local noon of `date`."""
    from astropy.coordinates import AltAz, get_body, get_sun
    from astropy.time import Time

    location = site_location(site)
    noon = np.datetime64(date, "m") + round(720 - 4 * location.lon.deg)
    times = noon + np.arange(0, 1440, STEP_MINUTES)
    with offline():
        clock = Time(times, location=location)
        is_dark = get_sun(clock).transform_to(AltAz(obstime=clock, location=location)).alt.deg < sun_altitude_deg
        if not is_dark.any():
            raise InputError(
                f"The Sun stays above {sun_altitude_deg:g} degrees all night on {date}: raise observe.sun_altitude_deg."
            )
        clock, middle = clock[is_dark], is_dark.sum() // 2
        moon, sun = get_body("moon", clock), get_sun(clock[middle])
        elongation = separation_arcsec(moon.ra.deg[middle], moon.dec.deg[middle], sun.ra.deg, sun.dec.deg) / 3600
        return Night(
            times_utc=times[is_dark],
            sidereal_deg=clock.sidereal_time("apparent").deg,
            latitude_deg=float(location.lat.deg),
            moon_ra=moon.ra.deg,
            moon_dec=moon.dec.deg,
            moon_lit=float((1 - np.cos(np.radians(elongation))) / 2),
            epoch=float(clock[middle].jyear),
        )


def visibility(night: Night, ra: np.ndarray, dec: np.ndarray, max_airmass: float) -> Visibility:
    """When stars at these ICRS positions are above the airmass limit in the dark."""
    from astropy.coordinates import TETE, SkyCoord
    from astropy.time import Time

    with offline():
        apparent = SkyCoord(ra, dec, unit="deg").transform_to(TETE(obstime=Time(night.epoch, format="jyear")))
    latitude = np.radians(night.latitude_deg)
    steps_up, first, last, best = np.zeros((4, len(ra)), int)
    highest = np.zeros(len(ra))
    for start in range(0, len(ra), _STARS_AT_ONCE):
        some = slice(start, start + _STARS_AT_ONCE)
        hour_angle = np.radians(night.sidereal_deg) - apparent.ra.rad[some, None]
        declination = apparent.dec.rad[some, None]
        cos_zenith = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * np.cos(declination) * np.cos(
            hour_angle
        )
        is_up = cos_zenith >= 1 / max_airmass
        steps_up[some], first[some], last[some] = is_up.sum(1), is_up.argmax(1), -1 - is_up[:, ::-1].argmax(1)
        best[some], highest[some] = cos_zenith.argmax(1), cos_zenith.max(1)
    return Visibility(
        hours_up=steps_up * STEP_MINUTES / 60,
        up_from_utc=night.times_utc[first],
        up_until_utc=night.times_utc[last],
        best_utc=night.times_utc[best],
        best_airmass=1 / np.where(highest > 0, highest, np.nan),
        moon_separation_deg=separation_arcsec(ra, dec, night.moon_ra[best], night.moon_dec[best]) / 3600,
    )
