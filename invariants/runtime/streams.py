"""The stream that a stage of a pipeline is given. It is a module of its own since it imports torch."""

from collections.abc import Iterator, Sequence
from typing import Any

from torch.utils.data import IterableDataset, get_worker_info


class StandInStream(IterableDataset[Any]):
    def __init__(self, rows: Sequence[Any], is_split: bool) -> None:
        self.rows, self.is_split = rows, is_split

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Any]:
        worker = self.is_split and get_worker_info()
        return iter(self.rows[worker.id :: worker.num_workers] if worker else self.rows)
