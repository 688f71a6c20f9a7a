"""The page of `completeness`: how many ejected stars the scan would find, and the limit that this sets."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from straystars.config import Config
from straystars.report.page import Chapter, Methods, Plot, Section
from straystars.report.style import BLUE, new_figure

_PANELS = {
    "by_magnitude": "G (mag)",
    "by_distance_kpc": "distance (kpc)",
    "by_speed_kms": "Galactocentric speed (km/s)",
}


def completeness_chapter(found: Mapping[str, Any], config: Config) -> Chapter:
    figure, unbound = new_figure(10.5, 3.3), found["recovered"]["unbound"]
    for axes, (key, label) in zip(figure.subplots(1, 3, sharey=True), _PANELS.items(), strict=True):
        bins = found["recovered"][key]
        share, error = np.array([[one["fraction"], one["fraction_error"]] for one in bins], float).T
        axes.errorbar(np.arange(len(bins)) + 0.5, share, error, 0.5, "o", color=BLUE, linewidth=0.9)
        axes.set_xticks(range(len(bins) + 1), [bins[0]["from"], *(one["to"] for one in bins)], fontsize=9)
        axes.set(xlabel=label, ylim=(-0.03, 1.03))
    figure.axes[0].set_ylabel("share recovered")
    caption = "Of the unbound stars, weighted as nature would supply them. By speed, the bound ones count too."
    headline = f"The scan would find {unbound['fraction'] or 0:.0%} of the unbound ejected stars in this catalogue."
    text = (
        f"Stars were ejected from the Galactic centre by the {found['recipe']} recipe, given the errors of the "
        f"catalogue's own stars, and put through the scan's models. The random seed was {config.seed}."
    )
    sections = [Section("Recovery", plots=[Plot("recovery", "Injected stars that were recovered", figure, caption)])]
    return Chapter(
        "Completeness",
        headline,
        [_limit(found["rates"])],
        sections,
        Methods([text], {"Hills 1988": "the ejection mechanism"}),
    )


def _limit(rates: Mapping[str, Any] | None) -> str:
    if not rates or not rates["rate_upper_limit_per_yr"]:
        return "No limit on the ejection rate follows: the catalogue is thinned or cut, or no find is expected in it."
    return (
        f"An ejection rate of {rates['ejection_rate_per_yr']:.2g} a year predicts {rates['expected_finds']:.3g} finds. "
        f"If there are {rates['finds']}, as completeness.finds states, the rate is below "
        f"{rates['rate_upper_limit_per_yr']:.2g} a year at {100 * rates['confidence']:g}% confidence."
    )
