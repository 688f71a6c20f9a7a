"""Settings of reading, correcting and vetting catalogues."""

from typing import Literal

from straystars.config.section import Section, setting

ReleaseName = Literal["auto", "dr1", "dr2", "edr3", "dr3", "dr4", "unknown"]


class Corrections(Section):
    """Each release's published corrections."""

    enabled: bool = setting(True, "Apply the release's corrections to parallax, proper motion and radial velocity.")


class Vetting(Section):
    """When a measurement is not to be trusted."""


class Read(Section):
    """Input files."""


class Ingest(Section):
    """Conversion to partitioned Parquet."""


class Download(Section):
    """Fetching from the Gaia archive."""


class Export(Section):
    """Copies of the candidate table in other formats."""
