"""`spark-submit jobs/completeness.py ...` is `straystars completeness ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["completeness", *sys.argv[1:]]))
