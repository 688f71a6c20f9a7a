"""What a page is made of, and how it becomes one HTML file that asks the network for nothing."""

import base64
import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from straystars import __version__
from straystars.report.cells import Cell, Table
from straystars.report.style import VERDICT_LOOKS, saved

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE = "report.html"

_TEMPLATES = Path(__file__).parent / "data"
_WIDEST_OF_A_PAIR_IN = 5.4
_MOST_VECTOR_BYTES = 250_000


@dataclass(frozen=True)
class Plot:
    name: str  # of its PDF file
    title: str
    figure: "Figure"
    caption: str = ""

    @property
    def is_wide(self) -> bool:
        return self.figure.get_figwidth() > _WIDEST_OF_A_PAIR_IN

    def as_address(self) -> str:
        """Vectors, unless there are so many that a picture is smaller."""
        kind, content = "svg+xml", saved(self.figure, "svg")
        if len(content) > _MOST_VECTOR_BYTES and len(picture := saved(self.figure, "png")) < len(content):
            kind, content = "png", picture
        return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


@dataclass(frozen=True)
class Stage:
    """One line of a funnel: the rows that are left after a step, and why the others went."""

    title: str
    left: int
    lost: str = ""


@dataclass(frozen=True)
class Funnel:
    title: str
    stages: Sequence[Stage]

    def length(self, stage: Stage) -> float:
        """Of its bar, from 0 to 1, on a logarithmic scale."""
        return math.log1p(stage.left) / math.log1p(max(self.stages[0].left, 1))


@dataclass(frozen=True)
class Card:
    """All about one star."""

    number: int
    title: str
    subtitle: str
    verdict: str
    reason: str
    settled_by: str
    flags: dict[str, str]
    facts: dict[str, list[tuple[str, Cell, str]]]  # group: (label, value, unit)
    links: dict[str, str]
    plot: Plot | None


@dataclass(frozen=True)
class Section:
    """Its parts are shown in the order of these fields."""

    title: str
    paragraphs: Sequence[str] = ()
    funnels: Sequence[Funnel] = ()
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()
    cards: Sequence[Card] = ()


@dataclass(frozen=True)
class Methods:
    text: Sequence[str]
    citations: dict[str, str]  # paper: what it is cited for
    settings: dict[str, str] = field(default_factory=dict)  # those that differ from the defaults, as TOML
    inputs: Sequence[str] = ()


@dataclass(frozen=True)
class Chapter:
    """What one job found. A directory that several jobs have written to has several."""

    subject: str
    headline: str
    details: Sequence[str]
    sections: Sequence[Section]
    methods: Methods

    def plots(self) -> Iterator[Plot]:
        for section in self.sections:
            yield from section.plots
            yield from (card.plot for card in section.cards if card.plot)


def files_of_page(chapters: Sequence[Chapter], with_pdf: bool) -> dict[str, bytes]:
    """The page and the files that go with it, by name. Call it inside `plot_style`."""
    files = {PAGE: _html(chapters).encode(errors="replace")}
    for chapter in chapters:
        tables = [table for section in chapter.sections for table in section.tables if table.name]
        files |= {f"{table.name}.tex": table.latex().encode(errors="replace") for table in tables}
        files |= {f"figures/{plot.name}.pdf": saved(plot.figure, "pdf") for plot in chapter.plots() if with_pdf}
    return files


def _html(chapters: Sequence[Chapter]) -> str:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = (_TEMPLATES / "page.js").read_text("utf-8")
    return templates.get_template("page.html").render(
        chapters=chapters,
        looks=VERDICT_LOOKS,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )
