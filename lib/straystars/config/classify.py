"""Settings of `train` and `scan`."""

from straystars.config.section import Section


class Train(Section):
    """Fitting the classifiers."""


class Scan(Section):
    """Applying the classifiers."""
