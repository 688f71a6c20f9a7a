"""Features, the hypervelocity and halo models, labels and metrics."""
