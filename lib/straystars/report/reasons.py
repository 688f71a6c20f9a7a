"""Every flag's reason, whichever job raised it."""

import importlib

from straystars.catalogue.flags import REASONS

_DECLARING = ("catalogue.match_identify", "catalogue.match_merge", "infer.flags", "followup.columns")


def reason_of(flag: str) -> str:
    if flag not in REASONS:
        for module in _DECLARING:
            importlib.import_module(f"straystars.{module}")
    return REASONS.get(flag, "The input carried this flag.")
