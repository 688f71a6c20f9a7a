"""`spark-submit jobs/train.py ...` is `straystars train ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
