import json
from pathlib import Path

import pyarrow.parquet as pq

from straystars.config.load import load_config
from straystars.mocks.blocks import mock_catalogue

PAPER = Path(__file__).parents[2] / "conf/marchetti2017.toml"


def test_the_papers_file_tunes_trains_and_scans(straystars, data, tmp_path):
    pq.write_table(mock_catalogue(load_config(PAPER, ["simulate.rows=12000"])), tmp_path / "mock.parquet")
    changes = ("swarm_steps=1", "swarm_particles=4", "draws=50", "rows=10000")
    settings = ["-c", PAPER, *(word for change in changes for word in ("--set", f"network.{change}"))]
    assert straystars("train", tmp_path / "mock.parquet", "-o", tmp_path / "trained", *settings).status == 0
    metrics = json.loads((tmp_path / "trained/metrics.json").read_text())["models"]["marchetti2017"]
    assert metrics["mcc"] > 0.5
    assert len(metrics["swarm_mcc"]) == 2
    assert 5700 < metrics["rows"]["fitted"] < 6300

    stars = data / "fast_stars/marchetti2017_tgas.csv", data / "gaia/tgas_rave"
    assert straystars("scan", *stars, "--models", tmp_path / "trained", "-o", tmp_path / "out", *settings).status == 0
    funnel = json.loads((tmp_path / "out/funnel.json").read_text())
    assert funnel["shortlist"]["dropped"].keys() >= {"network_output", "parallax_error", "network_draws"}
    assert sum(funnel["shortlist"]["dropped"].values()) + funnel["shortlist"]["kept"] == funnel["input_rows"]


def test_a_catalogue_without_ejected_stars_is_refused(straystars, tmp_path):
    mock = mock_catalogue(load_config(PAPER, ["simulate.rows=500", "simulate.hvs_share=0"]))
    pq.write_table(mock, tmp_path / "mock.parquet")
    ended = straystars("train", tmp_path / "mock.parquet", "-o", tmp_path / "trained", "-c", PAPER)
    assert ended.status == 2
    assert "Too few" in ended.err
