"""The cross-match of a 10-million-row survey against astropy's, and velocities against PyAstronomy's crosscorrRV."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from straystars.catalogue.load import conform
from straystars.catalogue.match import carry_to_epoch
from straystars.config import Config
from straystars.config.load import with_settings
from straystars.followup.correlate import fit_spectrum
from straystars.followup.spectrum import normalise
from straystars.followup.templates import STEP_KMS, built_in_templates
from straystars.stages.crossmatch import add_outside_measurements
from tests.benchmarks.peers import print_ratio, seconds
from tests.followup.made_spectra import made_spectrum

STARS = 10_000


def write_survey(path, rows):
    """A survey at epoch 2000, and a shortlist at 2016 of which half is in it."""
    rng = np.random.default_rng(0)
    ra, dec = rng.uniform(0, 360, rows + STARS), np.degrees(np.arcsin(rng.uniform(-1, 1, rows + STARS)))
    survey = {"ra": ra[:rows], "dec": dec[:rows], "rv": rng.normal(0, 50, rows), "rv_err": rng.uniform(1, 5, rows)}
    pq.write_table(pa.table(survey), path)
    chosen = np.r_[rng.choice(rows, STARS // 2, replace=False), rows : rows + STARS // 2]
    pmra, pmdec = rng.normal(0, 50, (2, STARS))
    now = carry_to_epoch(ra[chosen], dec[chosen], pmra, pmdec, 16.0)
    stars = {"source_id": np.arange(1, STARS + 1), "ra": now[0], "dec": now[1], "pmra": pmra, "pmdec": pmdec}
    return pa.table(stars | {"release": ["dr3"] * STARS})


def match_with_astropy(stars, path):
    """Its faster direction: a tree of the shortlist, which each batch of the survey then queries."""
    from astropy.coordinates import SkyCoord

    then = carry_to_epoch(*(stars[name].to_numpy() for name in ("ra", "dec", "pmra", "pmdec")), -16.0)
    shortlist, velocities = SkyCoord(*then, unit="deg"), np.full(STARS, np.nan)
    for batch in pq.ParquetFile(path).iter_batches(1 << 18):
        rows = SkyCoord(batch["ra"].to_numpy(), batch["dec"].to_numpy(), unit="deg")
        nearest, apart, _ = rows.match_to_catalog_sky(shortlist)
        velocities[nearest[apart.arcsec < 1.5]] = batch["rv"].to_numpy()[apart.arcsec < 1.5]
    return velocities


def bench_crossmatch(rows):
    with tempfile.TemporaryDirectory() as folder:
        path, found = Path(folder) / "survey.parquet", {}
        config = with_settings(Config(), {"crossmatch.catalogues": str(path), "corrections.enabled": False})
        stars = conform(write_survey(path, rows), config, needs=())
        ours = seconds(lambda: found.update(ours=add_outside_measurements(stars, config)), repeats=2)
        theirs = seconds(lambda: found.update(theirs=match_with_astropy(stars, path)))
    is_clear = np.array(found["ours"]["flags"].to_pylist()) == ""
    np.testing.assert_array_equal(found["ours"]["spec_radial_velocity"].to_numpy()[is_clear], found["theirs"][is_clear])
    work = f"Cross-match of {rows:,} Parquet rows with {STARS:,} stars"
    print_ratio(work, "rows/s", rows / ours, "astropy match_to_catalog_sky, one core", rows / theirs)


def bench_velocities():
    """Ours tries every built-in template; the peer, which Marchetti+2017 used, tries one, on the same velocity grid."""
    try:
        from PyAstronomy.pyasl import crosscorrRV
    except ImportError:
        print("Velocities have no peer to run beside: pip install PyAstronomy.")
        return
    templates, settings = built_in_templates(), Config().spectra
    spectra = [made_spectrum(velocity, snr=50, step=0.1) for velocity in np.linspace(-1500, 1500, 20)]
    model, limit = normalise(made_spectrum(step=0.1)), settings.max_velocity_kms

    def peer():
        for spectrum in spectra:
            near = normalise(spectrum.between(8450, 8750))
            lines = (near.wavelength_angstrom, near.flux - 1, model.wavelength_angstrom, model.flux - 1)
            crosscorrRV(*lines, -limit, limit, STEP_KMS)

    ours = seconds(lambda: [fit_spectrum(spectrum, templates, settings) for spectrum in spectra], repeats=2)
    work = f"Radial velocity, {len(templates.names)} templates, one core"
    print_ratio(work, "spectra/s", len(spectra) / ours, "crosscorrRV, one template", len(spectra) / seconds(peer))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    bench_crossmatch(parser.parse_args().rows)
    bench_velocities()


if __name__ == "__main__":
    main()
