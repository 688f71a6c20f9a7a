"""The best scan that we could assemble without Spark: pyarrow reads, and XGBoost scores on every core.

    python -m tests.benchmarks.stock_scan FEATURES OUTPUT

FEATURES is a folder from `bench_scan.write_features`, so this is spared the corrections, the features and the merge.
"""

import json
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import xgboost


def scan(features, output):
    output.mkdir()
    for name, threshold in json.loads((features / "thresholds.json").read_text()).items():
        stars, kept = pyarrow.dataset.dataset(features / name), []
        if not stars.count_rows():
            continue
        booster = xgboost.Booster(model_file=features / f"{name}.ubj")
        for batch in stars.to_batches():
            matrix = batch["features"].flatten().to_numpy().reshape(len(batch), booster.num_features())
            kept.append(batch.filter(booster.inplace_predict(matrix, predict_type="margin") > threshold))
        pq.write_table(pa.Table.from_batches(kept, stars.schema).select(["source_id"]), output / f"{name}.parquet")


if __name__ == "__main__":
    scan(*map(Path, sys.argv[1:]))
