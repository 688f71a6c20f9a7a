"""Sources that are no field stars of the Milky Way."""

import numpy as np

from straystars.catalogue.columns import Rows, floats
from straystars.catalogue.flags import QUASAR, Flag


def memberships(rows: Rows) -> dict[Flag, np.ndarray]:
    return {QUASAR: floats(rows, "classprob_dsc_combmod_quasar") > 0.5}


def is_member(rows: Rows) -> np.ndarray:
    return np.any(list(memberships(rows).values()), axis=0)
