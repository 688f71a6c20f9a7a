"""`spark-submit jobs/observe.py ...` is `straystars observe ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["observe", *sys.argv[1:]]))
