"""The network of Marchetti+2017 on its own kind of mock.

python -m tests.validation.network_on_its_mock [KEY=VALUE...]
"""

import json
import sys
import tempfile
from pathlib import Path

from tests.validation.jobs import run_job

PAPER = Path(__file__).parents[2] / "conf" / "marchetti2017.toml"


def main():
    with tempfile.TemporaryDirectory() as folder:
        run_job("simulate", "-c", PAPER, "-o", f"{folder}/mock", settings=sys.argv[1:])
        run_job("train", f"{folder}/mock/catalogue", "-c", PAPER, "-o", f"{folder}/trained", settings=sys.argv[1:])
        metrics = json.loads(Path(folder, "trained", "metrics.json").read_text())["models"]["marchetti2017"]
    print(json.dumps(metrics, indent=1))
    print(f"F1 = {metrics['f1']:.3f} and MCC = {metrics['mcc']:.3f} on the test stars; the paper has 0.95 for both.")


if __name__ == "__main__":
    main()
