"""Several lessons taught from the same rows, so that one pass over the catalogue serves them all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from straystars.catalogue.splits import Split
from straystars.classify.features import Stars
from straystars.classify.fit import sample_of
from straystars.classify.lessons import UNLABELLED, Lesson, count_labels, label_rows
from straystars.config import Config
from straystars.stages.train.catalogue import Catalogue

Choice = Callable[[int, np.ndarray, np.ndarray], np.ndarray]  # which stars, given a lesson's index, ids and labels


class Labelled(NamedTuple):
    """The stars of one batch that one lesson learns from."""

    lesson: int  # its index in the course
    stars: Stars
    chosen: np.ndarray  # row numbers in `stars`
    ids: np.ndarray
    label: np.ndarray


@dataclass(frozen=True)
class Course:
    """Lessons, and the rows that they are taught from. `read(split)` runs in the tasks."""

    lessons: Sequence[Lesson]
    read: Callable[[Split], Iterable[pa.RecordBatch]]
    config: Config

    def labelled(self, split: Split, only: Choice | None = None) -> Iterator[Labelled]:
        """Each batch's stars for each lesson. Those that `only` rejects for every lesson never cost any features."""
        for rows in self.read(split):
            ids, labels = rows["source_id"].to_numpy(), label_rows(self.lessons, rows)
            if only:
                for index, label in enumerate(labels):
                    label[~only(index, ids, label == 1)] = UNLABELLED
                is_used = (labels != UNLABELLED).any(axis=0)
                rows, ids, labels = rows.filter(is_used), ids[is_used], labels[:, is_used]
            stars = Stars(rows)
            for index, label in enumerate(labels):
                chosen = np.flatnonzero(label != UNLABELLED)
                yield Labelled(index, stars, chosen, ids[chosen], label[chosen] == 1)

    def features(self, found: Labelled, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The booster's input for these stars, or some of them."""
        return self.lessons[found.lesson].recipe.matrix(found.stars, found.chosen[among], self.config.sun)

    def sample(self, index: int, ids: np.ndarray, label: np.ndarray) -> np.ndarray:
        """TRAINING, VALIDATION or TEST for each star of a lesson."""
        own = self.lessons[index].sample
        return own(ids, label) if own else sample_of(ids, self.config)

    def count(self, catalogue: Catalogue) -> np.ndarray:
        """(negatives, positives) of each lesson."""

        def in_split(split: Split) -> np.ndarray:
            return np.sum([count_labels(self.lessons, rows) for rows in self.read(split)], axis=0)

        return np.sum(catalogue.map(in_split, "count"), axis=0)
