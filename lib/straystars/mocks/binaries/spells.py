"""From COSMIC's time steps to spells: stretches of time in which a star is a B star and nothing that we bin changes.

In a steady state of star formation, a spell counts as its length times its binary's weight.
"""

import numpy as np

from straystars.config.binaries import ROTATION_LEVELS
from straystars.galaxy.stellar import SUN_LOGG
from straystars.mocks.binaries.births import Births

Spells = dict[str, np.ndarray]

FATES = ("runaway", "merged", "main_sequence", "giant", "helium_star", "white_dwarf", "neutron_star", "black_hole")
RUNAWAY, MERGED = 0, 1

STEP_COLUMNS = (
    "tphys",
    "bin_state",
    *(f"{name}_{star}" for name in ("kstar", "mass", "rad", "teff", "omega_spin", "SN") for star in (1, 2)),
)

# Dwarfs from O9 to A0 (Pecaut & Mamajek 2013, table of 2022). A type reaches half-way to its neighbours in log Teff.
_TEFF_K = np.array([33300, 31400, 26000, 20600, 17000, 16400, 15700, 14500, 14000, 12300, 10700, 9700])
_TYPE_EDGES_K = np.sqrt(_TEFF_K[1:] * _TEFF_K[:-1])
_CLASS_EDGES_LOGG = np.array([3.3, 3.7, 3.9])  # III, IV and V lie above these: a rough convention
TYPES, CLASSES = len(_TYPE_EDGES_K) - 1, len(_CLASS_EDGES_LOGG)

_SUN_BREAK_UP_RAD_PER_YR = 2 * np.pi * 3144.4  # sqrt(G Msun / Rsun^3)
_FATE_BY_COMPANION = np.repeat([2, 3, 4, 5, 6, 7, MERGED], [2, 5, 3, 3, 1, 1, 1])  # by its type in Hurley+2000
_LAST_HYDROGEN_RICH_TYPE = 4
_DISRUPTED = 2


def spells_of(
    births: Births, steps: dict[str, np.ndarray], supernovae: dict[str, np.ndarray], accreted_share: float
) -> Spells:
    """Spells of both stars. `supernovae` has one row a binary, for its first: no B star outlasts a second."""
    row = steps["bin_num"].astype(int)
    first_step = np.searchsorted(row, row)
    start_myr = steps["tphys"]
    end_myr = np.where(np.diff(row, append=-1) == 0, np.roll(start_myr, -1), start_myr)
    is_disrupted = steps["bin_state"] == _DISRUPTED
    found = []
    for star, other in ((1, 2), (2, 1)):
        kind, mass, radius, teff, spin = (
            steps[f"{name}_{star}"] for name in ("kstar", "mass", "rad", "teff", "omega_spin")
        )
        gained = np.diff(mass, prepend=0).clip(min=0).cumsum()
        has_exploded = (steps[f"SN_{other}"] > 0) & (supernovae["star"][row] == other)
        with np.errstate(divide="ignore", invalid="ignore"):
            logg = SUN_LOGG + np.log10(mass / radius**2)
            ratio = np.nan_to_num(spin / (_SUN_BREAK_UP_RAD_PER_YR * np.sqrt(mass / radius**3)))
        fate = _FATE_BY_COMPANION[steps[f"kstar_{other}"].astype(int)]
        state = {
            "row": row,
            "subtype": np.digitize(teff, _TYPE_EDGES_K) - 1,  # 0 for B0
            "luminosity_class": np.digitize(logg, _CLASS_EDGES_LOGG) - 1,  # 0 for III
            "rotation_level": (ratio.clip(0, 1) * ROTATION_LEVELS).astype(int),
            "has_accreted": gained - gained[first_step] >= accreted_share * mass[first_step],
            "has_exploded": has_exploded,
            "fate": np.where(is_disrupted, np.where(has_exploded, RUNAWAY, MERGED), fate),
        }
        is_b_star = (state["subtype"] >= 0) & (state["subtype"] < TYPES) & (state["luminosity_class"] >= 0)
        kept = np.flatnonzero(is_b_star & (kind <= _LAST_HYDROGEN_RICH_TYPE) & (end_myr > start_myr))
        is_first = np.append(True, start_myr[kept[1:]] != end_myr[kept[:-1]])[: len(kept)]
        for values in state.values():
            is_first[1:] |= values[kept[1:]] != values[kept[:-1]]
        first, last = kept[is_first], kept[np.roll(is_first, -1)]

        spells = {name: values[first] for name, values in state.items()}
        rows, is_after = spells.pop("row"), spells.pop("has_exploded")
        own_kms, others_kms = (supernovae[f"vsys_{one}_total"][rows] for one in (star, other))
        # COSMIC files the speed of a binary that stays bound under either star.
        speed_kms = np.where(spells["fate"] == RUNAWAY, own_kms, np.maximum(own_kms, others_kms))
        after = {
            "speed_kms": speed_kms,
            "natal_kick_kms": supernovae["natal_kick"][rows],
            "supernova_myr": supernovae["tphys"][rows],
        }
        found.append(
            {name: values.astype(np.int8) for name, values in spells.items()}
            | {name: np.where(is_after, values, np.nan) for name, values in after.items()}
            | {"binary": births.binary[rows], "weight": births.weight[rows]}
            | {"start_myr": start_myr[first], "end_myr": end_myr[last]}
        )
    return {name: np.concatenate([spells[name] for spells in found]) for name in found[0]}
