"""What every group of settings is built from."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    """A table of the configuration file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def setting(default: Any, meaning: str, **limits: Any) -> Any:
    """A setting's one default and its meaning, which the manual prints. `limits` are pydantic's (`gt=0`)."""
    return Field(default=default, description=meaning, **limits)
