"""Spectra, isochrones and the observing list."""
