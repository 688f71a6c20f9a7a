"""Settings of follow-up work."""

from straystars.config.section import Section


class Crossmatch(Section):
    """Outside catalogues."""


class Spectra(Section):
    """Radial velocities from spectra."""


class Isochrones(Section):
    """Spectroscopic distances."""


class Observe(Section):
    """The observing list."""
