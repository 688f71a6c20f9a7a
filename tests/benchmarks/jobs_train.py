"""`train` at its default settings, all six models, on mocks of DR3 that `simulate` writes for the purpose."""

import tempfile

from straystars.config import Config
from straystars.engines.spark import spark_scope
from tests.benchmarks.interfaces import by_command, print_job
from tests.validation.jobs import run_job

SIZES = (10_000, 1_000_000, 10_000_000)


def main():
    with tempfile.TemporaryDirectory() as folder:
        with spark_scope(Config()):
            for rows in SIZES:
                run_job("simulate", "-o", f"{folder}/{rows}", settings=["seed=4022", f"simulate.rows={rows}"])
        by_command("train", f"{folder}/{SIZES[0]}")  # compiles the kernels
        _, middle, large = (
            print_job("train", f"{rows:,} mock stars", [f"{folder}/{rows}"], submit=rows < SIZES[-1]) for rows in SIZES
        )
    print(f"`train` takes {large.seconds / middle.seconds:.1f} times as long on ten times the rows.")


if __name__ == "__main__":
    main()
