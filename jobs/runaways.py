"""`spark-submit jobs/runaways.py ...` is `straystars runaways ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["runaways", *sys.argv[1:]]))
