"""Every flag's reason, whichever job raised it."""

import importlib

from straystars.catalogue.flags import REASONS

DECLARING = (
    "catalogue.flags", "catalogue.crossmatch.identify", "catalogue.crossmatch.merge", "catalogue.crossmatch.quality",
    "infer.flags",
    "infer.runaways.lists", "infer.runaways.sample", "followup.columns",
)  # fmt: skip


def reason_of(flag: str) -> str:
    if flag not in REASONS:
        for module in DECLARING:
            importlib.import_module(f"straystars.{module}")
    return REASONS.get(flag, "The input carried this flag.")
