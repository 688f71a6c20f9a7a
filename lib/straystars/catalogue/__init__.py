"""Gaia's columns and releases: reading, correcting, vetting, matching and writing them."""
