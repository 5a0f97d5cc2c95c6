"""Simulate a DataLoader's workers in this process, so that a search has to start only a few."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from itertools import cycle, islice, repeat
from typing import Any

from .generators import generator_states, restore_generators
from .passes import attempt
from .torch_private import (
    IndexedPass,
    new_worker_info,
    replacing_passes,
    seed_as_worker,
    set_worker_info,
    worker_error,
)


def act_as_worker(number: int, count: int) -> None:
    set_worker_info(new_worker_info(number, count, 0, None))


def saved_state(owner: Any) -> Any:
    return deepcopy(owner.state_dict()) if hasattr(owner, "state_dict") else None


class SimulatedWorker:
    """A simulated worker has its own copy of the dataset, and its own global generators."""

    # It reads ever more items at once, since changing generators costs more than most items do.
    first_stretch, longest_stretch = 16, 1024

    def __init__(self, info: Any, items: Iterator[Any]) -> None:
        """Make a worker. It begins with `read_ahead`, and `items` runs only as this worker."""
        self.info, self.items = info, items
        self.ready, self.stretch, self.has_ended = deque[Any](), self.first_stretch, False
        self.generators: Any = None
        self.error: Any = None

    def read_ahead(self) -> None:
        """Read some items. The caller restores its own global generators."""
        if self.generators:
            restore_generators(self.generators)
        else:
            seed_as_worker(self.info)
        set_worker_info(self.info)
        try:
            self.ready += islice(self.items, self.stretch)
        except Exception:
            self.error = worker_error(self.info.id)
        finally:
            set_worker_info(None)
        self.has_ended = len(self.ready) < self.stretch
        self.stretch = min(self.longest_stretch, 2 * self.stretch)
        self.generators = None if self.has_ended else generator_states()

    def has_item(self) -> bool:
        if not self.ready and not self.has_ended:
            outside = generator_states()
            self.read_ahead()
            restore_generators(outside)
        if not self.ready and self.error:
            self.error.reraise()
        return bool(self.ready)


class StreamWorker(SimulatedWorker):
    """This worker iterates a stream. Each of its items comes with the state after it, if it keeps states."""

    def __init__(self, info: Any, state: Any, keeps_state: bool) -> None:
        super().__init__(info, self.each_item())
        self.keeps_state, self.state = keeps_state, state
        self.last_state: Any = None
        self.read_ahead()

    def each_item(self) -> Iterator[Any]:
        dataset, (of_dataset, of_items) = self.info.dataset, deepcopy(self.state) or (None, None)
        if of_dataset is not None:
            dataset.load_state_dict(of_dataset)
        items = iter(dataset)
        if of_items is not None:
            items.load_state_dict(of_items)

        def snapshot() -> Any:
            return saved_state(dataset), None if items is dataset else saved_state(items)

        self.state = self.keeps_state and snapshot()
        for item in map(next, repeat(items)):
            yield item if type(item) is int else deepcopy(item), self.keeps_state and snapshot()
        # torchdata takes the last state after the code that follows the last item.
        self.last_state = self.keeps_state and snapshot()


class SimulatedLoader:
    """This acts as `DataLoader(stream, batch_size=None)`: workers take turns until each has ended."""

    keeps_state = False

    def __init__(self, dataset: Any, batch_size: None, num_workers: int) -> None:
        self.dataset, self.count = dataset, num_workers
        self.loaded: Any = None
        self.workers, self.turn = list[StreamWorker](), 0

    def __iter__(self) -> Iterator[Any]:
        import torch

        seed = int(torch.empty((), dtype=torch.int64).random_().item())
        (states, self.turn), self.loaded = self.loaded or ([None] * self.count, 0), None
        outside = generator_states()
        self.workers = []
        for number, state in enumerate(states):
            info = new_worker_info(number, self.count, seed, deepcopy(self.dataset))
            self.workers.append(StreamWorker(info, state, self.keeps_state))
        restore_generators(outside)
        return self.by_turns(self.workers, self.turn)

    def by_turns(self, workers: list[StreamWorker], turn: int) -> Iterator[Any]:
        waiting = deque(workers[turn:] + workers[:turn])
        while waiting:
            if (worker := waiting.popleft()).ready or worker.has_item():
                waiting.append(worker)
                (item, worker.state), self.turn = worker.ready.popleft(), (worker.info.id + 1) % self.count
                yield item
            else:
                worker.state = worker.last_state


class SimulatedStatefulLoader(SimulatedLoader):
    """This acts as torchdata's StatefulDataLoader, which keeps each worker's state."""

    keeps_state = True

    def state_dict(self) -> Any:
        return self.loaded or (
            ([worker.state for worker in self.workers], self.turn) if self.workers else None
        )

    def load_state_dict(self, state: Any) -> None:
        self.loaded = state


class BatchWorker(SimulatedWorker):
    """This worker fetches batches of an indexed dataset. Its next indices are first in `tasks`."""

    first_stretch = longest_stretch = 1

    def __init__(self, indexed: IndexedPass, number: int, tasks: deque[Any]) -> None:
        fetcher = deepcopy(indexed.fetcher)
        info = new_worker_info(number, indexed.n_workers, indexed.base_seed, fetcher.dataset)
        super().__init__(info, (deepcopy(fetcher.fetch(tasks.popleft())) for _ in repeat(None)))


def _simulated_batches(loader: Any) -> Iterator[Any]:
    """Begin a pass of a DataLoader over an indexed dataset. It draws indices as far ahead as torch does."""
    indexed = IndexedPass(loader)
    tasks = deque(indexed.draw(loader.prefetch_factor * indexed.n_workers))
    workers = [BatchWorker(indexed, number, tasks) for number in range(indexed.n_workers)]

    def batches() -> Iterator[Any]:
        for worker in cycle(workers):
            if not (tasks and worker.has_item()):
                return
            tasks.extend(indexed.draw(1))
            yield worker.ready.popleft()

    return batches()


@contextmanager
def simulating_plain_loaders() -> Iterator[list[Any]]:
    """Simulate the workers of each DataLoader that gives them nothing to do but fetch rows by index.

    The list that this gives has an entry for each pass that was simulated.
    """
    simulated: list[Any] = []

    def begin(loader: Any) -> Iterator[Any] | None:
        if not IndexedPass.is_plain(loader) or attempt(deepcopy, (loader.dataset, loader.collate_fn)):
            return None
        simulated.append(type(loader))
        return _simulated_batches(loader)

    with replacing_passes(begin):
        yield simulated
