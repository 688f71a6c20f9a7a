"""How inference hands out work without knowing the engine. `engines.bag.Bags.map` is the parallel `Mapper`."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol


class Mapper(Protocol):
    def __call__(
        self, task: Callable[[Any], Any], items: Sequence[Any], label: str, processes: bool = False
    ) -> list[Any]:
        """`task(item)` for every item, in order. `processes` says that the task holds the GIL."""


def one_by_one(task: Callable[[Any], Any], items: Sequence[Any], label: str, processes: bool = False) -> list[Any]:
    return [task(item) for item in items]
