"""A real catalogue with mock stars among its rows, for training and testing on real false positives.

Each mock is the twin of a real star picked at random, its host. It has the host's magnitudes, errors and quality
indicators, and lies beside it on the sky at the distance where it would be that bright. So the mocks and the real
stars have the same distribution in everything but parallax and motion.
"""

import numpy as np
import pyarrow as pa

from straystars.catalogue.columns import floats
from straystars.catalogue.tables import fitted
from straystars.catalogue.vetting import usable
from straystars.config import Config
from straystars.config.mocks import Simulate
from straystars.errors import InputError
from straystars.galaxy.dust import LOCAL_MAG_PER_KPC, extinction_a0
from straystars.galaxy.frames import Frame, angles_deg, galactic_coordinates, unit_vectors
from straystars.galaxy.photometry import absolute_magnitudes, apparent_magnitudes
from straystars.mocks.arrival import arrive
from straystars.mocks.borrow import SCHEMA, cannot_have_velocity, colours, measured_like, to_table_like
from straystars.mocks.columns import RELEASE
from straystars.mocks.hills import draw_ejections
from straystars.mocks.runaways import draw_runaways
from straystars.mocks.sampling import derived_ids, injected_per_star
from straystars.mocks.stars import (
    Stars,
    concatenate,
    count,
    isotropic,
    labelled,
    motion,
    sight_lines,
    take,
    turned,
    with_surface,
)
from straystars.seeds import generator, uniform_by_id

_OFFSET_RAD = np.radians(0.02)  # far enough that neither star is the other's bright neighbour
_NEAREST_KPC, _HALVINGS = 1e-3, 18
_ROUNDS = 60
_DRAWN_PER_HOST, _FEWEST_DRAWN = 6, 2000
_PHOTOMETRY = ("phot_g_mean_mag", "phot_bp_mean_mag", "phot_rp_mean_mag", "bp_rp", "grvs_mag")


def with_twins(real: pa.Table, config: Config) -> pa.Table:
    """Corrected real rows, labelled "real", followed by the twins of some of them."""
    if RELEASE in real["release"].unique().to_pylist():
        raise InputError("The input holds mock stars already: give `simulate` a real catalogue, or no input.")
    can_host = usable(real) & np.isfinite(floats(real, "parallax") + floats(real, "phot_g_mean_mag"))
    hosts = real.filter(can_host).sort_by("source_id")
    ids = hosts["source_id"].to_numpy()
    tables = [fitted(real.append_column("population", pa.repeat("real", len(real))), SCHEMA)]
    for kind, per_star in injected_per_star(config.simulate).items():
        for copy in range(int(np.ceil(per_star))):
            stream = f"{kind} twin {copy}"
            chosen = hosts.filter(uniform_by_id(ids, config.seed, stream) < per_star - copy)
            if len(chosen):
                rng = generator(config.seed, stream, int(ids[0]))
                stars = _twins(kind, chosen, config, rng)
                donors = chosen.take(stars.pop("host"))
                new_ids = derived_ids(donors["source_id"].to_numpy(), config, stream)
                seen = measured_like(stars, donors, config, rng) | {name: floats(donors, name) for name in _PHOTOMETRY}
                tables.append(to_table_like(seen, donors, new_ids))
    return pa.concat_tables(tables)


def _twins(kind: str, hosts: pa.Table, config: Config, rng: np.random.Generator) -> Stars:
    """A star for each host. One that is too hot for its host's velocity, or cannot get there, is drawn again."""
    settings, frame = config.simulate, Frame.from_sun(config.sun)
    beside = unit_vectors(floats(hosts, "ra"), floats(hosts, "dec")) + _OFFSET_RAD * isotropic(rng, len(hosts))
    l, b = galactic_coordinates(*angles_deg(beside))
    g_mag, colour = floats(hosts, "phot_g_mean_mag"), colours(hosts)
    has_velocity = np.isfinite(floats(hosts, "radial_velocity"))
    waiting = np.arange(len(hosts))
    groups: list[Stars] = []
    while len(waiting) and len(groups) < _ROUNDS:
        size = max(_DRAWN_PER_HOST * len(waiting), _FEWEST_DRAWN)
        if kind == "hvs":
            pool = with_surface(draw_ejections(settings.ejection, size, rng))
        else:
            pool = draw_runaways(settings, frame, size, rng)
        stars = take({name: values for name, values in pool.items() if name != "weight"}, slice(len(waiting)))
        host = waiting[: count(stars)]
        host = host[np.argsort(colour[host], kind="stable")]
        stars = take(stars, np.argsort(-stars["teff_k"], kind="stable")) | {"host": host}  # the hottest to the bluest
        stars |= _as_bright_as(g_mag[host], l[host], b[host], stars, settings)
        stars = take(
            stars, ~(has_velocity[host] & cannot_have_velocity(stars)) & (np.abs(stars["g"] - g_mag[host]) < 0.01)
        )
        host = stars["host"]
        position = frame.sun_position_kpc + stars["distance_kpc"][:, None] * sight_lines(l[host], b[host], frame)
        groups.append(_ejected(stars, position, frame) if kind == "hvs" else _running(stars, position, pool, frame))
        waiting = np.setdiff1d(waiting, groups[-1]["host"])
    return labelled(concatenate(groups), kind)


def _as_bright_as(g_mag: np.ndarray, l: np.ndarray, b: np.ndarray, stars: Stars, settings: Simulate) -> Stars:
    """Distance, extinction and magnitudes at which these stars have this G, as nearly as the limits allow."""
    absolute = absolute_magnitudes(stars["log_luminosity"], stars["teff_k"])
    near, far = np.full(len(g_mag), _NEAREST_KPC), np.full(len(g_mag), settings.max_distance_kpc)
    for _ in range(_HALVINGS):
        distance = np.sqrt(near * far)
        a0_mag = extinction_a0(l, b, distance, settings.dust_scale * LOCAL_MAG_PER_KPC)
        apparent = apparent_magnitudes(absolute, distance, a0_mag)
        near, far = np.where(apparent.g < g_mag, (distance, far), (near, distance))
    return apparent._asdict() | {"distance_kpc": distance, "a0_mag": a0_mag}


def _ejected(stars: Stars, position_kpc: np.ndarray, frame: Frame) -> Stars:
    arrival = arrive(position_kpc, stars["ejection_speed_kms"])
    stars = take(stars, arrival.star) | motion(frame, position_kpc[arrival.star], arrival.velocity_kms)
    return take(stars | {"flight_time_myr": arrival.flight_time_myr}, arrival.flight_time_myr < stars["age_myr"])


def _running(stars: Stars, position_kpc: np.ndarray, pool: Stars, frame: Frame) -> Stars:
    """Each star takes the orbit of the runaway in the pool that is nearest in radius and height."""
    from scipy.spatial import KDTree

    def meridional(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y, z = position.T
        return np.column_stack([np.hypot(x, y), z]), np.arctan2(y, x)

    observables = (pool[name] for name in ("ra", "dec", "distance_kpc", "pmra", "pmdec", "radial_velocity"))
    pool_position, pool_velocity = frame.to_galactocentric(*observables)
    (pool_place, pool_azimuth), (place, azimuth) = meridional(pool_position), meridional(position_kpc)
    _, nearest = KDTree(pool_place).query(place)
    velocity = turned(pool_velocity[nearest], azimuth - pool_azimuth[nearest])
    history = {name: pool[name][nearest] for name in ("flight_time_myr", "ejection_speed_kms")}
    return stars | history | motion(frame, position_kpc, velocity)
