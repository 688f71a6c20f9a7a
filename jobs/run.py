"""`spark-submit jobs/run.py ...` is `straystars run ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
