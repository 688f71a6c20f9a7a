"""Settings of `binaries`."""

from typing import Literal

from pydantic import field_validator

from straystars.config.section import Section, setting

NatalKick = Literal[
    "hansen_phinney1997",
    "hobbs2005",
    "hartman1997",
    "arzoumanian2002",
    "faucher_giguere2006",
    "faucher_giguere2006_double",
]

ROTATION_LEVELS = 20  # histories record rotation to a twentieth of break-up


class Binaries(Section):
    """Binary population synthesis."""

    count: int = setting(20_000, "Binaries to evolve. Raising it reuses those already evolved.", ge=500)
    metallicity: float = setting(0.02, "Mass fraction of metals.", ge=1e-4, le=0.03)
    time_step: float = setting(0.01, "COSMIC's main-sequence step, as a share of the lifetime.", ge=1e-3, le=0.05)
    stop_after_cpu_seconds: float = setting(3.0, "A binary that takes longer is stopped, and counted.", gt=0)

    natal_kick: NatalKick = setting("hansen_phinney1997", "The remnants' kick law in the main prediction.")
    criterion: Literal["rotation", "accreted_mass"] = setting("rotation", "What makes a B star a Be star.")
    critical_ratio: float = setting(0.85, "`rotation`: the least share of break-up, in steps of 0.05.", gt=0, lt=1)
    accreted_share: float = setting(0.1, "`accreted_mass`: the least gain, as a share of the birth mass.", gt=0)

    only_emission_types: bool = setting(False, "Of the input's spectral types, count only those marked `e`.")
    bandwidth: float | None = setting(None, "Smoothing of the spectral types, in bins. Unset: Scott's rule.", gt=0)
    followed_runaways: int = setting(10_000, "Runaways whose orbits are followed, for their heights.", ge=100)

    @field_validator("critical_ratio")
    @classmethod
    def _is_recorded(cls, ratio: float) -> float:
        if abs(ratio * ROTATION_LEVELS - round(ratio * ROTATION_LEVELS)) > 1e-9:
            raise ValueError(f"it should be a multiple of {1 / ROTATION_LEVELS}")
        return ratio
