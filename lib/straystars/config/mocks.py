"""Settings of mock catalogues."""

from straystars.config.section import Section


class Simulate(Section):
    """The mock catalogue."""


class Completeness(Section):
    """Injection of mocks into a real catalogue, and their recovery."""
