"""`spark-submit jobs/spectra.py ...` is `straystars spectra ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["spectra", *sys.argv[1:]]))
