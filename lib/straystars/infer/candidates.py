"""From a table of stars to the table of candidates."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from straystars.catalogue.columns import Column, arrow_schema, with_columns
from straystars.catalogue.crossmatch.merge import RV_CONFLICT, SPEC_DISTANCE_CONFLICT
from straystars.catalogue.flags import add_flags, has_flag
from straystars.catalogue.vetting import vet
from straystars.config import Config
from straystars.errors import InputError
from straystars.galaxy.galpy_orbits import from_galpy_potential
from straystars.galaxy.potentials import Gravity, named_potential
from straystars.infer.batch import Case, Finding, characterise_cases
from straystars.infer.columns import DRAW_COLUMNS, TRACEBACK_COLUMNS, candidate_columns
from straystars.infer.draws import Draws
from straystars.infer.flags import CHARACTERISE_FLAGS
from straystars.infer.mapping import Mapper, one_by_one
from straystars.infer.star import stars_of
from straystars.infer.summaries import Row

Item = TypeVar("Item")

_STARS_A_TASK = 4
_ORBITS_A_TASK = 4096  # a star with more is spread over many tasks
_ORBITS_IN_MEMORY = 1_000_000


class Characterised(NamedTuple):
    """The input's rows, in its order, with the results; the orbits in each potential; and any saved draws."""

    candidates: pa.Table
    traceback: pa.Table
    draws: pa.Table


def characterise_stars(
    stars: pa.Table, config: Config, mapper: Mapper = one_by_one, potentials: Mapping[str, Any] | None = None
) -> Characterised:
    """`stars` are corrected rows, as from `catalogue.load`. A star's numbers depend on no other star.

    `potentials` replaces `traceback.potentials`: by name, each one of our `Potential`s or any of galpy's.
    """
    chosen = chosen_potentials(config, potentials)
    raised = vet(stars, config)
    doubted = {flag: mask for flag, mask in raised.items() if flag.is_disqualifying}
    doubted |= {flag: has_flag(stars, flag) for flag in (RV_CONFLICT, SPEC_DISTANCE_CONFLICT)}
    cases = [
        Case(star, [flag for flag, mask in doubted.items() if mask[index]])
        for index, star in enumerate(stars_of(stars, config))
    ]
    findings = _find(cases, chosen, config, mapper)
    raised |= {flag: np.array([flag in found.flags for found in findings], bool) for flag in CHARACTERISE_FLAGS}

    columns = candidate_columns(chosen)
    stale = {name for name in stars.schema.names if name.startswith("p_unbound_")} - {c.name for c in columns}
    stale = stale if "verdict" in stars.schema.names else set()  # from an earlier run in other potentials
    return Characterised(
        _with_rows(add_flags(stars.drop_columns(sorted(stale)), raised), columns, [found.row for found in findings]),
        _table(TRACEBACK_COLUMNS, [row for found in findings for row in found.by_potential]),
        pa.concat_tables([_table(DRAW_COLUMNS, []), *(draws_table(found.draws) for found in findings if found.draws)]),
    )


def chosen_potentials(config: Config, potentials: Mapping[str, Any] | None = None) -> dict[str, Gravity]:
    if potentials is None:
        return {name: named_potential(name, config.sun) for name in config.traceback.potentials}
    if not potentials or not {"error", "any_distance"}.isdisjoint(potentials):
        raise InputError("Give at least one potential, and call none `error` or `any_distance`.")
    return {
        name: one if isinstance(one, Gravity) else from_galpy_potential(name, one) for name, one in potentials.items()
    }


def draws_table(draws: Draws) -> pa.Table:
    star, count = draws.star, len(draws.distance_kpc)
    known = np.nan if star.radial_velocity is None else 1.0
    values = (
        *([star.source_id] * count, [star.release] * count),
        *(draws.distance_kpc, draws.pmra, draws.pmdec, known * draws.radial_velocity),
        *(*draws.position_kpc.T, *(known * draws.velocity_kms.T), draws.speed_kms),
    )
    arrays = [
        pa.array(value, column.type, from_pandas=True) for column, value in zip(DRAW_COLUMNS, values, strict=True)
    ]
    return pa.table(arrays, schema=arrow_schema(DRAW_COLUMNS))


def _find(cases: list[Case], potentials: Mapping[str, Gravity], config: Config, mapper: Mapper) -> list[Finding]:
    """A task is a few whole stars if each is light, and else blocks of orbits, so that one star fills every core."""
    orbits = (config.traceback.orbits or 0) * len(potentials)
    work = partial(characterise_cases, potentials=potentials, config=config)
    if orbits > _ORBITS_A_TASK:
        waves = _chunks(cases, max(_ORBITS_IN_MEMORY // orbits, 1))
        return [found for wave in waves for found in work(wave, mapper=mapper)]
    by_emcee = config.distance.sampler == "emcee"
    batches = list(_chunks(cases, 1 if by_emcee else _STARS_A_TASK))
    return [found for batch in mapper(work, batches, "stars", by_emcee) for found in batch]


def _chunks(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _with_rows(table: pa.Table, columns: Sequence[Column], rows: Sequence[Row]) -> pa.Table:
    return with_columns(table, columns, {column.name: [row.get(column.name) for row in rows] for column in columns})


def _table(columns: Iterable[Column], rows: Sequence[Row]) -> pa.Table:
    return pa.Table.from_pylist(list(rows), arrow_schema(columns))
