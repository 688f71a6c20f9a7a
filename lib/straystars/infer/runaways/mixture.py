"""Sampling the Stan mixture until it converges."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from straystars.config.runaways import KICK_MU_RANGE, KICK_SIGMA_RANGE, Runaways
from straystars.errors import InputError, TransientError
from straystars.infer.runaways.branches import Branches, find_branches
from straystars.infer.runaways.densities import DISPERSIONS, FRACTIONS
from straystars.infer.runaways.diagnostics import bulk_effective_draws, rhat, split_rhat, tail_effective_draws
from straystars.infer.runaways.kicks import FREE_NODES, KickLaw, fixed_maxwellians, free_weights
from straystars.infer.runaways.motions import SOLAR, SOLAR_ERROR, SOLAR_MEAN, Motions
from straystars.seeds import generator

if TYPE_CHECKING:
    from cmdstanpy import CmdStanModel

STAN_FILE = Path(__file__).parent / "data" / "mixture.stan"

_MAX_DISTANCE_RHAT = 1.1


@dataclass(frozen=True)
class Posterior:
    """Draws after warm-up. Every array starts with the axes (chains, draws)."""

    population: dict[str, np.ndarray]
    distance_kpc: np.ndarray  # its last axis is the stars
    is_divergent: np.ndarray
    leapfrog_steps: np.ndarray

    def with_clusters(self, field_share: float) -> "Posterior":
        """With fractions of all the stars, not only of the `field_share` of them that are independent draws."""
        population = dict(self.population)
        if "runaway_fraction" in population:
            population["field_runaway_fraction"] = population["runaway_fraction"]
        for name in population.keys() & FRACTIONS:
            population[name] = field_share * population[name] + (1 - field_share) * (name == "disc_fraction")
        return replace(self, population=population)

    def summary(self) -> dict[str, dict[str, float]]:
        """Percentiles and diagnostics of each parameter of the population."""
        return {
            name: {
                **dict(zip(("median", "lo", "hi"), np.percentile(draws, [50, 16, 84]).tolist(), strict=True)),
                "rhat": rhat(draws),
                "bulk_effective_draws": bulk_effective_draws(draws),
                "tail_effective_draws": tail_effective_draws(draws),
            }
            for name, draws in self.population.items()
        }

    def fault(self, settings: Runaways) -> str | None:
        """Why these draws cannot be trusted, or None if they can."""
        for name, found in self.summary().items():
            effective = min(found["bulk_effective_draws"], found["tail_effective_draws"])
            if not found["rhat"] <= settings.max_rhat:
                return f"R-hat of {name} is {found['rhat']:.3f}, above {settings.max_rhat}"
            if not effective >= settings.min_effective_draws:
                return f"{name} has {effective:.0f} effective draws, fewer than {settings.min_effective_draws}"
        if not (worst := split_rhat(self.distance_kpc).max()) <= _MAX_DISTANCE_RHAT:
            return f"R-hat of a star's distance is {worst:.3f}, above {_MAX_DISTANCE_RHAT}"
        if self.is_divergent.mean() > settings.max_divergent_share:
            return f"{self.is_divergent.sum()} of {self.is_divergent.size} draws diverged"
        return None


def fit_mixture(model: "CmdStanModel", motions: Motions, law: KickLaw, settings: Runaways, seed: int) -> Posterior:
    """The converged posterior. Each try doubles the draws and, after divergences, shortens the steps."""
    draws, acceptance, parameters = settings.draws, 0.8, first_guess(motions)
    while True:
        branches, rng = find_branches(motions, parameters, law), generator(seed, "runaways", draws)
        posterior = _sample(model, stan_data(motions, branches, law), branches, settings.chains, draws, acceptance, rng)
        if (fault := posterior.fault(settings)) is None:
            return posterior
        if 2 * draws > settings.max_draws:
            raise InputError(
                f"The mixture has not converged with {draws} draws a chain ({fault}): raise runaways.max_draws."
            )
        draws *= 2
        parameters = {name: float(np.median(values)) for name, values in posterior.population.items()}
        if posterior.is_divergent.mean() > settings.max_divergent_share:
            acceptance = 1 - (1 - acceptance) / 4


def first_guess(motions: Motions) -> dict[str, float]:
    """Parameters of a typical young population."""
    return {
        **dict(zip(FRACTIONS + DISPERSIONS + SOLAR, [0.74, 0.01, 0.25, 12.0, 10.0, 4.0, *SOLAR_MEAN], strict=True)),
        "length_kpc": motions.rough_distances()[0].mean() / 3,
        "kick_mu": 3.0,
        "kick_sigma": 0.7,
    }


def stan_data(motions: Motions, branches: Branches, law: KickLaw) -> dict[str, Any]:
    """The data block of mixture.stan."""
    fixed = fixed_maxwellians(law)
    weights = np.column_stack([fixed.disc, fixed.outlier, fixed.runaway][: 2 if law == "none" else 3])
    table = free_weights() if law == "free_lognormal" else np.empty((0, 0))
    count, motions = len(motions.parallax), motions.rows(branches.star)
    return {
        "stars": count,
        "splits": len(branches.split_stars),
        "star": branches.star + 1,
        "log_valley": np.log(branches.valley_kpc),
        "steepness": branches.steepness,
        "cos_l": np.cos(motions.longitude_rad),
        "sin_l": np.sin(motions.longitude_rad),
        "cos_b": np.cos(motions.latitude_rad),
        "sin_b": np.sin(motions.latitude_rad),
        "parallax": motions.parallax,
        "parallax_error": motions.parallax_error,
        "outside_distance": motions.outside_distance_kpc,
        "outside_precision": motions.outside_precision,
        "slope_l": motions.slope[:, 0],
        "slope_b": motions.slope[:, 1],
        "offset_l": motions.offset[:, 0],
        "offset_b": motions.offset[:, 1],
        "noise_ll": motions.noise[:, 0, 0],
        "noise_lb": motions.noise[:, 0, 1],
        "noise_bb": motions.noise[:, 1, 1],
        "radial_velocity": motions.radial_velocity,
        "noise_rr": motions.radial_variance,
        "velocity_weight": motions.weight,
        "distance_guess": branches.guess_kpc,
        "distance_width": branches.width,
        "population_width": count**-0.5,
        "solar_mean": SOLAR_MEAN,
        "solar_error": SOLAR_ERROR,
        "K": weights.shape[0],
        "P": weights.shape[1],
        "maxwellian_variance": fixed.scales_kms**2,
        "maxwellian_weight": weights,
        "G": table.shape[0],
        "F": table.shape[1],
        "free_node": FREE_NODES[: table.shape[1]],
        "free_weight": table,
        "mu_range": list(KICK_MU_RANGE),
        "sigma_range": list(KICK_SIGMA_RANGE),
    }


def _sample(
    model: "CmdStanModel",
    data: dict[str, Any],
    branches: Branches,
    chains: int,
    draws: int,
    acceptance: float,
    rng: np.random.Generator,
) -> Posterior:
    """One run of NUTS. The parameters start near unit scale, so half as many warm-up iterations are enough."""
    import cmdstanpy

    warm_up = draws // 2
    with _scratch_folder() as scratch, cmdstanpy.disable_logging():
        fit = model.sample(
            data,
            chains=chains,
            parallel_chains=min(chains, os.cpu_count() or 1),
            seed=int(rng.integers(2**31)),
            inits=[_starting_point(data, rng) for _ in range(chains)],
            iter_warmup=warm_up,
            iter_sampling=draws,
            adapt_init_phase=warm_up // 6,
            adapt_metric_window=warm_up // 5,
            adapt_step_size=warm_up // 5,
            adapt_delta=acceptance,
            step_size=0.1,
            output_dir=scratch,
            show_progress=os.isatty(2),
        )
        found = {name: values.swapaxes(0, 1) for name, values in fit.method_variables().items()}
        for name, values in fit.stan_variables().items():
            found[name] = values.reshape(chains, draws, values[0].size)
    groups = [
        (FRACTIONS, found["fraction"]),
        (DISPERSIONS, np.exp(found["log_dispersion"])),
        (("length_kpc",), np.exp(found["log_length"])),
        (SOLAR, found["solar"]),
        *(((name,), found[name]) for name in ("kick_mu", "kick_sigma") if name in found),
    ]
    population = {names[index]: values[..., index] for names, values in groups for index in range(values.shape[-1])}
    distance, far = np.split(branches.distances_kpc(found["distance_score"]), [data["stars"]], axis=-1)
    if data["splits"]:
        is_far = rng.random(far.shape) < expit(found["far_logit"])
        distance[..., branches.split_stars] = np.where(is_far, far, distance[..., branches.split_stars])
    return Posterior(population, distance, found["divergent__"] > 0, found["n_leapfrog__"])


@contextmanager
def _scratch_folder() -> Iterator[str]:
    """For the chains' files. If the job is stopped, so are the chains, which cmdstanpy would wait for."""
    import psutil

    folder = tempfile.TemporaryDirectory(prefix="straystars-")
    try:
        with folder:
            yield folder.name
    except RuntimeError as error:
        raise TransientError(f"A Stan chain failed: {str(error).partition('Command and output files')[0]}") from None
    finally:
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if folder.name in " ".join(child.cmdline()):
                    child.kill()


def _starting_point(data: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    """Scattered well beyond the posterior, so that R-hat can tell if the chains have not met."""
    is_free = int(data["F"] > 0)
    return {
        "outlier_logit": rng.normal(-4, 1),
        "runaway_logit": rng.normal(-1, 1, data["P"] - 2),
        "log_dispersion": rng.normal(np.log(10), 0.4, 3),
        "log_length": rng.normal(np.log(data["distance_guess"].mean() / 3), 0.2),
        "solar": rng.normal(SOLAR_MEAN, SOLAR_ERROR),
        "kick_mu": rng.uniform(2.5, 3.5, is_free),
        "kick_sigma": rng.uniform(0.5, 1.0, is_free),
        "distance_score": rng.normal(size=data["stars"]),
    }
