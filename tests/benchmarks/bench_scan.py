"""`scan` on Parquet beside stock Spark with the same models, and what the gate loses.

The peer is `spark.read`, then `SparkXGBClassifier.transform` for the richest hypervelocity and halo model of each star.
It is spared the corrections and the features, which it reads ready-made. Both sessions are warm, and both sides
write their selected rows.

    python -m tests.benchmarks.bench_scan [ROWS]
"""

import sys
import tempfile
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from straystars.catalogue.corrections import correct
from straystars.catalogue.vetting import usable
from straystars.classify.features import Stars
from straystars.classify.models import read_models
from straystars.classify.select import select
from straystars.config import Config
from straystars.config.load import with_settings
from straystars.engines.spark import spark_scope
from straystars.mocks.blocks import mock_catalogue
from straystars.stages import scan
from straystars.store.output import open_output
from tests.benchmarks.peers import print_ratio, seconds
from tests.benchmarks.stock_spark import in_stock_spark

ROWS_PER_FILE = 1_000_000


def like_dr3(seed):
    """A million mock stars with the columns and release of real ones, so that every correction has work to do."""
    settings = {"seed": seed, "simulate.rows": ROWS_PER_FILE, "simulate.hvs_share": 1e-5, "simulate.runaway_share": 0}
    mock = mock_catalogue(with_settings(Config(), settings))
    colour = np.nan_to_num(mock["bp_rp"].to_numpy(), nan=1.0)
    columns = {name: mock[name] for name in mock.schema.names if not name.startswith(("true_", "population"))}
    columns.pop("corrected", None)
    return pa.table(
        columns
        | {
            "release": pa.repeat("dr3", len(mock)),
            "astrometric_params_solved": np.full(len(mock), 31, np.int8),
            "nu_eff_used_in_astrometry": np.clip(1.76 - 0.24 * colour, 1.15, 1.85).astype(np.float32),
            "rv_template_teff": pa.array(
                np.full(len(mock), 5000, np.float32), mask=mock["radial_velocity"].is_null().to_numpy()
            ),
        }
    )


def write_catalogue(folder, rows):
    """Files with distinct ids. Past the first two, the stars repeat."""
    folder.mkdir()
    made = [like_dr3(seed) for seed in (101, 102)]
    for number in range(rows // ROWS_PER_FILE):
        ids = np.arange(number * ROWS_PER_FILE, (number + 1) * ROWS_PER_FILE) + 2**40
        table = made[number % 2].drop_columns("source_id").add_column(0, "source_id", pa.array(ids))
        pq.write_table(table, folder / f"{number}.parquet", use_dictionary=["release"], row_group_size=250_000)
    return made


def ours(catalogue, output):
    with open_output(output, "scan", Config()) as opened:
        scan.run([str(catalogue)], None, opened, Config())


def write_features(folder, tables, models):
    """For each model, the features of the stars that it is to score."""
    for number, table in enumerate(tables):
        rows = correct(table.combine_chunks().to_batches()[0], Config())
        stars, found = Stars(rows), select(rows, usable(rows), models, Config())
        for model in models:
            own = np.flatnonzero(found[model.target].model == found[model.target].model_names.index(model.name))
            matrix = model.recipe.matrix(stars, own, model.sun)
            features = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
            (folder / model.name).mkdir(parents=True, exist_ok=True)
            written = pa.table({"source_id": rows["source_id"].take(own), "features": features})
            pq.write_table(written, folder / model.name / f"{number}.parquet", row_group_size=250_000)


def stock(session, models, features, output):
    from pyspark.ml.functions import vector_to_array
    from xgboost import XGBClassifier
    from xgboost.spark import SparkXGBClassifier, SparkXGBClassifierModel

    selected = []
    for model in models:
        classifier = XGBClassifier(n_jobs=1)
        classifier.load_model(bytearray(model.booster_json))
        transformer = SparkXGBClassifier()._copyValues(SparkXGBClassifierModel(classifier))  # as `fit` would return it
        scored = transformer.transform(session.read.parquet(str(features / model.name)))
        margins = scored.select("source_id", vector_to_array("rawPrediction")[1].alias("margin"))
        selected.append(margins.where(margins.margin > model.threshold_margin(Config())))
    reduce(lambda first, second: first.union(second), selected).write.parquet(str(output))


def stock_seconds(session, models, folder):
    stock(session, models, folder / "few", folder / "warm_stock")
    return seconds(lambda: stock(session, models, folder / "features", folder / "stock"))


def gate_losses(tables, models):
    """For each target, how many stars the full models select, and how many of them the gate drops."""
    counts = {"hvs": np.zeros(2, int), "halo": np.zeros(2, int)}
    for table in tables:
        for batch in table.to_batches(100_000):
            rows = correct(batch, Config())
            gated, full = (
                select(rows, usable(rows), models, with_settings(Config(), {"scan.gate": gate}))
                for gate in (True, False)
            )
            for target, total in counts.items():
                total += len(full[target].selected), len(np.setdiff1d(full[target].selected, gated[target].selected))
    return counts


def main(rows=20_000_000):
    models = read_models(None, Config()).load()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        tables = write_catalogue(folder / "catalogue", rows)
        write_features(folder / "features", tables, models)
        write_features(folder / "few", [table[:50_000] for table in tables], models)
        with spark_scope(Config()) as spark:
            work = f"`scan`, Parquet, {spark.slots} cores"
            ours(folder / "catalogue" / "[01].parquet", folder / "warm")
            our_seconds = seconds(lambda: ours(folder / "catalogue", folder / "ours"))
        theirs = sum(map(len, tables)) / in_stock_spark(stock_seconds, models, folder)
        print_ratio(work, "rows/s", rows / our_seconds, "stock Spark", theirs)
    for target, (selected, lost) in gate_losses(tables, models).items():
        print(f"The gate loses {lost} of the {selected:,} {target} stars that the full models select.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
