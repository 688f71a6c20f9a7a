"""Spark and Dask: where work runs, never what it computes."""
