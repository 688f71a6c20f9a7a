"""Distance, velocity and the probability of being unbound (Marchetti+2017, section 6.1 and appendix B)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from straystars.catalogue.flags import Flag
from straystars.config import Config
from straystars.config.infer import PriorName, Verdict
from straystars.galaxy.escape import escape_speed_kms
from straystars.galaxy.potentials import Gravity
from straystars.infer.chain import Chain, run_chain
from straystars.infer.comparison import compare_distances, distances_conflict
from straystars.infer.draws import Deviates, Draws, deviates, draw, radial_velocities
from straystars.infer.flags import (
    BORDERLINE,
    CHAIN_NOT_CONVERGED,
    DISTANCE_CONFLICT,
    DISTANCE_UNMEASURED,
    SPEED_LOWER_BOUND,
)
from straystars.infer.posterior import DistanceModel, Exact, Sampler
from straystars.infer.priors import log_priors
from straystars.infer.star import Star
from straystars.infer.summaries import Row, interval, is_undecided, median, monte_carlo_error, share

TOOMRE_THIN_KMS, TOOMRE_THICK_KMS = 70.0, 180.0  # Venn+2004

_ANY_DISTANCE_KPC = np.geomspace(0.01, 300, 256)
_ANY_DISTANCE_DRAWS = 2048
_CLOSE_CALL_DRAWS = 2**17


class Speeds(NamedTuple):
    row: Row
    flags: list[Flag]
    sampler: Sampler


def adopted_model(star: Star, priors: Mapping[PriorName, np.ndarray], config: Config) -> DistanceModel:
    if star.outside_kpc is None:
        return DistanceModel(star, priors[config.distance.prior])
    # The product of two measurements in conflict would be a distance that neither of them supports.
    return DistanceModel(star, uses_parallax=config.distance.combine and not distances_conflict(star, config.verdict))


def measure_speeds(star: Star, potentials: Mapping[str, Gravity], config: Config) -> Speeds:
    priors, rules = log_priors(star, config.distance), config.verdict
    model = adopted_model(star, priors, config)
    sampler = run_chain(model, config.distance, config.seed) if config.distance.sampler == "emcee" else Exact.of(model)
    numbers = deviates(star, config.seed, config.distance.draws)
    draws = draw(star, sampler, numbers)
    row = {
        **interval("distance_kpc", draws.distance_kpc),
        **interval("r_gc_kpc", draws.radius_kpc),
        **interval("v_gc_kms", draws.speed_kms),
        **_velocity(draws, config),
        **_unbound_in_potentials(draws, potentials),
        **_other_distances(draws, priors, numbers, config),
        "distance_measured": _is_measured(star, rules),
    }
    row |= _probabilities(draws, numbers, rules)
    if _is_close_call(row, len(numbers.quantile), rules):
        numbers = deviates(star, config.seed, max(_CLOSE_CALL_DRAWS, config.distance.draws))
        row |= _probabilities(draw(star, sampler, numbers), numbers, rules)
    flags = [BORDERLINE] if _is_close_call(row, len(numbers.quantile), rules) else []
    if star.radial_velocity is None:
        flags.append(SPEED_LOWER_BOUND)
    if not row["distance_measured"]:
        flags.append(DISTANCE_UNMEASURED)
        if row["p_unbound"] >= rules.p_unbound:
            row["p_unbound_any_distance"] = _least_p_unbound(star, deviates(star, config.seed, _ANY_DISTANCE_DRAWS))
    if distances_conflict(star, rules):
        flags.append(DISTANCE_CONFLICT)
    if isinstance(sampler, Chain):
        row |= {"mcmc_acceptance": sampler.acceptance, "mcmc_autocorrelation_steps": sampler.autocorrelation_steps}
        flags += [] if sampler.has_converged else [CHAIN_NOT_CONVERGED]
    return Speeds(row, flags, sampler)


def _is_measured(star: Star, rules: Verdict) -> bool:
    outside = star.outside_kpc
    by_outside = outside is not None and outside.error <= rules.outside_error * outside.value * (1 + 1e-12)
    return by_outside or star.parallax.value >= rules.parallax_over_error * star.parallax.error


def _p_unbound(draws: Draws, numbers: Deviates) -> float:
    return share(draws.speed_kms > escape_speed_kms(draws.radius_kpc, *numbers.escape_curve))


def _probabilities(draws: Draws, numbers: Deviates, rules: Verdict) -> Row:
    p_unbound = _p_unbound(draws, numbers)
    return {
        "p_unbound": p_unbound,
        "p_unbound_error": monte_carlo_error(p_unbound, len(draws.speed_kms)),
        "p_fast": share(draws.speed_kms > rules.fast_kms),
    }


def _is_close_call(row: Row, count: int, rules: Verdict) -> bool:
    """Only a measured star's verdict turns on these; an unmeasured one's turns on its least favourable distance."""
    lines = {"p_unbound": (rules.p_unbound, rules.p_bound), "p_fast": (rules.p_fast, 1 - rules.p_fast)}
    return row["distance_measured"] and any(is_undecided(row[p], count, line) for p in lines for line in lines[p])


def _velocity(draws: Draws, config: Config) -> Row:
    """U, V and W, and the place in the Toomre diagram: the speed relative to circular motion where the star is."""
    x, y, _ = draws.position_kpc.T
    spin = (config.sun.velocity_kms[1] - config.sun.peculiar_velocity_kms[1]) / np.sqrt(x * x + y * y)
    peculiar = draws.sky_velocity_kms - draws.star.sightline.axes[:, :2] @ np.array([spin * y, -spin * x])
    row: Row = {}
    if draws.star.radial_velocity is None:
        peculiar = peculiar[1:]
    else:
        for name, component in zip(("u_kms", "v_kms", "w_kms"), draws.velocity_kms.T, strict=True):
            row |= interval(name, component)
    row |= interval("v_lsr_kms", np.sqrt(np.square(peculiar).sum(axis=0)))
    speed = row["v_lsr_kms"]
    row["toomre_class"] = "thin" if speed < TOOMRE_THIN_KMS else "thick" if speed < TOOMRE_THICK_KMS else "halo"
    return row


def _unbound_in_potentials(draws: Draws, potentials: Mapping[str, Gravity]) -> Row:
    """The draws all lie on one line, so each potential is evaluated at a few points of it."""
    log_distance = np.log(draws.distance_kpc)
    nodes, step = np.linspace(log_distance.min(), log_distance.max() + 1e-9, 129, retstep=True)
    place = (log_distance - nodes[0]) / step
    cell = place.astype(np.int64)
    weight, positions = place - cell, draws.star.sightline.position_kpc(np.exp(nodes))
    row = {}
    for name, potential in potentials.items():
        escape = potential.escape_speed_kms(positions)
        row[f"p_unbound_{name}"] = share(draws.speed_kms > escape[cell] + weight * np.diff(escape)[cell])
    return row


def _other_distances(adopted: Draws, priors: Mapping[PriorName, np.ndarray], numbers: Deviates, config: Config) -> Row:
    """What the parallax alone gives under each prior, and what the outside distance alone gives."""
    star, chosen = adopted.star, config.distance.prior
    by_prior = {chosen: adopted} if star.outside_kpc is None and config.distance.sampler == "exact" else {}
    if star.has_parallax or star.outside_kpc is None:
        for name in priors.keys() - by_prior.keys():
            by_prior[name] = draw(star, Exact.of(DistanceModel(star, priors[name])), numbers)
    row: Row = {f"v_gc_{name}_prior_kms": median(draws.speed_kms) for name, draws in by_prior.items()}
    if star.outside_kpc is None:
        return row | {"v_gc_prior_spread_kms": max(row.values()) - min(row.values())}
    if star.has_parallax:
        row |= interval("parallax_distance_kpc", by_prior[chosen].distance_kpc)
        row |= _beside("parallax", by_prior[chosen], numbers)
    row |= _beside("spec", draw(star, Exact.of(DistanceModel(star, uses_parallax=False)), numbers), numbers)
    return row | compare_distances(star, row) | {"v_gc_prior_spread_kms": 0.0}


def _beside(source: str, draws: Draws, numbers: Deviates) -> Row:
    return interval(f"{source}_v_gc_kms", draws.speed_kms) | {f"{source}_p_unbound": _p_unbound(draws, numbers)}


def _least_p_unbound(star: Star, numbers: Deviates) -> float:
    """The smallest probability of being unbound at any distance: what is left when no prior is believed."""
    line, distance = star.sightline, _ANY_DISTANCE_KPC[:, None]
    motion = star.marginal_proper_motion(numbers.proper_motion)
    outward = radial_velocities(star, numbers) + line.sun_kms[0]
    least = 1.0
    for count in (64, len(outward)):  # a few draws find the distances that can matter
        east, north = line.across_kms(distance, motion[:, None, :count])
        speed = np.sqrt(outward[:count] ** 2 + east**2 + north**2)
        margin = speed / escape_speed_kms(line.radius_kpc(distance), *numbers.escape_curve[:, :count])
        least = float((margin > 1).mean(axis=1).min())
        distance = distance[np.argsort(np.sort(margin, axis=1)[:, : count // 8].mean(axis=1))[:16]]
    return least
