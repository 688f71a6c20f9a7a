"""The picture of one spectrum's fit."""

from typing import TYPE_CHECKING

import numpy as np

from straystars.followup.correlate import Fit
from straystars.followup.spectrum import TRIPLET_AIR_ANGSTROM, air_to_vacuum, doppler_factor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DATA, _MODEL, _GUIDE = "0.35", "#d55e00", "#0072b2"


def fit_figure(fit: Fit, title: str, outcome: str) -> "Figure":
    """The spectrum with its shifted template above, and the correlation at every trial velocity below."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5.6))
    margins = {"left": 0.075, "right": 0.985, "bottom": 0.09, "top": 0.89, "hspace": 0.34}
    above, below = figure.subplots(2, height_ratios=(2, 1), gridspec_kw=margins)
    above.set_title(f"{title}\n{outcome}", loc="left", fontsize=11, parse_math=False)
    above.plot(fit.spectrum.wavelength_angstrom, fit.spectrum.flux, color=_DATA, linewidth=0.6, label="spectrum")
    above.set(xlabel="vacuum wavelength (Å)", ylabel="flux / continuum" if len(fit.correlation) else "flux")
    above.margins(x=0.005)
    below.plot(fit.trial_velocities_kms, fit.correlation, color=_DATA, linewidth=1)
    below.set(xlabel="velocity (km/s)", ylabel="correlation", ylim=(-0.2, 1.05))
    below.margins(x=0)
    if (peak := fit.peak) and peak.is_credible:
        above.plot(peak.model.wavelength_angstrom, peak.model.flux, color=_MODEL, linewidth=1, label="template")
        triplet = air_to_vacuum(TRIPLET_AIR_ANGSTROM)
        for wavelength, colour, label in (
            (triplet, _GUIDE, "Ca II at rest"),
            (triplet * doppler_factor(peak.velocity_kms), _MODEL, None),
        ):
            above.plot(
                wavelength, np.zeros(3), "|", ms=22, color=colour, label=label, transform=above.get_xaxis_transform()
            )
        below.axvline(peak.velocity_kms, color=_MODEL, linewidth=1)
        figure.legend(
            loc="upper right", ncols=3, frameon=False, fontsize=9, markerscale=0.5, bbox_to_anchor=(0.99, 0.945)
        )
    return figure
