"""The acceleration in a `Potential`, for many orbits at once, in loops that compile to SIMD instructions.

The loops vectorise only while they call no maths library and their arrays are lane-major. Arrays live in records, whose
layout the compiler knows, so it can see that they do not overlap. Time is in kpc / (km/s).
"""

import math
from functools import cache

import numpy as np

from straystars.galaxy.constants import G_KPC_KMS2_PER_MSUN, MYR_PER_KPC_PER_KMS
from straystars.galaxy.lmc import CLOUD_GM, CLOUD_SCALE_KPC, TRACK_MYR, TRACK_TERMS
from straystars.galaxy.potentials import ELLIPSOID_NODES, SOFTENING_KPC, Potential, cusp_mass_within
from straystars.galaxy.simd import fma, lane_kernel, log
from straystars.galaxy.tableau import STAGES

LANES = 32

_CUSP_CELLS, _CUSP_FIRST, _CUSP_LAST = 256, math.log(SOFTENING_KPC) - 0.01, math.log(12.0)  # in ln(r / kpc)
_SCALARS = "black_hole_gm bulge_gm bulge_scale disc_gm disc_length disc_height halo_gm halo_scale cusp_gm cloud_gm"

TERMS = np.dtype(
    [
        *((name, "f8") for name in _SCALARS.split()),
        ("ellipsoid_count", "i8"),
        ("ellipsoids", "f8", (2 * ELLIPSOID_NODES, 6)),
        ("cusp", "f8", (_CUSP_CELLS, 4)),
        ("cloud_position", "f8", (TRACK_TERMS, 3)),
        ("cloud_velocity", "f8", (TRACK_TERMS, 3)),
    ],
    align=True,
)

# What `accelerate` reads (`probe`, `probe_time`), writes (`pulls`, `cloud`) and scribbles on, in the lanes' record.
PROBE_FIELDS = [
    ("pulls", "f8", (STAGES, 3, LANES)),
    *((name, "f8", (3, LANES)) for name in ("probe", "cloud")),
    *((name, "f8", (LANES,)) for name in ("probe_time", "radius", "phase", "chebyshev", "chebyshev_before")),
]


def pack(potential: Potential) -> np.ndarray:
    """The potential as the one record that the kernels read."""
    terms = np.zeros(1, TERMS)
    for part in ("black_hole", "bulge", "disc", "halo", "cusp"):
        terms[f"{part}_gm"] = G_KPC_KMS2_PER_MSUN * getattr(potential, f"{part}_msun")
    for length in ("bulge_scale", "disc_length", "disc_height", "halo_scale"):
        terms[length] = getattr(potential, f"{length}_kpc")
    terms["ellipsoid_count"] = count = len(potential.ellipsoids)
    terms["ellipsoids"][0, :count] = potential.ellipsoids * [G_KPC_KMS2_PER_MSUN, 1, 1, 1, 1, 1]
    if potential.cusp_msun:
        terms["cusp"] = _cusp_cubics()
    if potential.cloud is not None:
        terms["cloud_gm"], terms["cloud_position"] = CLOUD_GM, potential.cloud.series
        terms["cloud_velocity"][0, :-1] = potential.cloud.velocity_series
    return terms


@lane_kernel
def accelerate(terms: np.record, lanes: np.record, stage: int) -> None:
    """Set `lanes.pulls[stage]` to the acceleration at `lanes.probe` and `lanes.probe_time`."""
    black_hole, bulge, bulge_scale = terms.black_hole_gm, terms.bulge_gm, terms.bulge_scale
    disc, length, height = terms.disc_gm, terms.disc_length, terms.disc_height
    halo, halo_scale, per_halo_scale = terms.halo_gm, terms.halo_scale, 1 / terms.halo_scale
    probe, pull, radius = lanes.probe, lanes.pulls[stage], lanes.radius
    for lane in range(lanes.width):
        x, y, z = probe[0, lane], probe[1, lane], probe[2, lane]
        in_plane = fma(x, x, y * y)
        r2 = fma(z, z, in_plane + SOFTENING_KPC**2)
        r, thickness = math.sqrt(r2), math.sqrt(fma(z, z, height * height))
        disc_r2 = fma(length + thickness, length + thickness, in_plane)
        # Division is the slowest instruction here, so the spherical terms share one, and the disc's another.
        bulge_below, halo_below = (r + bulge_scale) ** 2, r + halo_scale
        always = fma(halo, log(fma(r, per_halo_scale, 1.0)), black_hole)
        mass = fma(fma(always, halo_below, -halo * r), bulge_below, bulge * r2 * halo_below)
        spherical = mass / (bulge_below * halo_below * r2 * r)
        flat = disc / (disc_r2 * math.sqrt(disc_r2) * thickness)
        inward = fma(flat, thickness, spherical)
        pull[0, lane], pull[1, lane], pull[2, lane] = -inward * x, -inward * y, -fma(flat, length, inward) * z
        radius[lane] = r
    if terms.ellipsoid_count:
        _add_ellipsoids(terms, lanes, stage)
    if terms.cusp_gm:
        _add_cusp(terms, lanes, stage)
    if terms.cloud_gm:
        _add_cloud(terms, lanes, stage)


