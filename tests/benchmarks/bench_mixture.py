"""The runaway mixture beside the paper's 5067-parameter form, on one simulated catalogue of 632 stars.

Rates are per CPU second of the Stan processes, warm-up included. The default run of the paper's form is too short
to converge, so its rate is rough; `--paper-draws 1000` takes minutes and compares the posteriors properly.
`--stars 10000 --paper-draws 0` times a large fit alone.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import cmdstanpy
import numpy as np

from straystars.catalogue.columns import floats
from straystars.config.runaways import Runaways
from straystars.engines.cmdstan import compiled_model
from straystars.galaxy.frames import ICRS_TO_GALACTIC, icrs_basis
from straystars.infer.runaways.densities import DISPERSIONS, FRACTIONS
from straystars.infer.runaways.diagnostics import bulk_effective_draws, rhat
from straystars.infer.runaways.groups import weighted_motions
from straystars.infer.runaways.membership import with_membership
from straystars.infer.runaways.mixture import STAN_FILE, fit_mixture
from straystars.infer.runaways.motions import ASTROMETRY, SOLAR, SOLAR_ERROR, SOLAR_MEAN, Motions
from tests.be_stars import LAW, be_stars
from tests.benchmarks.peers import print_ratio

PAPER_FORM = Path(__file__).with_name("paper_mixture.stan")
CHAINS = 2


def stan_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def sample_paper_form(model, stars, draws):
    """Draws of the population's parameters, each of shape (chains, draws)."""
    measured = [f"{name}{end}" for name in (*ASTROMETRY, "radial_velocity") for end in ("", "_error")]
    basis = [ICRS_TO_GALACTIC @ unit.T for unit in icrs_basis(floats(stars, "ra"), floats(stars, "dec"))]
    data = {
        "N": stars.num_rows,
        **dict(zip(("outward", "east", "north"), basis, strict=True)),
        **{name: floats(stars, name) for name in measured},
        "kick_mu": LAW.mus[0],
        "kick_sigma": LAW.sigmas[0],
        "solar_mean": SOLAR_MEAN,
        "solar_error": SOLAR_ERROR,
    }
    start = {"dispersion": [15.0] * 3, "length": 0.2, "solar": SOLAR_MEAN, "fraction": [0.8, 0.01, 0.19]}
    start |= {"d": Motions.of(stars).rough_distances()[0]}
    start |= {"runaway_speed": np.full(stars.num_rows, 20.0), "outlier_speed": np.full(stars.num_rows, 300.0)}
    with tempfile.TemporaryDirectory() as scratch, cmdstanpy.disable_logging():
        fit = model.sample(
            data, chains=CHAINS, seed=1, inits=start, iter_warmup=draws // 2, iter_sampling=draws,
            output_dir=scratch, show_progress=False,
        )  # fmt: skip
        columns = [fit.stan_variable(name) for name in ("fraction", "dispersion", "length", "solar")]
        steps, divergent = (fit.method_variables()[name] for name in ("n_leapfrog__", "divergent__"))
    print(f"The paper's form: {steps.mean():.0f} steps a draw, {divergent.sum():.0f} divergences.")
    names = (*FRACTIONS, *DISPERSIONS, "length_kpc", *SOLAR)
    return dict(zip(names, np.column_stack(columns).T.reshape(-1, CHAINS, draws), strict=True))


def compare(ours, theirs):
    print("| Parameter | Ours | The paper's form | Its R-hat | Gap in Monte Carlo errors |")
    for name, draws in theirs.items():
        both = (ours[name], draws)
        error = np.sqrt(sum(values.var() / bulk_effective_draws(values) for values in both))
        cells = " | ".join(f"{values.mean():.4g} +- {values.std():.2g}" for values in both)
        print(f"| {name} | {cells} | {rhat(draws):.3f} | {(both[0].mean() - draws.mean()) / error:+.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stars", type=int, default=632)
    parser.add_argument("--paper-draws", type=int, default=100)
    arguments = parser.parse_args()
    stars, _ = be_stars(arguments.stars, correlation=0)  # the paper's form has no covariances
    model = compiled_model(STAN_FILE)

    before, own, started = stan_seconds(), time.process_time(), time.perf_counter()
    motions = weighted_motions(stars, Runaways())
    posterior = fit_mixture(model, motions, LAW, Runaways(), seed=0)
    with_membership(stars, motions, posterior, LAW, np.random.default_rng(0))
    ours_seconds, fraction = stan_seconds() - before, posterior.population["runaway_fraction"]
    print(
        f"{stars.num_rows} stars, converged, with every star's membership: {time.perf_counter() - started:.1f} s; "
        f"CPU {ours_seconds:.1f} s in Stan and {time.process_time() - own:.1f} s in Python; {fraction.size} draws of "
        f"{posterior.leapfrog_steps.mean():.0f} steps; runaway fraction {fraction.mean():.3f} +- {fraction.std():.3f}.",
        flush=True,
    )
    if arguments.paper_draws:
        peer = compiled_model(PAPER_FORM)
        before = stan_seconds()
        theirs = sample_paper_form(peer, stars, arguments.paper_draws)
        their_rate = bulk_effective_draws(theirs["runaway_fraction"]) / (stan_seconds() - before)
        compare(posterior.population, theirs)
        rate = bulk_effective_draws(fraction) / ours_seconds
        print_ratio("Runaway mixture", "effective draws/CPU s", rate, "the paper's form", their_rate)


if __name__ == "__main__":
    main()
