"""The page of a search: of `run`, or of `scan` or `characterise` alone."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from straystars.config import Config
from straystars.config.report import Report
from straystars.infer.verdicts import VERDICTS
from straystars.report.cells import Cell, Heading, Table, number_cell
from straystars.report.funnel import funnels
from straystars.report.methods import Citations, characterise_methods, data_methods, scan_methods
from straystars.report.page import Chapter, Methods, Section
from straystars.report.search_figures import SIMPLE_INPUTS, diagrams, simple_group, verdict_groups
from straystars.report.stars import designation, star_card, star_table
from straystars.report.words import counted, listed, typeset

SHORTLIST_INPUTS = (
    *SIMPLE_INPUTS, "source_id", "release", "name", "flags", "p_hvs", "population", "pmra_error", "pmdec_error",
    "radial_velocity_error",
)  # fmt: skip

_SOUGHT = {"hvs": ("hypervelocity star", None), "hvs_candidate": ("hypervelocity candidate", None)}
_OTHERS = {
    "unbound_other": ("unbound star of another origin", "unbound stars of another origin"),
    "bound_hvs": ("bound star traced to the centre", "bound stars traced to the centre"),
    "fast_bound": ("fast bound star", None),
}


@dataclass(frozen=True)
class Scanned:
    funnel: dict[str, Any]
    shortlist: pa.Table
    halo_sample: pa.Table
    config: Config


@dataclass(frozen=True)
class Judged:
    candidates: pa.Table  # best first
    config: Config


def search_chapter(scanned: Scanned | None, judged: Judged | None, settings: Report) -> Chapter:
    """Either may be missing. Each carries the configuration that it was made with."""
    last = judged or scanned
    assert last is not None
    stars = _tidied(last.candidates if isinstance(last, Judged) else last.shortlist)
    verdicts = Counter(stars["verdict"].to_pylist()) if judged else Counter()
    leading = len(stars) if len(stars) <= settings.cards else len(stars) - verdicts["ordinary"]
    cards = min(leading, settings.cards) if judged else 0

    groups, sections = [], []
    if scanned:
        note = "Every input row is accounted for. The bars are on a logarithmic scale."
        sections.append(Section("The funnel", [note], funnels=funnels(scanned.funnel)))
        if halo := scanned.funnel["halo"]["kept"]:
            groups.append(simple_group("halo stars", scanned.halo_sample, halo, last.config, is_background=True))
    if judged:
        groups += verdict_groups(stars, cards)
    elif len(stars):
        groups.append(simple_group("shortlist", stars, len(stars), last.config, is_background=False))
    if groups:
        sections.append(
            Section("The stars", _about_diagrams(scanned, judged, cards), plots=diagrams(groups, last.config))
        )
    if len(stars):
        tables = [_verdict_table(verdicts)] if judged else []
        tables.append(star_table(stars, judged is not None, cards, settings.table_rows))
        sections.append(Section("Candidates" if judged else "The shortlist", tables=tables))
    if cards:
        sections.append(Section("Leading candidates", cards=[star_card(stars, n, last.config) for n in range(cards)]))

    releases = set(scanned.funnel["releases"] if scanned else stars["release"].unique().to_pylist())
    subject = "A search of simulated stars" if releases == {"mock"} else "A search for fast stars"
    noun = "simulated " * (releases == {"mock"})
    searched = counted(scanned.funnel["input_rows"], f"{noun}row") if scanned else counted(len(stars), f"{noun}star")
    headline = (
        _headline(verdicts, searched) if judged else f"Shortlisted {counted(len(stars), 'star')} from {searched}."
    )
    if scanned and _is_unsearched(scanned.funnel):
        headline = f"No model of hypervelocity stars could score any of {searched}."
    details = _details(stars, verdicts, scanned, judged)
    if "unknown" in releases and (scanned or last).config.corrections.enabled:
        details.append("Some rows are of no known Gaia release, and were not corrected: name it, as in release=dr3.")
    return Chapter(subject, headline, details, sections, _methods(releases, scanned, judged))


def _is_unsearched(funnel: Mapping[str, Any]) -> bool:
    """An empty list is a result only if something was searched."""
    dropped = funnel["shortlist"]["dropped"]
    return 0 < funnel["input_rows"] == dropped["unusable"] + dropped["no_model"]


def _tidied(stars: pa.Table) -> pa.Table:
    """Without an input's own columns that only share a name with those that the page shows."""
    kinds = dict(zip(stars.schema.names, stars.schema.types, strict=True))
    is_mock = "mock" in stars["release"].unique().to_pylist()
    is_ours = {
        "p_hvs": kinds.get("p_hvs") == pa.float64(),
        "population": is_mock and kinds.get("population") == "string",
    }
    return stars.select([name for name in kinds if is_ours.get(name, True)])


