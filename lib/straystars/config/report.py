"""Settings of `report`."""

from straystars.config.section import Section


class Report(Section):
    """The HTML page and its exports."""
