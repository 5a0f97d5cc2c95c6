"""Sound streams and loaders, in torch's usual idioms. Their small methods are where faults are planted."""

import itertools
import multiprocessing
import random

import torch
import torch.distributed as dist
from torch.utils.data import (
    DataLoader,
    DistributedSampler,
    IterableDataset,
    TensorDataset,
    get_worker_info,
)
from torch.utils.data.datapipes.iter import IterableWrapper

from .sound_index import cut


def place():
    info = get_worker_info()
    return (info.id, info.num_workers) if info else (0, 1)


class Strided(IterableDataset):
    """One shuffle for all, dealt out to ranks and then to workers."""

    def __init__(self, n, seed, rank, world_size):
        self.n, self.seed, self.rank, self.world_size, self.epoch = n, seed, rank, world_size, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def order(self):
        return random.Random(f"{self.seed} {self.epoch}").sample(range(self.n), self.n)

    def of_rank(self, rows):
        return [
            rows[at % self.n] for at in range(self.rank, self.n + -self.n % self.world_size, self.world_size)
        ]

    def of_worker(self, rows):
        worker, n_workers = place()
        return rows[worker::n_workers]

    def __iter__(self):
        return iter(self.of_worker(self.of_rank(self.order())))

    def __len__(self):
        return len(self.of_rank(range(self.n)))


class Ranges(IterableDataset):
    """A range for each worker, and items that are dicts."""

    def __init__(self, n):
        self.n = n

    def width(self, n_workers):
        return -(-self.n // n_workers)

    def __iter__(self):
        worker, n_workers = place()
        width = self.width(n_workers)
        return ({"id": row, "text": "x"} for row in range(worker * width, min((worker + 1) * width, self.n)))


class Buffered(IterableDataset):
    """Each worker shuffles its share through a buffer."""

    def __init__(self, n, seed, buffer_size=20):
        self.n, self.seed, self.buffer_size, self.epoch = n, seed, buffer_size, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def flush(self, buffer, rng):
        return rng.sample(buffer, len(buffer))

    def __iter__(self):
        worker, n_workers = place()
        rng, buffer = random.Random(f"{self.seed} {self.epoch} {worker}"), []
        for row in range(worker, self.n, n_workers):
            buffer.append(row)
            if len(buffer) == self.buffer_size:
                yield buffer.pop(rng.randrange(len(buffer)))
        yield from self.flush(buffer, rng)


class BatchedStream(IterableDataset):
    """Each worker makes its own batches, so each may end on a short one."""

    def __init__(self, n, batch_size, drop_last):
        self.n, self.batch_size, self.drop_last = n, batch_size, drop_last

    def drops(self):
        return self.drop_last

    def __iter__(self):
        worker, n_workers = place()
        batches = cut(list(range(worker, self.n, n_workers)), self.batch_size)
        return (each for each in batches if len(each) == self.batch_size or not self.drops())


class SeededByLoader(IterableDataset):
    """It shuffles from the seed that a DataLoader gives all its workers, and has no epoch."""

    def __init__(self, data):
        self.data = data

    def seed(self):
        info = get_worker_info()
        return info.seed - info.id if info else int(torch.randint(2**31, ()))

    def __iter__(self):
        worker, n_workers = place()
        return iter(random.Random(self.seed()).sample(self.data, len(self.data))[worker::n_workers])


class GroupStream(IterableDataset):
    """It asks the process group for its rank."""

    def __init__(self, n):
        self.n = n

    def share(self, rank, world_size):
        return range(rank, self.n, world_size)

    def __iter__(self):
        rank, world_size = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
        worker, n_workers = place()
        return iter(self.share(rank, world_size)[worker::n_workers])


class NotTorchs:
    """It is no IterableDataset, but splits itself as one."""

    def __init__(self, n):
        self.n = n

    def start(self, worker):
        return worker

    def __iter__(self):
        worker, n_workers = place()
        return iter(range(self.start(worker), self.n, n_workers))


class EndlessMixture(IterableDataset):
    """A source by its share, then any row of it, for ever."""

    def __init__(self, sizes, probabilities, seed, rank, world_size):
        self.sizes, self.shares, self.seed, self.rank = list(sizes), list(probabilities), seed, rank

    def keys(self):
        key = f"{self.seed} {self.rank} {place()[0]}"
        return f"sources {key}", f"rows {key}"

    def chances(self):
        return self.shares

    def __iter__(self):
        of_sources, of_rows = map(random.Random, self.keys())
        while True:
            (source,) = of_sources.choices(range(len(self.sizes)), self.chances())
            yield sum(self.sizes[:source]) + of_rows.randrange(self.sizes[source])


class RoundRobin(IterableDataset):
    """The sources take turns until all have ended."""

    def __init__(self, datasets):
        self.datasets = datasets

    def turns(self):
        return itertools.zip_longest(*self.datasets)

    def __iter__(self):
        worker, n_workers = place()
        return iter([row for turn in self.turns() for row in turn if row is not None][worker::n_workers])


class ResumableStream(Strided):
    """Each worker's copy keeps its own position."""

    position = start = 0

    def __iter__(self):
        self.position, self.start = self.start, 0
        return self.walk(self.of_worker(self.of_rank(self.order()))[self.position :])

    def walk(self, rows):
        for row in rows:
            self.position += 1
            yield row

    def state_dict(self):
        return {"position": self.position}

    def load_state_dict(self, state):
        self.position = self.start = state["position"]


class SharedEpoch(Strided):
    """Its epoch is in shared memory, so that persistent workers see it."""

    def __init__(self, *arguments):
        self.shared = multiprocessing.RawValue("i")
        super().__init__(*arguments)

    epoch = property(lambda self: self.shared.value, lambda self, epoch: setattr(self.shared, "value", epoch))


def sharded_pipe(n):
    """The loader itself gives each worker its share."""
    return IterableWrapper(range(n)).sharding_filter()


def sharded_loader(n, batch_size, seed, rank, world_size, num_workers, drop_last=False):
    data = TensorDataset(torch.arange(n), torch.zeros(n))
    sampler = DistributedSampler(data, world_size, rank, seed=seed)
    return DataLoader(data, batch_size, sampler=sampler, num_workers=num_workers, drop_last=drop_last)


def shuffling_loader(dataset, batch_size):
    return DataLoader(dataset, batch_size, shuffle=True, drop_last=True)


def persistent_loader(n, seed, num_workers, persistent_workers):
    stream = SharedEpoch(n, seed, 0, 1)
    return DataLoader(stream, None, num_workers=num_workers, persistent_workers=persistent_workers)


class CountedLoader(DataLoader):
    def __len__(self):
        n, width = self.dataset.n, self.dataset.width(max(1, self.num_workers))
        return sum(-(-min(width, n - start) // self.batch_size) for start in range(0, n, width))


def counted_loader(n, batch_size, num_workers):
    return CountedLoader(Ranges(n), batch_size, num_workers=num_workers)
