"""The network of Marchetti+2017 on its own kind of mock.

python -m tests.validation.network_on_its_mock [KEY=VALUE...]
"""

import json
import sys
import tempfile
from pathlib import Path

from straystars import cli

PAPER = Path(__file__).parents[2] / "conf" / "marchetti2017.toml"


def main():
    settings = ["-c", str(PAPER), *(word for setting in sys.argv[1:] for word in ("--set", setting))]
    with tempfile.TemporaryDirectory() as folder:
        assert cli.main(["simulate", "-o", f"{folder}/mock", *settings]) == 0
        assert cli.main(["train", f"{folder}/mock/catalogue", "-o", f"{folder}/trained", *settings]) == 0
        metrics = json.loads(Path(folder, "trained", "metrics.json").read_text())["models"]["marchetti2017"]
    print(json.dumps(metrics, indent=1))
    print(f"F1 = {metrics['f1']:.3f} and MCC = {metrics['mcc']:.3f} on the test stars; the paper has 0.95 for both.")


if __name__ == "__main__":
    main()
