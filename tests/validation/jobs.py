"""Running a job, and printing a table, from a script."""

import sys
from contextlib import redirect_stdout

from straystars.cli import main as straystars


def run_job(*arguments, settings=()):
    with redirect_stdout(sys.stderr):
        if status := straystars([*map(str, arguments), *(f"--set={setting}" for setting in settings)]):
            sys.exit(status)


def print_table(header, rows):
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")
    print()
