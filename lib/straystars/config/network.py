"""Settings of the neural network of Marchetti+2017."""

from straystars.config.section import Section


class Network(Section):
    """The network and its funnel."""
