import os
import subprocess
import sys

from straystars.config.load import load_config


def test_the_printed_settings_are_a_configuration_file_that_gives_the_same_settings(straystars, tmp_path):
    overrides = ["seed=4", "columns.ra='R.A. \"deg\"'", "sun.velocity_kms=[1,2,3]"]
    ended = straystars("settings", *(word for override in overrides for word in ("--set", override)))
    assert "# Seed of every random draw.\nseed = 4\n" in ended.out
    (tmp_path / "printed.toml").write_text(ended.out)
    assert load_config(tmp_path / "printed.toml").model_dump() == load_config(overrides=overrides).model_dump()


def test_a_reader_that_has_had_enough_is_no_fault():
    reading, writing = os.pipe()
    os.close(reading)
    ended = subprocess.run([sys.executable, "-m", "straystars", "settings"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (0, b"")
