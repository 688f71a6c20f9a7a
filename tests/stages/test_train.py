import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

from straystars.classify.features import Stars
from straystars.classify.models import read_models
from straystars.config import Config
from straystars.config.load import with_settings
from straystars.errors import InputError
from straystars.mocks.blocks import mock_catalogue

SMALL = ["--set", "train.rows=20000", "--set", "train.trees=30", "--set", "train.learning_rate=0.4"]


def mock(seed):
    settings = {"seed": seed, "simulate.rows": 60_000, "simulate.hvs_share": 0.05, "simulate.faint_limit_mag": 18}
    return mock_catalogue(with_settings(Config(), settings))


def test_trained_models_work_on_new_stars_and_do_not_depend_on_row_order_or_splits(straystars, tmp_path):
    stars = mock(5)
    mixed = stars.take(np.random.default_rng(0).permutation(len(stars)))
    for name, tables in ("whole", [stars]), ("mixed", [mixed[:100], mixed[100:35_000], mixed[35_000:]]):
        files = [tmp_path / f"{name}{number}.parquet" for number in range(len(tables))]
        for table, file in zip(tables, files, strict=True):
            pq.write_table(table, file)
        assert straystars("train", *files, "-o", tmp_path / name, *SMALL).status == 0
    whole = read_models(tmp_path / "whole", Config())
    assert whole.fingerprint == read_models(tmp_path / "mixed" / "models", Config()).fingerprint

    metrics = json.loads((tmp_path / "whole" / "metrics.json").read_text())["models"]
    assert metrics["hvs_6d"]["recall"] > 0.8
    assert metrics["hvs_5d"]["rows"]["fitted"] < 15_000  # it was thinned

    new = Stars(mock(6).combine_chunks().to_batches()[0])
    field = np.flatnonzero(~np.isin(new.rows["population"].to_numpy(False), ["hvs", "runaway"]))
    model = next(model for model in whole.load() if model.name == "halo_5d")
    probability = model.score(new, field, with_settings(Config(), {"scan.gate": False})).probability
    assert_allclose(probability, model.booster().inplace_predict(model.recipe.matrix(new, field, model.sun)), atol=1e-5)
    halo_stars = np.sum(new.rows["population"].to_numpy(False) == "halo")
    assert probability.sum() == pytest.approx(halo_stars, rel=0.2)  # thinning has not spoilt the calibration


@pytest.mark.parametrize(
    ("rows", "dropped", "message"), [(60, [], "simulate more rows"), (60, ["population"], "population")]
)
def test_a_catalogue_that_cannot_teach_is_refused(straystars, tmp_path, rows, dropped, message):
    pq.write_table(
        mock_catalogue(with_settings(Config(), {"simulate.rows": rows})).drop_columns(dropped), tmp_path / "a.parquet"
    )
    ended = straystars("train", tmp_path / "a.parquet", "-o", tmp_path / "out")
    assert ended.status == 2
    assert message in ended.err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 9', "format version 9"),
        ('"plane_chi"', '"magic"', "magic"),
        ('"sun"', '"moon"', "damaged"),
    ],
)
def test_models_that_cannot_be_used_are_refused_by_name(tmp_path, old, new, message):
    shipped = read_models(None, Config())
    for entry, weights in zip(json.loads(shipped.index)["models"], shipped.weights, strict=True):
        (tmp_path / entry["file"]).write_bytes(weights)
    (tmp_path / "models.json").write_text(shipped.index.decode().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_models(tmp_path, Config()).load()
