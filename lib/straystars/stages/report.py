"""`report`: one self-contained page about everything that a directory holds."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from straystars.config import Config
from straystars.config.load import each_setting
from straystars.errors import InputError
from straystars.report.page import PAGE, Chapter, files_of_page
from straystars.report.search_figures import SIMPLE_INPUTS
from straystars.report.search_page import SHORTLIST_INPUTS, Judged, Scanned, search_chapter
from straystars.report.style import plot_style
from straystars.report.words import shortened
from straystars.sources import source_hash
from straystars.stages.characterise import CANDIDATES
from straystars.stages.finished import Finished, search_steps, stored_config
from straystars.stages.scan import SHORTLIST
from straystars.stages.settings import as_toml
from straystars.storage import locate
from straystars.store.manifest import MANIFEST, finished_steps
from straystars.store.output import Draft, Output, open_output

REPORTED = ("scan", "characterise", "completeness", "train", "runaways", "binaries")

_NAMED_INPUTS = 6
_UNLISTED = ("report.", "spark.", "dask.", "storage.")


def run(directory: str, output: Output | None, config: Config) -> list[str]:
    folder = locate(directory, config.storage)
    steps = {name: Finished(step, folder) for name, step in finished_steps(folder).items() if name in REPORTED}
    if not steps:
        raise InputError(f"{folder} holds nothing to report on: only {', '.join(REPORTED)} and run have a page.")
    # The directory's manifest goes on stating the settings of its results.
    kept = stored_config((folder / MANIFEST).read_json()["config"], config)
    with open_output(directory, "report", kept) if output is None else nullcontext(output) as target:
        if target.folder == folder:
            target.config = kept
            summary = add_step(target, config)
        else:
            summary = _add_page(target, steps, config, after=())
    return [summary["headline"], f"Report: {target.folder / PAGE}"]


def add_step(output: Output, config: Config) -> dict[str, Any]:
    """Report on the steps of this directory. The page is removed when one of them is replaced."""
    steps = {name: Finished(step, output.files_of(name)) for name, step in output.steps.items() if name in REPORTED}
    return _add_page(output, steps, config, after=list(steps))


def _add_page(output: Output, steps: Mapping[str, Finished], config: Config, after: Sequence[str]) -> dict[str, Any]:
    def build(draft: Draft) -> dict[str, Any]:
        with plot_style():
            chapters = list(_chapters(steps, config))
            files = files_of_page(chapters, config.report.pdf)
        for name, content in files.items():
            (draft.folder / name).write_bytes(content)
        return {"headline": chapters[0].headline, "files": sorted(files)}

    keys = {name: finished.step.key for name, finished in steps.items()}
    return output.step("report", (source_hash(__name__), config.report, keys), build, after=after)


def _chapters(steps: Mapping[str, Finished], config: Config) -> Iterator[Chapter]:
    """Verdicts lead the page, and a scan without them ends it."""
    scan, characterise = search_steps(steps)
    if characterise:
        judged = Judged(characterise.table(CANDIDATES), stored_config(characterise.step.config, config))
        chapter = search_chapter(_scanned(scan, config) if scan else None, judged, config.report)
        yield _with_provenance(chapter, [scan, characterise] if scan else [characterise], config)
    for name in REPORTED[2:]:
        if finished := steps.get(name):
            chapter = _other_chapter(name, finished, stored_config(finished.step.config, config))
            yield _with_provenance(chapter, [finished], config)
    if scan and not characterise:
        yield _with_provenance(search_chapter(_scanned(scan, config), None, config.report), [scan], config)


def _other_chapter(name: str, finished: Finished, config: Config) -> Chapter:
    """Each is imported here, so that `run` does not pay for it."""
    if name == "completeness":
        from straystars.report.completeness_page import completeness_chapter

        return completeness_chapter(finished.file("completeness.json").read_json(), config)
    if name == "train":
        from straystars.classify.halo.outcomes import OUTCOMES_FILE
        from straystars.report.training_page import training_chapter

        outcomes = finished.table(OUTCOMES_FILE) if OUTCOMES_FILE in finished.step.files else None
        return training_chapter(finished.file("metrics.json").read_json(), outcomes, config)
    from straystars.report.binaries_figures import binary_figures
    from straystars.report.runaways_figures import runaway_figures
    from straystars.report.runaways_page import binaries_chapter, runaways_chapter

    if name == "binaries":
        prediction = finished.file("prediction.json").read_json()
        return binaries_chapter(prediction, binary_figures(prediction), config)
    population, stars = finished.file("population.json").read_json(), finished.table("stars.parquet")
    return runaways_chapter(population, stars, runaway_figures(finished.folder), config)


def _scanned(scan: Finished, config: Config) -> Scanned:
    """Stars are dealt to the halo's files by a hash of their id, so the first file is a fair sample."""
    shortlist = scan.table(SHORTLIST, SHORTLIST_INPUTS)
    halo = scan.table(scan.files_under("halo")[0], SIMPLE_INPUTS)
    return Scanned(scan.step.summary, shortlist, halo, stored_config(scan.step.config, config))


def _with_provenance(chapter: Chapter, steps: Sequence[Finished], config: Config) -> Chapter:
    """Pages get passed on, so they name the input files without their folders, and no server."""
    defaults = {key: value for key, value, _ in each_setting(Config())}
    changed: dict[str, list[str]] = {}
    for finished in steps:
        for key, value, _ in each_setting(stored_config(finished.step.config, config)):
            if value != defaults[key] and not key.startswith(_UNLISTED):
                changed.setdefault(key, []).append(as_toml(value)[:300])
    settings = {key: ", then ".join(dict.fromkeys(values)) for key, values in changed.items()}
    names = [posixpath.basename(file["path"]) for file in steps[0].step.inputs]
    more = [f"and {len(names) - _NAMED_INPUTS:,} more"] * (len(names) > _NAMED_INPUTS)
    inputs = [*map(shortened, names[:_NAMED_INPUTS]), *more]
    return replace(chapter, methods=replace(chapter.methods, settings=settings, inputs=inputs))
