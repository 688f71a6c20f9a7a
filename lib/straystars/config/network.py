"""Settings of the neural network of Marchetti+2017."""

from pydantic import PositiveInt

from straystars.config.section import Section, setting


class Network(Section):
    """The network and its funnel. The defaults are the paper's."""

    layers: tuple[PositiveInt, PositiveInt] = setting((119, 95), "Neurons in the two hidden layers.")
    learning_rate: float = setting(0.071, "AdaGrad's global learning rate.", gt=0)
    epochs: int = setting(8, "Passes through the training stars.", ge=1)
    rows: int = setting(2_500_000, "Most stars to train, validate and test on; more are thinned evenly.", ge=1000)

    swarm_steps: int = setting(
        0, "Steps of a particle swarm that tunes the layers and the learning rate on MCC. 0: use those above.", ge=0
    )
    swarm_particles: int = setting(20, "Particles in the swarm.", ge=2)
    swarm_rows: int = setting(1000, "Training stars that each particle's network is fitted to.", ge=100)

    boundary: float = setting(0.5, "First cut: the output D is above this.")
    relative_parallax_error: float = setting(1.0, "Second cut: |parallax_error / parallax| is at most this.", gt=0)
    draws: int = setting(1000, "Draws of each remaining star's parallax and proper motion.", ge=2)
    confidence: float = setting(0.9, "Third cut: the mean of D over the draws, less its deviation, is above this.")
