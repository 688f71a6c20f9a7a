"""The methods of a search, in sentences that follow its settings, with the papers to cite."""

from collections.abc import Iterable
from typing import Any

from straystars.catalogue.releases import GAIA_RELEASES, Profile, profiles
from straystars.config import Config
from straystars.report.words import counted, listed

Citations = dict[str, str]

_GAIA_PAPERS = {"dr1": "2016", "dr2": "2018", "edr3": "2021", "dr3": "2023"}
_PRIORS = {
    "milky_way": "a Milky Way prior (a stand-in for that of Astraatmadja & Bailer-Jones 2016, built on the densities "
    "of Juric+2008)",
    "exponential": "an exponentially decreasing density prior of scale length {length_kpc:g} kpc",
    "hvs": "a prior whose density falls as the inverse square of Galactocentric radius",
}
_POTENTIAL_PAPERS = {"kenyon2014": "Kenyon+2014", "mwpotential2014": "Bovy 2015"}


def data_methods(releases: Iterable[str], config: Config, cite: Citations) -> str:
    """Like the others here, it adds to `cite` the papers that it draws on."""
    sentences = []
    for release in sorted(releases):
        if release == "mock":
            sentences.append("Simulated stars need no correction.")
        elif release not in GAIA_RELEASES:
            sentences.append("Rows of no known Gaia release were used as given.")
        else:
            name = f"Gaia {release.upper()}"
            cite[f"Gaia Collaboration {_GAIA_PAPERS.get(release, f'({release.upper()})')}"] = name
            applied = _corrections(profiles(config)[release], cite) if config.corrections.enabled else []
            done = f"corrected for {listed(applied)}" if applied else "used as given"
            sentences.append(f"{name} measurements were {done}.")
    return " ".join(sentences)


def _corrections(profile: Profile, cite: Citations) -> list[str]:
    zero_point, errors = "the parallax zero point", "the underestimate of parallax errors"
    known = [
        (
            profile.zero_point == "constant",
            f"a parallax zero point of {profile.zero_point_mas:g} mas",
            "Lindegren+2018",
        ),
        (profile.zero_point == "lindegren2021", zero_point, "Lindegren+2021"),
        (profile.zero_point == "column", "the parallax bias that the catalogue states", ""),
        (profile.parallax_errors.startswith("lindegren2018"), errors, "Lindegren+2018"),
        (profile.parallax_errors == "elbadry2021", errors, "El-Badry+2021"),
        (profile.spin != "none", "the spin of the bright stars' frame", "Cantat-Gaudin & Brandt 2021"),
        (
            profile.radial_velocities == "dr3",
            "the offsets and errors of radial velocities, where G_RVS is given",
            "Katz+2023, Blomme+2023, Babusiaux+2023",
        ),
    ]
    applied = [(what, paper) for is_applied, what, paper in known if is_applied]
    cite |= {paper: "corrections to the catalogue" for _, paper in applied if paper}
    return [f"{what} ({paper})" if paper else what for what, paper in applied]


def scan_methods(funnel: dict[str, Any], config: Config, cite: Citations) -> str:
    source = (
        "shipped models, which were trained on simulated stars" if funnel["models"]["source"] == "shipped" else None
    )
    used = [name for name, rows in funnel["scored_by"].items() if rows]
    named = f"{', '.join(used)}; " * bool(used)
    sentences = [
        f"{counted(funnel['input_rows'], 'row')} went through the {source or 'models given with --models'} "
        f"({named}fingerprint {funnel['models']['fingerprint']})."
    ]
    cite["Marchetti+2017"] = "searching for hypervelocity stars with a classifier, and tracing them back"
    fates = funnel["shortlist"]["dropped"]
    if "network_output" in fates:
        sentences.append(
            f"The shortlist holds the stars whose network output is above {config.network.boundary:g}, and stays above "
            f"{config.network.confidence:g} within their errors (Marchetti+2017)."
        )
    if "threshold" in fates:
        cite["Chen & Guestrin 2016"] = "XGBoost"
        sentences.append(
            f"The shortlist's threshold lets in {config.scan.false_positives_per_million:g} ordinary stars per million "
            "of those that the models were trained on. Real hypervelocity stars are rarer still, so a place on the "
            "shortlist is no evidence by itself."
        )
    if "threshold" in funnel["halo"]["dropped"]:
        cite["Veljanoski+2019"] = "classifying halo stars with boosted trees"
        sentences.append(f"The halo table holds the stars with p_halo above {config.scan.halo_probability:g}.")
    return " ".join(sentences)


def characterise_methods(config: Config, cite: Citations) -> list[str]:
    sun, rules, traceback = config.sun, config.verdict, config.traceback
    prior = _PRIORS[config.distance.prior].format(length_kpc=config.distance.length_kpc)
    cite.setdefault("Marchetti+2017", "the distance inference, the fiducial potential and the traceback")
    cite["Williams+2017"] = "the escape speed"
    if config.distance.prior == "milky_way":
        cite["Juric+2008"] = "the densities in the distance prior"
    if config.distance.sampler == "emcee":
        cite["Foreman-Mackey+2013"] = "emcee"
    cite |= {
        paper: f"the {name} potential" for name, paper in _POTENTIAL_PAPERS.items() if name in traceback.potentials
    }
    orbits = "as many orbits as its verdict needed" if traceback.orbits is None else counted(traceback.orbits, "orbit")
    velocity = ", ".join(f"{component:g}" for component in sun.velocity_kms)
    potentials = f"potential{'s' * (len(traceback.potentials) > 1)} {listed(traceback.potentials)}"
    return [
        f"Distances were inferred from the parallax and proper motion, with their covariance, under {prior}. An "
        f"outside distance replaces the prior. The Sun is {sun.distance_kpc:g} kpc from the Galactic centre and "
        f"{1000 * sun.height_kpc:g} pc above the plane, and moves at ({velocity}) km/s. Each star with a radial "
        f"velocity was traced back for up to {traceback.time_myr:,g} Myr, with {orbits}, in the {potentials}. The "
        f"orbits shown are in {traceback.potentials[0]}. The random seed was {config.seed}.",
        f"A distance is measured if the parallax is {rules.parallax_over_error:g} times its error, or an outside "
        f"distance is good to {rules.outside_error:.0%}. A star is unbound if it exceeds the escape speed of "
        f"Williams+2017 with probability {rules.p_unbound:g}, at every distance unless that is measured. It is fast if "
        f"it exceeds {rules.fast_kms:g} km/s with probability {rules.p_fast:g}. It moves straight out of the centre if "
        f"such a flight fits with χ² below {rules.radial_chi2:g}. It is traced to the centre if its last pericentre is "
        f"within {rules.pinned_kpc:g} kpc with probability {rules.p_pinned:g}, in every potential.",
    ]