def _headline(verdicts: Counter[str], searched: str) -> str:
    if found := _found(verdicts, _SOUGHT):
        return f"Found {found} among {searched}."
    others = _found(verdicts, _OTHERS)
    return f"Found no hypervelocity star among {searched}{f', but {others}' * bool(others)}."


def _found(verdicts: Counter[str], kinds: Mapping[str, tuple[str, str | None]]) -> str:
    found = [counted(verdicts[verdict], *names) for verdict, names in kinds.items() if verdicts[verdict]]
    return listed(found) if found else ""


def _details(stars: pa.Table, verdicts: Counter[str], scanned: Scanned | None, judged: Judged | None) -> list[str]:
    details, counts = [], []
    if (
        judged
        and len(stars)
        and ((best := stars.slice(0, 1).to_pylist()[0])["verdict"] in _SOUGHT | _OTHERS or len(stars) == 1)
    ):
        opening = "The star is" if len(stars) == 1 else "The leading star is"
        details.append(f"{opening} {designation(best)}. {typeset(best['verdict_reason'])}")
    if scanned:
        shortlisted = f"shortlisted {counted(len(stars), 'star')} and " if judged else ""
        counts.append(f"The scan {shortlisted}classed {scanned.funnel['halo']['kept']:,} as halo stars.")
        if capped := scanned.funnel["shortlist"]["dropped"]["cap"]:
            counts.append(f"The shortlist was full: {capped:,} more passed the threshold.")
    if _found(verdicts, _SOUGHT) and (others := _found(verdicts, _OTHERS)):
        counts.append(f"Also found: {others}.")
    if verdicts["uncertain"] and len(stars) > 1:
        counts.append(f"The measurements leave {counted(verdicts['uncertain'], 'star')} uncertain.")
    if not judged:
        counts.append("No star has a verdict until the characterise job has been run.")
    elif scanned and not _found(verdicts, _SOUGHT):
        counts.append("Finding none is a result: the completeness job measures how many would have been found.")
    return [*details, " ".join(counts)] if counts else details


def _about_diagrams(scanned: Scanned | None, judged: Judged | None, cards: int) -> list[str]:
    simple = "Halo stars" if judged else "Stars"
    sentences = ["A number beside a star is that of its card."] * bool(cards)
    if scanned and (scanned.funnel["halo"]["kept"] or not judged):
        sentences.append(f"{simple} stand at the inverse of their parallax, where that is well measured.")
    return [" ".join(sentences)] if sentences else []


def _verdict_table(verdicts: Counter[str]) -> Table:
    headings = [
        Heading("Verdict", lambda row: Cell(row["verdict"], verdict=row["verdict"]), is_number=False),
        Heading("Stars", lambda row: number_cell(verdicts[row["verdict"]], "{:,}".format)),
        Heading("Meaning", lambda row: Cell(VERDICTS[row["verdict"]]), is_number=False),
    ]
    return Table.of(headings, [{"verdict": verdict} for verdict in VERDICTS if verdicts[verdict]])


def _methods(releases: set[str], scanned: Scanned | None, judged: Judged | None) -> Methods:
    cite: Citations = {}
    first = scanned or judged
    assert first is not None
    text = [data_methods(releases, first.config, cite)]
    text += [scan_methods(scanned.funnel, scanned.config, cite)] if scanned else []
    text += characterise_methods(judged.config, cite) if judged else []
    return Methods([paragraph for paragraph in text if paragraph], cite)
