"""What the posterior says of each star: its population, its kick, its distance and its height."""

import numpy as np
import pyarrow as pa

from straystars.catalogue.columns import Column, with_columns, with_interval
from straystars.infer.runaways.densities import densities_at
from straystars.infer.runaways.diagnostics import split_rhat
from straystars.infer.runaways.kicks import KickLaw
from straystars.infer.runaways.mixture import Posterior
from straystars.infer.runaways.motions import Motions
from straystars.mocks.binaries.lognormals import LogNormals

MEMBERSHIP_COLUMNS = (
    Column("p_runaway", "Probability that the star is a runaway."),
    Column("p_outlier", "Probability that its velocity is too large for a runaway, or false."),
    Column("p_disc", "Probability that it is a disc star that was never kicked."),
    *with_interval("kick_kms", "Speed of its kick, if it is a runaway.", "km/s"),
    *with_interval("distance_kpc", "Distance, from its parallax and its motion.", "kpc"),
    *with_interval("height_kpc", "Height above the Sun's plane: distance times sin(b).", "kpc"),
    Column(
        "peculiar_speed_kms",
        "Median measured speed relative to the disc's rotation; across the sky only, without a radial velocity.",
        "km/s",
    ),
    Column("comoving_neighbours", "Neighbours that move with it; zero if chance explains them.", type=pa.int32()),
    Column("distance_rhat", "R-hat of its distance."),
)

_PERCENTILES = (50, 16, 84)
_DRAWS = 1000


def with_membership(
    stars: pa.Table, motions: Motions, posterior: Posterior, law: KickLaw, rng: np.random.Generator
) -> pa.Table:
    """`stars` with MEMBERSHIP_COLUMNS, averaged over evenly spaced draws."""
    distance = posterior.distance_kpc.reshape(-1, stars.num_rows)
    results = [
        _one_draw(motions, distance[index], {k: v.flat[index] for k, v in posterior.population.items()}, law, rng)
        for index in range(0, len(distance), max(len(distance) // _DRAWS, 1))
    ]
    disc, outlier, runaway, kick, kick_weight, speed = np.stack(results, axis=1)
    values = {
        "p_runaway": motions.weight * runaway.mean(axis=0),
        "p_outlier": motions.weight * outlier.mean(axis=0),
        "p_disc": motions.weight * disc.mean(axis=0) + (1 - motions.weight),
        "comoving_neighbours": np.rint(1 / motions.weight - 1).astype(np.int32),
        "peculiar_speed_kms": np.median(speed, axis=0),
        "distance_rhat": split_rhat(posterior.distance_kpc),
    }
    can_be_runaway = kick_weight.sum(axis=0) > 0
    kick_kms = np.percentile(
        kick, _PERCENTILES, axis=0, weights=np.where(can_be_runaway, kick_weight, 1), method="inverted_cdf"
    )
    for name, percentiles in {
        "kick_kms": np.where(can_be_runaway, kick_kms, np.nan),
        "distance_kpc": np.percentile(distance, _PERCENTILES, axis=0),
        "height_kpc": np.percentile(distance * np.sin(motions.latitude_rad), _PERCENTILES, axis=0),
    }.items():
        values.update(zip((name, f"{name}_lo", f"{name}_hi"), percentiles, strict=True))
    return with_columns(stars, MEMBERSHIP_COLUMNS, values)


def _one_draw(
    motions: Motions, distance_kpc: np.ndarray, drawn: dict[str, float], law: KickLaw, rng: np.random.Generator
) -> np.ndarray:
    """Rows: the chances of disc, outlier and runaway; a kick speed and its weight; the peculiar speed."""
    found = densities_at(motions, distance_kpc, drawn, law)
    total = found.by_population.sum(axis=0)
    if law == "none":
        return np.vstack([found.by_population[:2] / total, np.zeros((3, len(total))), found.speed_kms])
    if not isinstance(law, LogNormals):
        law = LogNormals.single(drawn["kick_mu"], drawn["kick_sigma"])

    # The kick is drawn under the Maxwellians of positive weight, and weighted to the log-normal itself.
    is_used = (found.weights > 0) & (found.scales_kms > 0)
    scales, weights, cumulative = (
        found.scales_kms[is_used],
        found.weights[is_used],
        found.by_maxwellian[is_used].cumsum(0),
    )
    added = scales[(cumulative < rng.random(len(total)) * cumulative[-1]).sum(axis=0)] ** 2
    gain = added / (found.variance_kms2 + added)
    kick = np.linalg.norm(rng.normal(gain * found.velocity_kms, np.sqrt(gain * found.variance_kms2)), axis=0)
    proposal = np.sqrt(2 / np.pi) * kick**2 * (np.exp(-0.5 * (kick[:, None] / scales) ** 2) @ (weights / scales**3))
    weight = np.divide(cumulative[-1] / total * law.pdf(kick), proposal, out=0 * kick, where=proposal > 0)
    return np.vstack([found.by_population / total, kick, weight, found.speed_kms])
