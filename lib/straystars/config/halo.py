"""Settings of the halo classifier of Veljanoski+2019."""

from straystars.config.section import Section


class Halo(Section):
    """The paper's samples, features and tuning."""
