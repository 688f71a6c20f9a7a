"""Tasks on this process's threads, for an input so small that it is done sooner than a JVM starts."""

import os
from collections.abc import Callable, Iterable, Sequence

from straystars.engines.engine import Engine, Item, Piece, Result
from straystars.storage import side_by_side

_MOST_THREADS = 4  # tasks hold the GIL for a part of their time, so more would only wait


class Threads(Engine):
    @property
    def slots(self) -> int:
        return min(os.cpu_count() or 1, _MOST_THREADS)

    def map(
        self, task: Callable[[Item], Result], items: Sequence[Item], label: str, sizes_bytes: Sequence[int] = ()
    ) -> list[Result]:
        return side_by_side(task, items, self.slots)

    def shuffle(
        self,
        emit: Callable[[Sequence[Item]], Iterable[tuple[int, Piece]]],
        items: Sequence[Item],
        gather: Callable[[int, list[Piece]], Result],
        label: str,
        sizes_bytes: Sequence[int],
        buckets: int,
    ) -> list[Result]:
        pieces: list[list[Piece]] = [[] for _ in range(buckets)]
        for bucket, piece in emit(items):
            pieces[bucket].append(piece)
        return self.map(lambda bucket: gather(bucket, pieces[bucket]), range(buckets), label)
