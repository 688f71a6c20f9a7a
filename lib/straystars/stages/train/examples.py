"""Drawing a course's examples from the catalogue: a pilot sample plans the thinning, and one more pass applies it."""

import io
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from straystars.catalogue.splits import Split
from straystars.classify.boosted import FEATURE_SETS
from straystars.classify.fit import TEST, TRAINING, VALIDATION, Examples
from straystars.classify.thinning import PILOT_ROWS_PER_LABEL, Thinning, is_thinned, plan_thinning
from straystars.seeds import hash_ids, uniform_by_id
from straystars.stages.train.catalogue import Catalogue
from straystars.stages.train.course import Course, Labelled
from straystars.storage import Location, side_by_side

Thinnings = Sequence[Thinning | None]  # one for each lesson; None keeps every star


class Drawn(NamedTuple):
    """Examples, and the ids of their stars."""

    ids: np.ndarray
    examples: Examples


def unweighted(course: Course, found: Labelled) -> Drawn:
    return Drawn(found.ids, Examples(course.features(found), found.label, np.ones(len(found.ids), np.float32)))


def joined(parts: Sequence[Drawn]) -> Drawn:
    return Drawn(np.concatenate([part.ids for part in parts]), Examples.joined([part.examples for part in parts]))


def in_id_order(drawn: Drawn) -> Drawn:
    """XGBoost's sums depend on the order of rows, so it must not depend on how the files were split."""
    order = np.lexsort((drawn.examples.features[:, 0], drawn.ids))
    return Drawn(drawn.ids[order], drawn.examples[order])


def plan_thinnings(catalogue: Catalogue, course: Course, counts: np.ndarray) -> Thinnings:
    """How to thin each lesson, whose (negatives, positives) are `counts`."""
    settings = course.config.train
    large = [index for index, stars in enumerate(counts.sum(axis=1)) if is_thinned(stars, settings)]
    if not large:
        return [None] * len(counts)
    shares = np.zeros(counts.shape)
    shares[large] = PILOT_ROWS_PER_LABEL / counts[large]
    samples = _by_lesson(catalogue.map(partial(_pilot_sample, course, shares), "sample"))
    work = [(samples[index].examples, counts[index], course.lessons[index].recipe.feature_columns) for index in large]
    planned = catalogue.engine.map(lambda one: plan_thinning(*one, settings), work, "pilot")
    return [planned[large.index(index)] if index in large else None for index in range(len(counts))]


def draw_examples(catalogue: Catalogue, course: Course, thinnings: Thinnings) -> list[Drawn]:
    """Each lesson's examples, on the driver."""
    return _by_lesson(catalogue.map(partial(_thinned, course, thinnings), "examples"))


def write_examples(catalogue: Catalogue, course: Course, thinnings: Thinnings, workers: int, folder: Location) -> None:
    """A file for each split, lesson, worker and sample. A hash of its id gives a star to its worker."""

    def write(number: int, split: Split) -> None:
        for index, (ids, examples) in enumerate(_thinned(course, thinnings, split)):
            ranks = hash_ids(ids, course.config.seed, "worker") % np.uint64(workers)
            samples = course.sample(index, ids, examples.label)
            for rank, sample in product(range(workers), (TRAINING, VALIDATION, TEST)):
                rows, content = np.flatnonzero((ranks == rank) & (samples == sample)), io.BytesIO()
                np.savez(content, ids=ids[rows], **vars(examples[rows]))
                _file(folder, number, index, rank, sample).write_bytes(content.getvalue())

    catalogue.map_numbered(write, "examples")


def read_examples(folder: Location, splits: int, index: int, rank: int, sample: int) -> Examples:
    """What `write_examples` left for one lesson, worker and sample."""

    def read(number: int) -> Drawn:
        arrays = dict(np.load(io.BytesIO(_file(folder, number, index, rank, sample).read_bytes())))
        return Drawn(arrays.pop("ids"), Examples(**arrays))

    each = map if folder.is_local else side_by_side  # on a local disk, threads would only hold on to memory
    return in_id_order(joined(list(each(read, range(splits))))).examples


def _file(folder: Location, number: int, index: int, rank: int, sample: int) -> Location:
    return folder / str(number) / f"{index}-{rank}-{sample}.npz"


def _pilot_sample(course: Course, shares: np.ndarray, split: Split) -> list[Drawn]:
    """These shares of each lesson's (negatives, positives), unweighted."""

    def is_sampled(index: int, ids: np.ndarray, label: np.ndarray) -> np.ndarray:
        return uniform_by_id(ids, course.config.seed, "pilot") < shares[index][label.astype(np.intp)]

    batches: list[list[Drawn]] = [[] for _ in course.lessons]
    for found in course.labelled(split, is_sampled):
        batches[found.lesson].append(unweighted(course, found))
    return [joined(of_lesson) for of_lesson in batches]


def _thinned(course: Course, thinnings: Thinnings, split: Split) -> list[Drawn]:
    """Each lesson's stars that its thinning keeps, weighted by the inverse of their chance."""
    batches: list[list[Drawn]] = [[] for _ in course.lessons]
    for found in course.labelled(split):
        lesson, chance = course.lessons[found.lesson], np.ones(len(found.ids))
        if thinning := thinnings[found.lesson]:
            every_feature = found.stars.features(FEATURE_SETS[lesson.recipe.feature_set], course.config.sun)
            chance = thinning.chances(every_feature, found.chosen, found.label)
        kept = np.flatnonzero(uniform_by_id(found.ids, course.config.seed, "thinning") < chance)
        weight = (lesson.weight(found.stars.rows)[found.chosen[kept]] if lesson.weight else 1) / chance[kept]
        examples = Examples(course.features(found, kept), found.label[kept], weight.astype(np.float32))
        batches[found.lesson].append(Drawn(found.ids[kept], examples))
    return [joined(of_lesson) for of_lesson in batches]


def _by_lesson(by_split: list[list[Drawn]]) -> list[Drawn]:
    return [in_id_order(joined(of_lesson)) for of_lesson in zip(*by_split, strict=True)]
