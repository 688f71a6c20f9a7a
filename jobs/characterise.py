"""`spark-submit jobs/characterise.py ...` is `straystars characterise ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["characterise", *sys.argv[1:]]))
