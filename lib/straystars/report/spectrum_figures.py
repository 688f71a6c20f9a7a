"""The picture of one spectrum's fit."""

import io
import threading
from typing import TYPE_CHECKING

import numpy as np

from straystars.followup.correlate import Fit
from straystars.followup.spectrum import TRIPLET_AIR_ANGSTROM, air_to_vacuum, doppler_factor
from straystars.report.style import BLUE, GREY, INK, VERMILION, new_figure, plot_style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARGINS = {"left": 0.07, "right": 0.985, "bottom": 0.09, "top": 0.89, "hspace": 0.34}
_MATPLOTLIB_SETTINGS = threading.Lock()  # they are global, and spectra are fitted on threads


def fit_figure(fit: Fit, title: str, outcome: str) -> "Figure":
    """The spectrum with its shifted template above, and the correlation at every trial velocity below."""
    figure = new_figure(10, 5.6, layout=None)
    above, below = figure.subplots(2, height_ratios=(2, 1), gridspec_kw=_MARGINS)
    above.set_title(f"{title}\n{outcome}", parse_math=False)
    above.plot(fit.spectrum.wavelength_angstrom, fit.spectrum.flux, color=GREY, linewidth=0.6, label="spectrum")
    above.set(xlabel="vacuum wavelength (Å)", ylabel="flux / continuum" if len(fit.correlation) else "flux")
    above.margins(x=0.005, y=0.1)
    below.plot(fit.trial_velocities_kms, fit.correlation, color=INK, linewidth=1)
    below.set(xlabel="velocity (km/s)", ylabel="best correlation", ylim=(-0.2, 1.05))
    below.margins(x=0)
    if (peak := fit.peak) and peak.is_credible:
        above.plot(peak.model.wavelength_angstrom, peak.model.flux, color=VERMILION, linewidth=1, label="template")
        triplet = air_to_vacuum(TRIPLET_AIR_ANGSTROM)
        ticks = {"marker": "|", "linestyle": "", "markersize": 16, "transform": above.get_xaxis_transform()}
        above.plot(triplet, np.zeros(3), color=BLUE, label="Ca II at rest", **ticks)
        above.plot(triplet * doppler_factor(peak.velocity_kms), np.zeros(3), color=VERMILION, **ticks)
        below.axvline(peak.velocity_kms, color=VERMILION, linewidth=1)
        figure.legend(loc="upper right", ncols=3, markerscale=0.6)
    return figure


def fit_png(fit: Fit, title: str, outcome: str) -> bytes:
    picture = io.BytesIO()
    with _MATPLOTLIB_SETTINGS, plot_style():
        fit_figure(fit, title, outcome).savefig(picture, format="png", dpi=110)
    return picture.getvalue()
