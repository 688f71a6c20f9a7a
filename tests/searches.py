"""Small searches, for the tests of the report, `explain` and the Python interface."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from straystars.cli import main

S5_HVS1, PLEIAD, NO_PARALLAX = 6513109241989477504, 66714384142368256, 66714384142368384
HOSTILE = '<img src="http://127.0.0.1:9/x" onerror=alert(1)></script> $\\x_{%'

_NAMES = (
    "name", "source_id", "ra", "dec", "parallax", "parallax_error", "pmra", "pmra_error", "pmdec", "pmdec_error",
    "radial_velocity", "radial_velocity_error", "phot_g_mean_mag", "bp_rp",
)  # fmt: skip
_S5 = (343.715345, -51.195607, -0.042, 0.091, 35.328, 0.084, 0.587, 0.125)
_ROWS = (
    ("S5-HVS1", S5_HVS1, *_S5, 1017.0, 2.7, 16.02, -0.27),
    (HOSTILE, S5_HVS1 + 128, *_S5, None, None, 16.02, -0.27),  # JavaScript's numbers cannot tell the two ids apart
    ("Pleiad", PLEIAD, 56.7, 24.1, 7.4, 0.02, 19.9, 0.02, -45.5, 0.02, 5.7, 0.5, 10.5, 0.8),
    ("blank", NO_PARALLAX, 56.8, 24.2, None, None, 1.0, 0.1, 1.0, 0.1, None, None, 19.0, 1.0),
)
_QUICK = {"traceback.potentials": "fiducial", "traceback.orbits": 64, "traceback.time_myr": 300}
QUICK_SETTINGS = {"release": "dr2", **_QUICK}
QUICK = tuple(word for key, value in _QUICK.items() for word in ("--set", f"{key}={value}"))

FUNNEL = {
    "input_rows": 1000,
    "releases": {"dr2": 1000},
    "models": {"source": "shipped", "fingerprint": "0123"},
    "scored_by": {"hvs_6d": 0, "hvs_5d": 990},
    "unfamiliar": {"parallax": 0.87},
    "shortlist": {"dropped": {"unusable": 10, "no_model": 0, "gate": 970, "threshold": 11, "cap": 5}, "kept": 4},
    "halo": {"dropped": {"unusable": 10, "no_model": 990}, "kept": 0},
}


def four_stars():
    """Gaia DR2's S5-HVS1 (Koposov+2020), a copy without a velocity, a disc star and an unusable row."""
    return pa.Table.from_pylist([dict(zip(_NAMES, row, strict=True)) for row in _ROWS])


def finished(job, folder, *options, stars=None):
    """The directory that a job makes of these stars."""
    folder.mkdir(exist_ok=True)
    pq.write_table(four_stars() if stars is None else stars, folder / "stars.parquet")
    arguments = [job, folder / "stars.parquet", "-o", folder / "out", "--set", "release=dr2", *QUICK, *options]
    assert main(list(map(str, arguments))) == 0
    return folder / "out"


def multiplied(candidates, count):
    """So many candidates, each a copy of one of these with its own id, place and speed."""
    rng = np.random.default_rng(0)
    many = candidates.take(np.sort(rng.integers(len(candidates), size=count)))
    changed = {
        "source_id": S5_HVS1 + 128 * np.arange(count),
        "ra": rng.uniform(0, 360, count),
        **{name: rng.uniform(1, 2, count) * many[name].to_numpy() for name in ("r_gc_kpc", "v_kms", "bp_rp")},
    }
    for name, values in changed.items():
        values = np.where(np.arange(count) < 20, many[name].to_numpy(), values) if name != "source_id" else values
        many = many.set_column(many.schema.get_field_index(name), name, pa.array(values))
    return many
