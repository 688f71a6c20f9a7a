"""The ejected stars of Marchetti+2017 (section 2.2): a grid in (l, b, distance, mass), moving straight outwards."""

import numpy as np

from straystars.config.mocks import Simulate
from straystars.galaxy.constants import MYR_PER_KPC_PER_KMS
from straystars.galaxy.frames import Frame
from straystars.galaxy.stellar import main_sequence_lifetime_myr
from straystars.mocks.arrival import speed_squared_at
from straystars.mocks.hills import (
    CLOSEST_BINARY_RADII,
    OLDEST_STAR_MYR,
    WIDEST_BINARY_RSUN,
    ejection_speed_kms,
    steep_mass_ratios,
)
from straystars.mocks.stars import (
    Stars,
    labelled,
    length,
    log_uniform,
    motion,
    sight_lines,
    take,
    with_light,
    with_surface,
)

_LONGITUDES_DEG = np.arange(0, 360, 9.0)
_LATITUDES_DEG = np.arange(-87.75, 90, 4.5)
_DISTANCES_KPC = np.arange(1.0, 41.0)
_MASSES_MSUN = np.arange(0.1, 9, 0.2)
_FEH = 0.4  # the paper's; the tracks end at +0.18


def draw_grid(settings: Simulate, frame: Frame, size: int, rng: np.random.Generator) -> Stars:
    """Those of `size` random nodes whose star is fast enough to get there, and lives to."""
    nodes = (_LONGITUDES_DEG, _LATITUDES_DEG, _DISTANCES_KPC, _MASSES_MSUN)
    l, b, distance, mass = (rng.choice(values, size) for values in nodes)
    separation = log_uniform(rng, CLOSEST_BINARY_RADII * mass, WIDEST_BINARY_RSUN, size)
    ejection = ejection_speed_kms(mass, mass * steep_mass_ratios(mass, rng), separation)
    position = frame.sun_position_kpc + distance[:, None] * sight_lines(l, b, frame)
    outwards = position / length(position)[:, None]
    speed_squared = speed_squared_at(position, ejection)
    arrives = np.flatnonzero(speed_squared > 0)

    stars = take({"mass_msun": mass, "ejection_speed_kms": ejection, "feh": np.full(size, _FEH)}, arrives)
    position, speed = position[arrives], np.sqrt(speed_squared[arrives])
    flight_myr = MYR_PER_KPC_PER_KMS * length(position) / ((stars["ejection_speed_kms"] + speed) / 2)
    lifetime_myr = main_sequence_lifetime_myr(stars["mass_msun"], _FEH)
    age_myr = flight_myr + rng.random(len(arrives)) * np.minimum(lifetime_myr, OLDEST_STAR_MYR)
    stars |= {"flight_time_myr": flight_myr, "age_myr": age_myr} | motion(
        frame, position, speed[:, None] * outwards[arrives]
    )
    return labelled(with_light(with_surface(take(stars, age_myr < lifetime_myr)), settings, rng), "hvs")
