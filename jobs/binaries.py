"""`spark-submit jobs/binaries.py ...` is `straystars binaries ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["binaries", *sys.argv[1:]]))
