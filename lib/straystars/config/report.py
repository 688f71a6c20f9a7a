"""Settings of `report`."""

from straystars.config.section import Section, setting


class Report(Section):
    """The HTML page and its exports."""

    cards: int = setting(5, "Leading candidates that get a card of their own.", ge=0, le=20)
    table_rows: int = setting(1000, "Most stars in the page's table and in its LaTeX copy.", ge=1, le=2000)
    pdf: bool = setting(False, "Also write every plot as a PDF file, under `figures/`.")
