"""Settings of `characterise`."""

from straystars.config.section import Section


class Distance(Section):
    """The distance posterior."""


class Traceback(Section):
    """Monte Carlo orbits, integrated into the past."""


class Verdict(Section):
    """The thresholds behind each verdict."""
