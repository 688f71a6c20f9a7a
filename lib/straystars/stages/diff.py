"""`diff`: the stars that appeared, vanished or changed verdict between two finished directories, and why."""

from collections import Counter
from typing import Any

from straystars.catalogue.export import write_exports
from straystars.config import Config
from straystars.errors import InputError
from straystars.report.change_causes import Run, differences
from straystars.report.changes import APPEARED, CHANGED, VANISHED, as_lines, changed_stars
from straystars.sources import source_hash
from straystars.stages.characterise import CANDIDATES
from straystars.stages.finished import Finished, search_steps, stored_config
from straystars.stages.scan import SHORTLIST
from straystars.storage import locate
from straystars.store.manifest import finished_steps
from straystars.store.output import Draft, Output

TABLE = "diff.parquet"

_SHOWN_IF_SAVED = 20


def run(old: str, new: str, output: Output | None, config: Config) -> list[str]:
    (before, old_key), (after, new_key) = _read_run(old, config), _read_run(new, config)
    changes, unchanged = changed_stars(before, after)
    counts = Counter(changes["change"].to_pylist())
    lines = [
        f"{counts[APPEARED]:,} appeared, {counts[VANISHED]:,} vanished and {counts[CHANGED]:,} changed verdict; "
        f"{unchanged:,} are as they were."
    ]
    if before.funnel and after.funnel:
        lines.append(f"Halo stars: {before.funnel['halo']['kept']:,} before, {after.funnel['halo']['kept']:,} now.")
    found = "; ".join(differences(before, after).values())
    lines.append(f"Between the runs: {found or 'the same input files, settings and models'}.")
    if output is None:
        return [*as_lines(changes), *lines]

    def build(draft: Draft) -> dict[str, Any]:
        (draft.folder / TABLE).write_parquet(changes)
        write_exports(changes, draft.folder, "diff", config)
        return {"old": old, "new": new, **counts, "unchanged": unchanged}

    compared_here = [name for name, step in output.steps.items() if step.key in (old_key, new_key)]
    depends_on = source_hash(__name__), old_key, new_key, changes["cause"].to_pylist(), config.export
    output.step("diff", depends_on, build, after=compared_here)
    return [*as_lines(changes[:_SHOWN_IF_SAVED]), *lines, f"All changes: {output.folder / TABLE}"]


def _read_run(directory: str, config: Config) -> tuple[Run, str]:
    """The run, and the key of the step that its stars come from."""
    folder = locate(directory, config.storage)
    scan, characterise = search_steps({name: Finished(step, folder) for name, step in finished_steps(folder).items()})
    first, last = scan or characterise, characterise or scan
    if first is None or last is None:
        raise InputError(f"{folder} has no stars to compare: give the output of run, scan or characterise.")
    stars = last.table(CANDIDATES if characterise else SHORTLIST)
    selecting, judging = (stored_config(finished.step.config, config) for finished in (first, last))
    return Run(stars, first.step.inputs, selecting, judging, scan.step.summary if scan else None), last.step.key
