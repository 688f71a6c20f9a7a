"""`spark-submit jobs/explain.py ...` is `straystars explain ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["explain", *sys.argv[1:]]))
