"""What can be checked of the recipes without their systems: that they name real jobs, settings and addresses."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from straystars.cli import _parser
from straystars.config.load import load_config

CHECKOUT = Path(__file__).parents[2]
DEPLOY = CHECKOUT / "deploy"


def settings_of(command):
    arguments = _parser().parse_args(command)
    return load_config(arguments.config_file.replace("/opt/straystars", str(CHECKOUT)))


def test_the_scheduled_commands_are_valid_and_reach_the_services_of_the_recipes():
    cron = re.search(r"bin/straystars (.*) >>", (DEPLOY / "schedules/crontab").read_text())[1]
    assert settings_of(cron.split()).release == "dr3"

    job = yaml.safe_load((DEPLOY / "kubernetes/cronjob.yaml").read_text())["spec"]["jobTemplate"]["spec"]
    config = settings_of(job["template"]["spec"]["containers"][0]["args"][1:])
    addresses = {address.partition("://")[2] for address in (config.spark.master, config.dask.scheduler)}
    assert addresses == {
        f"{item['metadata']['name']}:{item['spec']['ports'][0]['port']}"
        for item in yaml.safe_load_all((DEPLOY / "kubernetes/cluster.yaml").read_text())
        if item["kind"] == "Service"
    }
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    assert {address.partition(":")[0] for address in addresses} <= services.keys()


def test_the_laptop_settings_are_local():
    assert load_config(CHECKOUT / "conf/laptop.toml").spark.master.startswith("local")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [([], "usage:"), (["--", "scam"], "no job scam"), (["--environment", "absent.tar.gz", "--", "scan"], "no file")],
)
def test_submit_refuses_a_bad_command_before_spark_starts(arguments, said):
    ended = subprocess.run([DEPLOY / "submit", *arguments], capture_output=True, text=True)
    assert (ended.returncode, said in ended.stderr) == (2, True)
