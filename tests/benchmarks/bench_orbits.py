"""Orbits a second through the `characterise` command, against galpy and gala on the same cores.

The orbits are the posterior draws of halo stars on radial orbits, followed for 10 Gyr in the paper's potential. Our
time is the whole command's: start-up, draws, crossings and files. The peers only integrate, already imported, in
one process a core; they keep nothing but the end points, at the loosest tolerance that matches our median energy error.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from straystars.catalogue.load import conform
from straystars.config import Config
from straystars.galaxy.constants import MYR_PER_KPC_PER_KMS
from straystars.galaxy.frames import Frame
from straystars.galaxy.galpy_orbits import from_galpy, to_galpy
from straystars.galaxy.orbits import integrate
from straystars.galaxy.potentials import FIDUCIAL
from straystars.infer.one_star import posterior_of
from tests.benchmarks.peers import print_ratio, seconds
from tests.galaxy.peer_potentials import GALPY_MYR, RO_KPC, VO_KMS, fiducial_in_gala, in_galpy

TIME_MYR = -10_000.0
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def halo_stars(count, dispersion_kms=(175, 55, 55)):
    """Stars within a few kpc, seen with Gaia's errors at about G = 14."""
    random, frame = np.random.default_rng(0), Frame.from_sun(Config().sun)
    position = frame.sun_position_kpc + random.normal(0, 1, (count, 3))
    seen = frame.to_observables(position, random.normal(0, dispersion_kms, (count, 3)))._asdict()
    seen["parallax"] = 1 / seen.pop("distance_kpc")
    for name, error in {"parallax": 0.02, "pmra": 0.02, "pmdec": 0.02, "radial_velocity": 3.0}.items():
        seen |= {name: random.normal(seen[name], error), f"{name}_error": np.full(count, error)}
    return pa.table({"source_id": np.arange(1, count + 1), "release": ["mock"] * count, **seen})


def command_seconds(stars, *settings):
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(stars, Path(folder) / "stars.parquet")
        command = [sys.executable, "-m", "straystars", "characterise", "stars.parquet", "-o", "out"]
        command += [f"--set={setting}" for setting in settings]
        return seconds(lambda: subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL))


def by_galpy(position, velocity, tolerance):
    from galpy.orbit import Orbit

    potential, orbits = in_galpy("fiducial"), Orbit(to_galpy(position / RO_KPC, velocity / VO_KMS))
    started, times = time.perf_counter(), np.array([0, TIME_MYR / GALPY_MYR])
    orbits.integrate(times, potential, method="dop853_c", rtol=tolerance, atol=tolerance, progressbar=False)
    taken, (position, velocity) = time.perf_counter() - started, from_galpy(orbits.getOrbit()[:, -1])
    return taken, position * RO_KPC, velocity * VO_KMS


def by_gala(position, velocity, tolerance):
    """One orbit a call: gala gives the orbits of one call a common step, which is slower."""
    from gala.integrate.cyintegrators.dop853 import dop853_integrate_hamiltonian
    from gala.potential import Hamiltonian

    hamiltonian, times = Hamiltonian(fiducial_in_gala()), np.array([0, TIME_MYR])
    starts, started = np.hstack([position, velocity / MYR_PER_KPC_PER_KMS]), time.perf_counter()
    options = {"atol": tolerance, "rtol": tolerance, "nmax": 10**7, "save_all": False}
    ends = [dop853_integrate_hamiltonian(hamiltonian, start[:, None].copy(), times, **options)[1] for start in starts]
    taken, ends = time.perf_counter() - started, np.reshape(ends, (-1, 6))
    return taken, ends[:, :3], ends[:, 3:] * MYR_PER_KPC_PER_KMS


def energy_error(start, end):
    before, after = (
        FIDUCIAL.value(position) + np.vecdot(velocity, velocity) / 2 for position, velocity in (start, end)
    )
    return float(np.median(np.abs(after / before - 1)))


def peer_rate(pool, peer, start, target_error):
    def run(tolerance):
        shares = [np.array_split(vectors, CORES) for vectors in start]
        taken, *end = zip(*pool.map(peer, *shares, [tolerance] * CORES), strict=True)
        return len(start[0]) / np.mean(taken), energy_error(start, map(np.vstack, end))

    tolerance = 1e-9
    for _ in range(2):  # the error is nearly proportional to the tolerance
        tolerance *= (target_error / run(tolerance)[1]) ** 0.9
    return max(run(tolerance) for _ in range(2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orbits", type=int, default=20_000, help="of each of 16 stars")
    orbits = parser.parse_args().orbits
    stars, config = halo_stars(16), Config()
    draws = [posterior_of(conform(stars, config), row, config).draws(4 * CORES) for row in range(len(stars))]
    start = [np.stack([getattr(d, name) for d in draws], 1).reshape(-1, 3) for name in ("position_kpc", "velocity_kms")]
    our_error = energy_error(start, integrate(FIDUCIAL, *start, TIME_MYR))

    ours = len(stars) * orbits / command_seconds(stars, f"traceback.orbits={orbits}", "traceback.potentials=fiducial")
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        for name, peer in {"galpy dop853_c": by_galpy, "gala DOPRI853": by_gala}.items():
            rate, error = peer_rate(pool, peer, start, our_error)
            work = f"10 Gyr halo orbits, whole command, {CORES} cores, energy error {our_error:.1e}"
            print_ratio(work, "orbits/s", ours, f"{name} at {error:.1e}", rate)


if __name__ == "__main__":
    main()
