"""Settings of `runaways`."""

from straystars.config.section import Section


class Runaways(Section):
    """The catalogue of young stars and its mixture model."""
