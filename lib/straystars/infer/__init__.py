"""Distances, speeds, tracebacks, verdicts and the runaway mixture."""
