"""Run every benchmark, each in a process of its own, and print the rows of docs/performance.md.

python -m tests.benchmarks [NAME...]
"""

import os
import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

PEERS = ("pyspark", "xgboost-cpu" if sys.platform != "darwin" else "xgboost", "galpy", "gala", "emcee", "astropy")

if __name__ == "__main__":
    from llvmlite.binding import get_host_cpu_name

    print(f"{platform.system()}, {os.cpu_count()} cores of {get_host_cpu_name()}, Python {platform.python_version()}")
    print(", ".join(f"{peer} {version(peer)}" for peer in PEERS))
    print("\n| Work | straystars | Peer | Ratio |\n|---|---|---|---|", flush=True)
    everything = sorted(file.stem.removeprefix("bench_") for file in Path(__file__).parent.glob("bench_*.py"))
    for name in sys.argv[1:] or everything:
        subprocess.run([sys.executable, "-m", f"tests.benchmarks.bench_{name}"], check=True)
