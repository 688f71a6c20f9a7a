"""Exactly so many observed stars, from sources that lose some of their tries to death, dust or the sample's cuts."""

from collections.abc import Callable
from functools import partial

import numpy as np

from straystars.config import Config
from straystars.errors import InputError
from straystars.galaxy.frames import Frame
from straystars.mocks.ejected import draw_ejected
from straystars.mocks.field import field_for
from straystars.mocks.grid import draw_grid
from straystars.mocks.runaways import draw_runaways
from straystars.mocks.stars import Stars, concatenate, count, take
from straystars.seeds import generator

Source = Callable[[int, np.random.Generator], Stars]
See = Callable[[Stars, np.random.Generator], Stars]

_FEWEST_TRIES, _MOST_TRIES = 1024, 20_000  # at once; the larger still fits the processor's cache
_HOPELESS_TRIES_PER_STAR, _TRIES_BEFORE_JUDGING = 50_000, 1_000_000
_FIRST_ID = 7 << 60  # Gaia's ids end at 6.92e18
_ROW_BITS, _STREAM_BITS = 37, 23


def source_of(kind: str, config: Config) -> Source:
    """What draws stars of the kind "field", "hvs" or "runaway"."""
    settings, frame = config.simulate, Frame.from_sun(config.sun)
    if kind == "field":
        return field_for(settings, config.sun).draw
    ejected = draw_grid if settings.ejection == "grid" else draw_ejected
    return partial(ejected if kind == "hvs" else draw_runaways, settings, frame)


def collect(kind: str, wanted: int, see: See, config: Config, rng: np.random.Generator) -> Stars:
    """`wanted` stars as `see` gives them. The mean of `true_weight` estimates how many such stars the sky holds."""
    source, groups, found, tries = source_of(kind, config), [], 0, 0
    while found < wanted:
        if tries > max(_TRIES_BEFORE_JUDGING, _HOPELESS_TRIES_PER_STAR * found):
            raise InputError(
                f"Hardly any {kind} stars pass the limits of magnitude, distance and parallax: widen them."
            )
        size = int(np.clip(1.05 * (wanted - found) * (tries + 1) / (found + 1), _FEWEST_TRIES, _MOST_TRIES))
        groups.append(see(source(size, rng), rng))
        found, tries = found + count(groups[-1]), tries + size
    stars = take(concatenate(groups), slice(wanted))
    if "true_weight" in stars:
        stars["true_weight"] *= found / tries
    return stars


def mock_ids(first_row: int, rows: int, config: Config, *stream: str) -> np.ndarray:
    """Ids that differ between seeds, settings and streams, so that catalogues can be mixed."""
    prefix = int(generator(config.seed, "ids", config.simulate.model_dump_json(), *stream).integers(1 << _STREAM_BITS))
    return _FIRST_ID + (prefix << _ROW_BITS) + first_row + np.arange(rows)
