"""Find hypervelocity, halo and runaway stars in Gaia-scale catalogues."""

__version__ = "0.1.0"
