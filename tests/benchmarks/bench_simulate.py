"""Rows a second on one core of a `simulate` task, Parquet writing included, and its memory as the rows add up.

The peer makes only the last step of that work with the usual tools: astropy turns true Galactocentric states into
observables, PyGaia gives their errors, and pandas writes them.
"""

import resource
import sys
import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa

from straystars.config.load import load_config
from straystars.mocks.blocks import BLOCK_ROWS
from straystars.stages.simulate import built_in_tables, write_tables
from straystars.storage import locate
from tests.benchmarks.peers import print_ratio, seconds

BLOCKS = 15


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def observe_with_astropy(file):
    import astropy.units as u
    from astropy.coordinates import ICRS, CartesianDifferential, CartesianRepresentation, Galactocentric
    from pygaia.errors.astrometric import parallax_uncertainty, proper_motion_uncertainty

    rng = np.random.default_rng(0)
    position, velocity = rng.normal(size=(2, 3, BLOCK_ROWS))
    g_mag = rng.uniform(10, 20, BLOCK_ROWS)
    state = CartesianRepresentation(position * u.kpc, differentials=CartesianDifferential(100 * velocity * u.km / u.s))
    seen = Galactocentric(state).transform_to(ICRS())
    true = {"parallax": 1 / seen.distance.kpc, "pmra": seen.pm_ra_cosdec.value, "pmdec": seen.pm_dec.value}
    errors = parallax_uncertainty(g_mag, "dr3"), *proper_motion_uncertainty(g_mag, "dr3")
    columns = {"ra": seen.ra.deg, "dec": seen.dec.deg, "g": g_mag, "radial_velocity": seen.radial_velocity.value}
    for (name, values), error in zip(true.items(), errors, strict=True):
        columns |= {name: rng.normal(values, error / 1e3), f"{name}_error": error / 1e3, f"true_{name}": values}
    pd.DataFrame(columns).to_parquet(file, compression=None, use_dictionary=False)


def main():
    pa.set_cpu_count(1)
    rows = (BLOCKS + 1) * BLOCK_ROWS
    config = load_config(None, [f"simulate.rows={rows}"])
    with tempfile.TemporaryDirectory() as scratch:
        folder, peaks = locate(scratch, config.storage), []

        def write(blocks):
            for block in blocks:
                write_tables(built_in_tables, config, folder, (0, block))
                peaks.append(peak_megabytes())

        first = seconds(lambda: write([0]))
        ours = BLOCKS * BLOCK_ROWS / seconds(lambda: write(range(1, BLOCKS + 1)))
        theirs = BLOCK_ROWS / seconds(lambda: observe_with_astropy(f"{scratch}/peer.parquet"), repeats=3)
    print_ratio("simulate, one core", "rows/s", ours, "astropy and PyGaia, observing only", theirs)
    print(f"A process's first block, with imports and tables, takes {first:.1f} s.")
    print(f"Peak memory: {peaks[2]:.0f} MB after {3 * BLOCK_ROWS:,} rows, {peaks[-1]:.0f} MB after {rows:,}.")


if __name__ == "__main__":
    main()
