"""Observatories, the Earth's motion, and astropy's time scales without the network."""

import difflib
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from straystars.config.followup import Site
from straystars.errors import InputError

if TYPE_CHECKING:
    from astropy.coordinates import EarthLocation

# Latitude and east longitude in degrees, and height in metres.
OBSERVATORIES = {
    "apache_point": (32.780, -105.820, 2798),
    "calar_alto": (37.224, -2.546, 2168),
    "cerro_pachon": (-30.241, -70.737, 2722),
    "cerro_tololo": (-30.170, -70.807, 2207),
    "haute_provence": (43.931, 5.713, 650),
    "kitt_peak": (31.963, -111.600, 2120),
    "la_palma": (28.758, -17.880, 2327),
    "la_silla": (-29.257, -70.730, 2347),
    "las_campanas": (-29.015, -70.693, 2380),
    "lick": (37.343, -121.637, 1290),
    "mauna_kea": (19.828, -155.478, 4160),
    "mcdonald": (30.672, -104.022, 2075),
    "mount_graham": (32.701, -109.889, 3221),
    "mount_hopkins": (31.688, -110.885, 2608),
    "palomar": (33.356, -116.863, 1706),
    "paranal": (-24.627, -70.405, 2635),
    "siding_spring": (-31.273, 149.061, 1149),
    "sutherland": (-32.379, 20.811, 1798),
    "xinglong": (40.393, 117.575, 950),
}

_ASTROPY_SETTINGS = threading.RLock()  # they are global, and spectra are read on threads


@contextmanager
def offline() -> Iterator[None]:
    """Use astropy's bundled Earth-rotation and leap-second tables, however old, and their last values beyond them.

    That costs at most about a second of time: nothing, for an airmass or a barycentric correction.
    """
    from astropy.utils import data, iers
    from erfa import ErfaWarning

    with (
        _ASTROPY_SETTINGS,
        data.conf.set_temp("allow_internet", False),
        iers.conf.set_temp("auto_download", False),
        iers.conf.set_temp("auto_max_age", None),
        iers.conf.set_temp("iers_degraded_accuracy", "ignore"),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", ErfaWarning)  # "dubious year"
        warnings.simplefilter("ignore", iers.IERSWarning)
        warnings.filterwarnings("ignore", "Tried to get polar motions")
        yield


def site_location(site: Site) -> "EarthLocation":
    from astropy.coordinates import EarthLocation

    if isinstance(site, str):
        name = re.sub(r"[\s-]+", "_", site.strip().lower())
        if name not in OBSERVATORIES:
            nearest = difflib.get_close_matches(name, OBSERVATORIES, n=1, cutoff=0)[0]
            raise InputError(f"Unknown site '{site}': did you mean '{nearest}', or [latitude, longitude, height]?")
        site = OBSERVATORIES[name]
    latitude, longitude, height = site
    return EarthLocation.from_geodetic(longitude, latitude, height)


def barycentric_correction_kms(ra: float, dec: float, mjd_utc: float, location: "EarthLocation | None") -> float:
    """c z_B, such that 1 + z = (1 + z_measured) (1 + z_B) (Wright & Eastman 2014).

    With no location it is that of the Earth's centre, which is within 0.47 km/s of any site's.
    """
    from astropy.coordinates import EarthLocation, SkyCoord
    from astropy.time import Time

    if location is None:
        location = EarthLocation.from_geodetic(0, 90)  # the pole moves as the centre does, and has a finite potential
    with offline():
        star = SkyCoord(ra, dec, unit="deg")
        correction = star.radial_velocity_correction(obstime=Time(mjd_utc, format="mjd"), location=location)
    return float(correction.to_value("km/s"))
