"""`spark-submit jobs/diff.py ...` is `straystars diff ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["diff", *sys.argv[1:]]))
