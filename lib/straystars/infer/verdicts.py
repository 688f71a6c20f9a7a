"""From a star's numbers to one word, the reason for it, and the measurement that would settle it."""

from collections.abc import Sequence
from typing import NamedTuple

from straystars.catalogue.flags import HIGH_RUWE, NEGATIVE_PARALLAX, Flag
from straystars.config.infer import Verdict
from straystars.infer.flags import CHAIN_NOT_CONVERGED, DISTANCE_CONFLICT, SPEED_LOWER_BOUND
from straystars.infer.summaries import Row

VERDICTS = {
    "hvs": "Unbound, moving straight out, and traced to the Galactic centre.",
    "hvs_candidate": "Unbound and moving straight out, but not yet traced to the centre.",
    "unbound_other": "Unbound, and not from the centre.",
    "bound_hvs": "Fast but bound, and moving straight out of the centre. Nearly always a halo star on a radial orbit.",
    "fast_bound": "Fast but bound, and not moving straight out of the centre.",
    "uncertain": "The measurements are doubtful, or do not decide.",
    "ordinary": "Not fast.",
}
"""Every verdict, the most interesting first."""

_NOTHING = "Nothing: the present measurements settle it."
_ABUNDANCES = (
    "Abundances and an age: a star from the centre is rich in metals, and a halo star is old and poor in them."
)


class Judgement(NamedTuple):
    verdict: str
    verdict_reason: str
    settled_by: str


def is_unbound(row: Row, rules: Verdict) -> bool:
    return row["p_unbound"] >= rules.p_unbound and row.get("p_unbound_any_distance", 1.0) >= rules.p_unbound


def is_radial(row: Row, rules: Verdict) -> bool:
    """Whether straight flight out of the centre fits; not so for a star that has no ejection solution."""
    return row["ejection_chi2"] is not None and row["ejection_chi2"] < rules.radial_chi2


def hangs_on_pericentre(row: Row, rules: Verdict) -> bool:
    """Whether orbits can change the verdict."""
    return row["distance_measured"] and is_radial(row, rules) and (is_unbound(row, rules) or _is_fast_bound(row, rules))


def judge(row: Row, doubts: Sequence[Flag], rules: Verdict) -> Judgement:
    """The first rule that matches wins. `doubts` are the star's disqualifying flags, the gravest first."""
    if doubts:
        return Judgement("uncertain", doubts[0].reason, _cure(doubts[0], row, rules))
    moves_out, is_measured = is_radial(row, rules), row["distance_measured"]
    is_pinned = is_measured and row["p_pinned_least"] >= rules.p_pinned
    speed, chi2 = f"{row['v_gc_kms']:.0f} km/s", f"chi2 = {row['ejection_chi2']:.1f}"
    traced = f"{row['p_pinned_least']:.0%} of its orbits come within {rules.pinned_kpc:g} kpc of it"
    pinned = f"{traced}, even in the least favourable potential"
    if is_unbound(row, rules):
        unbound = f"It is unbound at {speed}" if is_measured else "It is unbound at any distance"
        if not moves_out:
            reason = f"{unbound}, but does not move straight out of the centre ({chi2})."
            return Judgement("unbound_other", reason, "A second radial velocity, and abundances for its birthplace.")
        radial = f"{unbound} and moves straight out of the centre ({chi2})"
        if is_pinned:
            return Judgement("hvs", f"{radial}; {pinned}.", _NOTHING)
        lack = f"as few as {traced}" if is_measured else "its distance is not measured"
        return Judgement("hvs_candidate", f"{radial}, but {lack}.", _pinning_measurement(row))
    if not is_measured:
        reason = f"Its distance is not measured, so its speed of {speed} rests on the prior."
        return Judgement("uncertain", reason, f"An outside distance good to {rules.outside_error:.0%}.")
    p_fast = f"probability {row['p_fast']:.2f}"
    if row["p_fast"] <= 1 - rules.p_fast + 1e-12:
        return Judgement("ordinary", f"It moves at {speed}, and exceeds {rules.fast_kms:g} with {p_fast}.", _NOTHING)
    if not _is_fast_bound(row, rules):
        unclear = (
            f"unbound (probability {row['p_unbound']:.2f})" if row["p_fast"] >= rules.p_fast else f"fast ({p_fast})"
        )
        return Judgement("uncertain", f"At {speed} it may or may not be {unclear}.", _sharper_speed(row))
    bound = f"It is bound at {speed}"
    if not moves_out:
        return Judgement("fast_bound", f"{bound}, and does not move straight out of the centre ({chi2}).", _NOTHING)
    radial = f"{bound} and moves straight out of the centre ({chi2})"
    if is_pinned:
        return Judgement("bound_hvs", f"{radial}; {pinned}, but nearly all such stars are halo stars.", _ABUNDANCES)
    return Judgement("uncertain", f"{radial}, but as few as {traced}.", _pinning_measurement(row))


def _is_fast_bound(row: Row, rules: Verdict) -> bool:
    return row["distance_measured"] and row["p_fast"] >= rules.p_fast and row["p_unbound"] <= rules.p_bound


def _pinning_measurement(row: Row) -> str:
    needed = f"{row['ejection_distance_kpc']:.3g} +- {row['ejection_distance_kpc_error']:.2g} kpc"
    wanted = "A sharper distance and proper motion" if row["distance_measured"] else "An outside distance"
    return f"{wanted}: an origin at the centre needs {needed}."


def _sharper_speed(row: Row) -> str:
    error = (row["v_gc_kms_hi"] - row["v_gc_kms_lo"]) / 2
    if error < 0.02 * row["v_gc_kms"] and row["p_fast"] > 0.99:
        return "A sharper escape speed of the Galaxy: the star's own speed is already known to 2%."
    return f"A sharper distance and velocity: the speed is now uncertain by {error:.0f} km/s."


def _cure(doubt: Flag, row: Row, rules: Verdict) -> str:
    if doubt == SPEED_LOWER_BOUND:
        if not is_radial(row, rules):
            return "A radial velocity, though none would make it move straight out of the centre."
        predicted = f"{row['ejection_radial_velocity_kms']:.0f} +- {row['ejection_radial_velocity_kms_error']:.0f} km/s"
        return f"A radial velocity: an origin at the centre predicts {predicted}."
    if doubt.startswith("rv_"):
        return "A radial velocity from the ground, with its error, given as spec_radial_velocity."
    if doubt in (HIGH_RUWE, NEGATIVE_PARALLAX):
        return "New astrometry, such as that of the next Gaia release."
    if doubt.endswith(DISTANCE_CONFLICT):
        return "A third, independent distance."
    if doubt == CHAIN_NOT_CONVERGED:
        return "More steps in distance.steps, or the exact sampler."
    return "A spectrum, to see what the source is." if row else "A complete and valid row of measurements."
