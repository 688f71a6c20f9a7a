import numpy as np
import pytest

from straystars.galaxy.components import COMPONENTS, mass_function


def test_the_bars_near_end_is_at_positive_longitudes():
    towards_rotation, against = (COMPONENTS[-1].density(-1.5, y, 0.0, 8.122) for y in (0.3, -0.3))
    assert towards_rotation > 1.5 * against
    along_the_bar = 1.59 * np.array([-np.cos(np.radians(11.1)), np.sin(np.radians(11.1)), 0])
    assert COMPONENTS[-1].density(*along_the_bar, 8.122) == pytest.approx(4.5 * np.exp(-0.5))


def test_the_thin_discs_masses_have_the_slopes_of_robin_2003():
    masses = np.array([0.2, 0.9, 1.05, 1.4, 8.0])
    slopes = np.diff(np.log(mass_function(COMPONENTS[0].imf, masses))) / np.diff(np.log(masses))
    assert slopes[[0, 2, 3]] == pytest.approx([-1.6, -3, -3])
