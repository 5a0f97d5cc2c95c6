"""A DataLoader's workers in this process, so that a search of a stream starts none."""

import random
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from itertools import islice, repeat
from typing import Any

import numpy as np


def streamed(source: Any) -> Any:
    """An IterableDataset, which is all that a DataLoader will iterate."""
    from torch.utils.data import IterableDataset

    class Streamed(IterableDataset):  # type: ignore[type-arg]
        def __iter__(self) -> Any:
            return iter(source_of(self))

    wrapper = Streamed()
    wrapper.source = source  # type: ignore[attr-defined]
    return wrapper


def source_of(wrapper: Any) -> Any:
    return wrapper.source


def saved_state(owner: Any) -> Any:
    return deepcopy(owner.state_dict()) if hasattr(owner, "state_dict") else None


class SimulatedWorker:
    """It has its own copy of the dataset, and its own global generators."""

    def __init__(
        self, dataset: Any, number: int, count: int, seed: int, state: Any, keeps_state: bool
    ) -> None:
        from torch.utils.data._utils.worker import WorkerInfo

        self.info: Any = WorkerInfo(
            id=number, num_workers=count, seed=seed + number, dataset=deepcopy(dataset)
        )
        self.keeps_state, self.generators = keeps_state, None
        self.ready, self.has_ended, self.state = deque[Any](), False, state
        copied: Any = self.info.dataset
        with self.running():
            if state and state[0] is not None:
                copied.load_state_dict(deepcopy(state[0]))
            self.items: Any = iter(copied)
            if state and state[1] is not None:
                self.items.load_state_dict(deepcopy(state[1]))
            self.state = self.snapshot()

    @contextmanager
    def running(self) -> Iterator[None]:
        import torch
        from torch._utils import ExceptionWrapper
        from torch.utils.data._utils import worker

        outside = random.getstate(), np.random.get_state(), torch.get_rng_state()
        if self.generators:
            self.restore(self.generators)
        else:
            random.seed(self.info.seed)
            np.random.seed(self.info.seed % 2**32)
            torch.default_generator.manual_seed(self.info.seed)
        worker._worker_info = self.info
        try:
            yield
        except Exception:
            ExceptionWrapper(where=f"in DataLoader worker process {self.info.id}").reraise()  # type: ignore[no-untyped-call]
        finally:
            worker._worker_info = None
            self.generators = random.getstate(), np.random.get_state(), torch.get_rng_state()  # type: ignore[assignment]
            self.restore(outside)

    def restore(self, generators: Any) -> None:
        import torch

        random.setstate(generators[0])
        np.random.set_state(generators[1])
        torch.set_rng_state(generators[2])

    def snapshot(self) -> Any:
        if not self.keeps_state:
            return None
        dataset = self.info.dataset
        return saved_state(dataset), None if self.items is dataset else saved_state(self.items)

    def has_item(self) -> bool:
        """It reads ahead, since changing generators costs more than most items."""
        if not self.ready and not self.has_ended:
            with self.running():
                for item in islice(map(next, repeat(self.items)), 512):
                    self.ready.append((item if type(item) is int else deepcopy(item), self.snapshot()))
            self.has_ended = len(self.ready) < 512
        return bool(self.ready)


class SimulatedLoader:
    """As `DataLoader(dataset, batch_size=None)`: the workers take turns until each has ended."""

    keeps_state = False

    def __init__(self, dataset: Any, batch_size: None, num_workers: int) -> None:
        self.dataset, self.count = dataset, num_workers
        self.loaded: Any = None
        self.workers, self.turn = list[SimulatedWorker](), 0

    def __iter__(self) -> Iterator[Any]:
        import torch

        seed = int(torch.empty((), dtype=torch.int64).random_().item())
        (states, self.turn), self.loaded = self.loaded or ([None] * self.count, 0), None
        self.workers = [
            SimulatedWorker(self.dataset, number, self.count, seed, state, self.keeps_state)
            for number, state in enumerate(states)
        ]
        return self.by_turns(self.workers, self.turn)

    def by_turns(self, workers: list[SimulatedWorker], turn: int) -> Iterator[Any]:
        waiting = deque(workers[turn:] + workers[:turn])
        while waiting:
            if (worker := waiting.popleft()).has_item():
                waiting.append(worker)
                (item, worker.state), self.turn = worker.ready.popleft(), (worker.info.id + 1) % self.count
                yield item


class SimulatedStatefulLoader(SimulatedLoader):
    """As torchdata's StatefulDataLoader, which keeps the state of each worker's copy."""

    keeps_state = True

    def state_dict(self) -> Any:
        return self.loaded or (([each.state for each in self.workers], self.turn) if self.workers else None)

    def load_state_dict(self, state: Any) -> None:
        self.loaded = state
