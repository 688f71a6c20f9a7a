"""Settings of `binaries`."""

from straystars.config.section import Section


class Binaries(Section):
    """Binary population synthesis."""
