"""`train` with `train.method = "marchetti2017"`.

Online descent takes one star after another, so Spark gathers the stars and judges the swarm, and the driver fits.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from straystars.catalogue.columns import floats
from straystars.catalogue.corrections import correct
from straystars.catalogue.read import read_split
from straystars.catalogue.splits import Split
from straystars.classify.fit import Examples
from straystars.classify.lessons import is_among
from straystars.classify.network import Perceptron
from straystars.classify.network_train import train_network
from straystars.config import Config
from straystars.engines.spark import Spark
from straystars.errors import InputError
from straystars.seeds import uniform_by_id
from straystars.stages.boosted_fit import Trained
from straystars.store.output import Draft

Piece = tuple[np.ndarray, np.ndarray, np.ndarray]  # ids, measurements and labels


def train_marchetti2017(spark: Spark, splits: Sequence[Split], draft: Draft, config: Config) -> Trained:
    sizes = [split.size_bytes for split in splits]
    total = sum(spark.map(partial(_count, config), splits, "count", sizes))
    if not total:
        raise InputError("No input star has the five astrometric parameters and their errors, which the network needs.")
    gathered = spark.map(partial(_gather, config, config.network.rows / total), splits, "gather", sizes)
    ids, measured, label = map(np.concatenate, zip(*(piece for pieces in gathered for piece in pieces), strict=True))
    ids, first = np.unique(ids, return_index=True)
    stars = Examples(measured[first], label[first], np.ones(len(ids)))
    model, metrics = train_network(ids, stars, config, lambda judge, places: spark.map(judge, places, "swarm"))
    return Trained([model], {"models": {model.name: metrics}})


def _pieces(config: Config, split: Split) -> Iterator[Piece]:
    """Every ejected star is to be found, bound or not. The paper has no runaways, so they teach nothing."""
    for batch in read_split(split, config, [*Perceptron.columns, "population"]):
        if "population" not in batch.schema.names:
            raise InputError(f"{split.file} has no column `population`: train on a catalogue from `simulate`.")
        rows = correct(batch, config)
        measured = np.column_stack([floats(rows, name) for name in Perceptron.columns])
        usable = np.isfinite(measured).all(axis=1) & ~is_among(rows, "runaway")
        yield rows["source_id"].to_numpy()[usable], measured[usable], is_among(rows, "hvs")[usable]


def _count(config: Config, split: Split) -> int:
    return sum(len(ids) for ids, _, _ in _pieces(config, split))


def _gather(config: Config, share: float, split: Split) -> list[Piece]:
    pieces = []
    for ids, measured, label in _pieces(config, split):
        kept = uniform_by_id(ids, config.seed, "network") < share
        pieces.append((ids[kept], measured[kept], label[kept]))
    return pieces
