"""`spark-submit jobs/simulate.py ...` is `straystars simulate ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["simulate", *sys.argv[1:]]))