@lane_kernel
def _add_ellipsoids(terms: np.record, lanes: np.record, stage: int) -> None:
    probe, pull, scale, rows = lanes.probe, lanes.pulls[stage], terms.bulge_scale, terms.ellipsoids
    for row in range(terms.ellipsoid_count):
        gm, xx, xy, yy, zz, floor = rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3], rows[row, 4], rows[row, 5]
        for lane in range(lanes.width):
            x, y, z = probe[0, lane], probe[1, lane], probe[2, lane]
            along_x, along_y, along_z = xx * x + xy * y, xy * x + yy * y, zz * z
            size = math.sqrt(x * along_x + y * along_y + z * along_z + floor)
            inward = 2 * gm / (size * (scale + size) ** 3)
            pull[0, lane] -= inward * along_x
            pull[1, lane] -= inward * along_y
            pull[2, lane] -= inward * along_z


@lane_kernel
def _add_cusp(terms: np.record, lanes: np.record, stage: int) -> None:
    probe, pull, radius, place, cubics = lanes.probe, lanes.pulls[stage], lanes.radius, lanes.phase, terms.cusp
    for lane in range(lanes.width):
        cells = (log(radius[lane]) - _CUSP_FIRST) * (_CUSP_CELLS / (_CUSP_LAST - _CUSP_FIRST))
        place[lane] = cells if cells < _CUSP_CELLS - 1 else _CUSP_CELLS - 1.0  # NaN also stays inside the table
    for lane in range(lanes.width):
        cell = np.uint32(place[lane])
        t = place[lane] - cell
        place[lane] = cubics[cell, 0] + t * (cubics[cell, 1] + t * (cubics[cell, 2] + t * cubics[cell, 3]))
    gm = terms.cusp_gm
    for lane in range(lanes.width):
        inward = gm * place[lane] / radius[lane] ** 3
        for axis in range(3):
            pull[axis, lane] -= inward * probe[axis, lane]


@lane_kernel
def _add_cloud(terms: np.record, lanes: np.record, stage: int) -> None:
    """The Cloud's pull on the star, less its pull on the Galactic centre, which is the origin of our frame."""
    probe, pull, cloud, series, gm = lanes.probe, lanes.pulls[stage], lanes.cloud, terms.cloud_position, terms.cloud_gm
    time, phase, now, before = lanes.probe_time, lanes.phase, lanes.chebyshev, lanes.chebyshev_before
    for lane in range(lanes.width):
        phase[lane] = before[lane] = track_phase(time[lane])
        now[lane] = 1.0
        cloud[0, lane] = cloud[1, lane] = cloud[2, lane] = 0.0
    for term in range(TRACK_TERMS):
        x, y, z = series[term, 0], series[term, 1], series[term, 2]
        for lane in range(lanes.width):
            value = now[lane]
            cloud[0, lane] += x * value
            cloud[1, lane] += y * value
            cloud[2, lane] += z * value
            now[lane], before[lane] = 2 * phase[lane] * value - before[lane], value
    for lane in range(lanes.width):
        x, y, z = cloud[0, lane], cloud[1, lane], cloud[2, lane]
        to_x, to_y, to_z = x - probe[0, lane], y - probe[1, lane], z - probe[2, lane]
        on_star, on_centre = gm * _hernquist_pull(to_x, to_y, to_z), gm * _hernquist_pull(x, y, z)
        pull[0, lane] += on_star * to_x - on_centre * x
        pull[1, lane] += on_star * to_y - on_centre * y
        pull[2, lane] += on_star * to_z - on_centre * z


@lane_kernel
def track_phase(time: float) -> float:
    """The argument of the Cloud's Chebyshev series."""
    phase = 1 + time * (2 * MYR_PER_KPC_PER_KMS / TRACK_MYR)
    return -1.0 if phase < -1 else 1.0 if phase > 1 else phase


@lane_kernel
def _hernquist_pull(x: float, y: float, z: float) -> float:
    r = math.sqrt(x * x + y * y + z * z + SOFTENING_KPC**2)
    return 1 / (r * (r + CLOUD_SCALE_KPC) ** 2)


@cache
def _cusp_cubics() -> np.ndarray:
    """The cusp's enclosed mass as one cubic for each cell of ln r."""
    within = np.linspace(0, 1, 4)
    log_radius = _CUSP_FIRST + (_CUSP_LAST - _CUSP_FIRST) / _CUSP_CELLS * np.add.outer(within, np.arange(_CUSP_CELLS))
    return np.polynomial.polynomial.polyfit(within, cusp_mass_within(np.exp(log_radius)), 3).T
