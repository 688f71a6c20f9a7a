"""The runaway mixture beside the paper's 5067-parameter form in Stan, on one simulated catalogue of 632 stars.

Rates are effective draws of the runaway fraction per CPU second, warm-up included. Ours runs with the default settings
until it converges, and also draws every star's distance; it is run again with `runaways.sampler=nuts`. The limit is one
draw for each time that the velocity's density is computed at every star's 16 distances. The default run of the paper's
form is too short to converge, so its rate is rough, to a factor of two; `--paper-draws 1000` takes minutes, and
compares the posteriors.
"""

import argparse
import resource
import tempfile
import time
from functools import partial
from pathlib import Path

import cmdstanpy
import numpy as np

from straystars.catalogue.columns import floats
from straystars.config.runaways import Runaways
from straystars.engines.cmdstan import compiled_model
from straystars.galaxy.frames import ICRS_TO_GALACTIC, icrs_basis
from straystars.infer.runaways.densities import DISPERSIONS, FRACTIONS, LANES, Populations
from straystars.infer.runaways.diagnostics import bulk_effective_draws, rhat
from straystars.infer.runaways.groups import weighted_motions
from straystars.infer.runaways.mixture import first_guess, fit_mixture
from straystars.infer.runaways.motions import PARALLAX_AND_MOTION, SOLAR, SOLAR_ERROR, SOLAR_MEAN, Motions
from tests.be_stars import LAW, be_stars, stan_model
from tests.benchmarks.peers import Limit, print_ratio, seconds

PAPER_FORM = Path(__file__).with_name("paper_mixture.stan")
CHAINS = 2


def with_cpu_seconds(work):
    """The result, and the time of this process and of Stan's."""

    def so_far():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = so_far()
    return work(), so_far() - before


def sample_paper_form(model, stars, draws):
    """Draws of the population's parameters, each of shape (chains, draws)."""
    measured = [f"{name}{end}" for name in (*PARALLAX_AND_MOTION, "radial_velocity") for end in ("", "_error")]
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
    start |= {"d": Motions.of(stars).rough_distance_kpc}
    start |= {"runaway_speed": np.full(stars.num_rows, 20.0), "outlier_speed": np.full(stars.num_rows, 300.0)}
    with tempfile.TemporaryDirectory() as scratch, cmdstanpy.disable_logging():
        fit = model.sample(
            data, chains=CHAINS, seed=1, inits=start, iter_warmup=draws // 2, iter_sampling=draws,
            output_dir=scratch, show_progress=False,
        )  # fmt: skip
        columns = [fit.stan_variable(name) for name in ("fraction", "dispersion", "length", "solar")]
        steps, divergent = (fit.method_variables()[name] for name in ("n_leapfrog__", "divergent__"))
    print(f"The paper's form takes {steps.mean():.0f} steps a draw, with {divergent.sum():.0f} divergences.")
    names = (*FRACTIONS, *DISPERSIONS, "length_kpc", *SOLAR)
    return dict(zip(names, np.column_stack(columns).T.reshape(-1, CHAINS, draws), strict=True))


def compare(ours, theirs):
    for name, draws in theirs.items():
        both = (ours[name], draws)
        error = np.sqrt(sum(values.var() / bulk_effective_draws(values) for values in both))
        cells = " against ".join(f"{values.mean():.4g} +- {values.std():.2g}" for values in both)
        print(f"{name}: {cells} (R-hat {rhat(draws):.3f}); {(both[0].mean() - draws.mean()) / error:+.1f} errors.")


def density_limit(motions):
    population = Populations.of(first_guess(motions), LAW)
    distances = motions.rough_distance_kpc[:, None] * np.linspace(0.8, 1.2, LANES)
    once = seconds(lambda: population.velocity_densities(0, motions.sightlines, distances), repeats=200)
    return Limit("the density's arithmetic", 1 / once)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paper-draws", type=int, default=100)
    paper_draws = parser.parse_args().paper_draws
    stars, _ = be_stars(correlation=0)  # the paper's form has no covariances
    motions, peer = weighted_motions(stars, Runaways()), compiled_model(PAPER_FORM)
    limit, _ = density_limit(motions), stan_model()  # which also compiles both

    theirs, their_seconds = with_cpu_seconds(lambda: sample_paper_form(peer, stars, paper_draws))
    their_rate = bulk_effective_draws(theirs["runaway_fraction"]) / their_seconds
    for sampler, work in (("auto", "Runaway mixture, 632 stars"), ("nuts", "The same with `runaways.sampler=nuts`")):
        ours, our_seconds = with_cpu_seconds(
            partial(fit_mixture, stan_model, motions, LAW, Runaways(sampler=sampler), 0)
        )
        rate = bulk_effective_draws(ours.population["runaway_fraction"]) / our_seconds
        print_ratio(
            work, "effective draws/CPU s", rate, "the paper's form", their_rate, limit if sampler == "auto" else None
        )
        if sampler == "auto" and paper_draws >= 500:
            compare(ours.population, theirs)


if __name__ == "__main__":
    main()
