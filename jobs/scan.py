"""`spark-submit jobs/scan.py ...` is `straystars scan ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["scan", *sys.argv[1:]]))
