"""What the benchmarks share: a clock, and one way to print a result beside its peer."""

import time


def seconds(work, repeats=1):
    """The shortest wall time of `work()`."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def print_ratio(work, unit, ours, peer, theirs):
    """One row of the table in docs/performance.md. Both rates are in `unit`, and higher is better."""
    print(f"| {work} | {ours:,.4g} {unit} | {peer}: {theirs:,.4g} | {ours / theirs:,.1f} |", flush=True)
