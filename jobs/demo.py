"""`spark-submit jobs/demo.py ...` is `straystars demo ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["demo", *sys.argv[1:]]))
