"""`characterise`: the distance, speed, orbit and verdict of every input star."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from straystars.catalogue.columns import floats
from straystars.catalogue.export import write_exports
from straystars.catalogue.load import read_stars
from straystars.catalogue.releases import unknown_release_lines
from straystars.catalogue.splits import fingerprints, plan_splits
from straystars.config import Config
from straystars.engines.bag import Bags, bag_scope
from straystars.infer.verdicts import VERDICTS
from straystars.report.words import counted
from straystars.sources import source_hash
from straystars.stages.crossmatch import add_outside_measurements, outside_fingerprints
from straystars.store.output import Draft, Output

STEP = "characterise"
CANDIDATES, TRACEBACK, DRAWS = "candidates.parquet", "traceback.parquet", "draws.parquet"

_PART_STARS = 2000
_PART_ORBITS = 20_000_000
_NAMED_STARS = 5
_SETTINGS = {"seed", "release", "columns", "read", "corrections", "vetting", "crossmatch", "export"}
_SETTINGS |= {"sun", "distance", "traceback", "verdict"}


def run(output: Output, config: Config, inputs: list[str]) -> list[str]:
    splits = plan_splits(inputs, config, prefer="shortlist")
    summary = add_step(output, config, lambda: read_stars(splits, config), fingerprints(splits))
    return [*unknown_release_lines(summary["of_unknown_release"], config), *closing_lines(output, summary)]


def add_step(
    output: Output,
    config: Config,
    load: Callable[[], pa.Table],
    inputs: Sequence[dict[str, Any]] = (),
    after: Iterable[str] = (),
) -> dict[str, Any]:
    """Characterise the corrected rows that `load` returns, unless that is already done. Return the summary."""
    depends_on = (source_hash(__name__), config.model_dump(mode="json", include=_SETTINGS))
    inputs = [*inputs, *outside_fingerprints(config)]
    return output.step(STEP, depends_on, lambda draft: _build(draft, load(), config), inputs, after)


def closing_lines(output: Output, summary: dict[str, Any]) -> list[str]:
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in summary["verdicts"].items() if count)
    lines = [f"Characterised {counted(summary['stars'], 'star')}{': ' if counts else ''}{counts}."]
    for star in summary["best"]:
        known_as = [star["source_id"], *filter(str.isprintable, (star.get("name") or "").split())]
        lines.append(f"  {' '.join(known_as)}  {star['verdict']}: {star['verdict_reason']}")
    if test := summary["distance_tests"].get("distance_tension_sigma"):
        found = f"Kolmogorov-Smirnov p = {test['p_value']:.2g}"
        lines.append(f"Parallaxes against outside distances, for {test['stars']:,} stars: {found}.")
    return [*lines, f"Candidates: {output.folder / CANDIDATES}"]


def warm_up() -> None:
    """Compile the integrator, or load it from the cache. It can run on a thread while something else starts."""
    from straystars.galaxy.orbits import integrate
    from straystars.galaxy.potentials import FIDUCIAL

    integrate(FIDUCIAL, [-8.0, 0.0, 0.0], [0.0, 220.0, 0.0], 1.0)


def _build(draft: Draft, stars: pa.Table, config: Config) -> dict[str, Any]:
    from straystars.infer.comparison import compare_sample

    stars = add_outside_measurements(stars, config)
    stars = stars.sort_by([("source_id", "ascending"), ("release", "ascending")])
    size = max(min(_PART_STARS, _PART_ORBITS // ((config.traceback.orbits or 1) * len(config.traceback.potentials))), 1)
    starts = range(0, max(len(stars), 1), size)
    with bag_scope(config) as bags:
        parts = [_part(draft, stars.slice(start, size), start, len(starts) > 1, config, bags) for start in starts]
    candidates, traceback, draws = (pa.concat_tables(tables) for tables in zip(*parts, strict=True))
    candidates = _best_first(candidates)
    (draft.folder / CANDIDATES).write_parquet(candidates)
    (draft.folder / TRACEBACK).write_parquet(traceback)
    if config.distance.save_draws:
        (draft.folder / DRAWS).write_parquet(draws)
    write_exports(candidates, draft.folder, "candidates", config)

    verdicts = Counter(candidates["verdict"].to_pylist())
    shown = [name for name in ("source_id", "name", "verdict", "verdict_reason") if name in candidates.schema.names]
    best = candidates.select(shown).slice(0, _NAMED_STARS).to_pylist()
    is_named = [len(candidates) == 1 or star["verdict"] not in ("uncertain", "ordinary") for star in best]
    return {
        "stars": len(candidates),
        "of_unknown_release": candidates["release"].to_pylist().count("unknown"),
        "verdicts": {verdict: verdicts[verdict] for verdict in VERDICTS},
        "best": [star | {"source_id": str(star["source_id"])} for star in best[: sum(is_named)]],
        "orbits": int(floats(traceback, "orbits").sum()),
        "distance_tests": compare_sample(candidates),
    }


def _part(draft: Draft, stars: pa.Table, start: int, is_kept: bool, config: Config, bags: Bags) -> Sequence[pa.Table]:
    """The three tables of some stars. A long job keeps them, so that it resumes where it was stopped."""
    from straystars.infer.candidates import characterise_stars

    if not is_kept:
        return characterise_stars(stars, config, bags.map)
    part = draft.part(draft.folder.parent.name, start)
    files = [part.folder / name for name in (CANDIDATES, TRACEBACK, DRAWS)]
    if part.receipt() is None:
        for file, table in zip(files, characterise_stars(stars, config, bags.map), strict=True):
            file.write_parquet(table)
        part.finish({"stars": len(stars)})
    return [file.read_parquet() for file in files]


def _best_first(candidates: pa.Table) -> pa.Table:
    """By verdict, then by the classifier's score if there is one, then by speed. Ties stay in order of id."""
    rank = np.array([list(VERDICTS).index(verdict) for verdict in candidates["verdict"].to_pylist()])
    has_score = "p_hvs" in candidates.schema.names and pa.types.is_floating(candidates["p_hvs"].type)
    score = [-floats(candidates, "p_hvs")] if has_score else []
    return candidates.take(np.lexsort([-floats(candidates, "v_gc_kms"), *score, rank]))
