import pytest

import straystars
from tests.searches import QUICK_SETTINGS, four_stars


@pytest.fixture(scope="session")
def candidates():
    return straystars.characterise(four_stars(), settings=QUICK_SETTINGS)
