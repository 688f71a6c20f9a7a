"""`spark-submit jobs/ingest.py ...` is `straystars ingest ...`."""

import sys

from straystars.cli import main

if __name__ == "__main__":
    sys.exit(main(["ingest", *sys.argv[1:]]))
