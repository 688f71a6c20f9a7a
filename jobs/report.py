"""`spark-submit jobs/report.py ...` is `straystars report ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["report", *sys.argv[1:]]))
