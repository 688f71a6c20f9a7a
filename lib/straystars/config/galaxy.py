"""Settings of the Galactocentric frame."""

from straystars.config.section import Section, setting


class Sun(Section):
    """Where the Sun is and how it moves. The defaults are astropy's "v4.0" set."""

    distance_kpc: float = setting(8.122, "Distance from the Sun to the Galactic centre.", gt=1)
    height_kpc: float = setting(0.0208, "Height of the Sun above the disc's mid-plane.", gt=-1, lt=1)
    velocity_kms: tuple[float, float, float] = setting(
        (12.9, 245.6, 7.78), "The Sun's total velocity: towards the centre, along the rotation, towards the north pole."
    )
    peculiar_velocity_kms: tuple[float, float, float] = setting(
        (11.1, 12.24, 7.25), "The Sun's velocity relative to the local standard of rest (Schoenrich+2010)."
    )
