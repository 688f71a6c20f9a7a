"""`spark-submit jobs/download.py ...` is `straystars download ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["download", *sys.argv[1:]]))
