"""The cross-match of `run` and `characterise`: outside catalogues fill in what Gaia lacks."""

from typing import Any

import pyarrow as pa

from straystars.config import Config


def outside_fingerprints(config: Config) -> list[dict[str, Any]]:
    return []


def add_outside_measurements(stars: pa.Table, config: Config) -> pa.Table:
    return stars
