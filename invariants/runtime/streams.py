"""Recorded lines use these datasets. They are in a module of their own, since it imports torch."""

from collections.abc import Iterator, Sequence
from typing import Any

from torch.utils.data import IterableDataset, get_worker_info


class StandInStream(IterableDataset):  # type: ignore[type-arg]
    """This is the stream that a stage of a pipeline is given."""

    def __init__(self, rows: Sequence[Any], is_split: bool = False) -> None:
        self.rows, self.is_split = rows, is_split

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Any]:
        worker = self.is_split and get_worker_info()
        return iter(self.rows[worker.id :: worker.num_workers] if worker else self.rows)


class Streamed(IterableDataset):  # type: ignore[type-arg]
    """This wraps an iterable in an IterableDataset, which is all that a DataLoader will iterate."""

    def __init__(self, source: Any) -> None:
        self.source = source
        if hasattr(source, "load_state_dict"):
            self.state_dict, self.load_state_dict = source.state_dict, source.load_state_dict

    def __iter__(self) -> Any:
        return iter(self.source)
