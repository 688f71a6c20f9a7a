"""What the benchmarks share: a clock, and one way to print a result beside its peer and its physical limit."""

import time
from typing import NamedTuple

RATIO_HEADING = "| Work | straystars | Peer | Ratio | Share of the limit |\n|---|---|---|---|---|"


class Limit(NamedTuple):
    """The rate of the one thing that the work cannot do without, such as decompressing its bytes, on the same cores."""

    name: str
    rate: float


def seconds(work, repeats=1):
    """The shortest wall time of `work()`."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def print_ratio(work, unit, ours, peer, theirs, limit=None):
    """One row under RATIO_HEADING. All rates are in `unit`, and higher is better."""
    share = f"{rounded(100 * ours / limit.rate, 2)}% of {limit.name}" if limit else ""
    print_row(work, f"{rounded(ours)} {unit}", f"{peer}: {rounded(theirs)}", rounded(ours / theirs), share)


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def rounded(value, figures=3):
    """With no exponent."""
    return f"{float(f'{value:.{figures}g}'):,.12g}"
