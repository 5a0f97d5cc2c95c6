"""Faults of streams, loaders and mixtures."""

import itertools
import random

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset, get_worker_info

from .catalogue import planted
from .sound_streams import (
    BatchedStream,
    Buffered,
    EndlessMixture,
    GroupStream,
    NotTorchs,
    Ranges,
    ResumableStream,
    RoundRobin,
    SeededByLoader,
    Strided,
    counted_loader,
    persistent_loader,
    place,
    sharded_loader,
    sharded_pipe,
    shuffling_loader,
)


@planted("coverage")
class NotSplitByWorker(Strided):
    def of_worker(self, rows):
        return rows


@planted("coverage")
class NotSplitByRank(GroupStream):
    def share(self, rank, world_size):
        return range(-(-self.n // world_size))


@planted("coverage")
class RangesLoseTheTail(Ranges):
    def width(self, n_workers):
        return self.n // n_workers


@planted("coverage")
class WorkersAllStartAtZero(NotTorchs):
    def start(self, worker):
        return 0


@planted("coverage")
class BufferIsNotFlushed(Buffered):
    def flush(self, buffer, rng):
        return []


@planted("coverage")
class ShufflesByWorkersSeed(SeededByLoader):
    def seed(self):
        return get_worker_info().seed if get_worker_info() else super().seed()


@planted("coverage")
class StopsWithShortestSource(RoundRobin):
    def turns(self):
        return zip(*self.datasets, strict=False)


@planted("well-formed")
class WorkersForgetDropLast(BatchedStream):
    def drops(self):
        return self.drop_last and not get_worker_info()


@planted("independent-draws")
class WorkersShareTheSeed(EndlessMixture):
    def keys(self):
        return f"sources {self.seed} {self.rank}", f"rows {self.seed} {self.rank}"


@planted("independent-draws")
class WorkersPickSourcesInStep(EndlessMixture):
    def keys(self):
        return f"sources {self.seed} {self.rank}", super().keys()[1]


@planted("distribution")
class SharesFollowSizes(EndlessMixture):
    def chances(self):
        return [share * size for share, size in zip(self.shares, self.sizes, strict=True)]


@planted("epochs")
class CountsEpochsInItsCopy(Strided):
    set_epoch = None

    def __iter__(self):
        self.epoch += 1
        return super().__iter__()


@planted("resume")
class WorkersDivideThePosition(ResumableStream):
    """It takes its own position for that of all workers together."""

    def load_state_dict(self, state):
        self.position = self.start = state["position"] // place()[1]


@planted("resume")
class StartsOverOnceItHasEnded(ResumableStream):
    """A worker whose share is short ends early, and is saved after it has made ready for the next epoch."""

    def of_worker(self, rows):
        worker, n_workers = place()
        return rows[slice(*(len(rows) * each**2 // n_workers**2 for each in (worker, worker + 1)))]

    def walk(self, rows):
        yield from super().walk(rows)
        self.position = 0


@planted("completes")
class SeedsNumpyWithAllBits(SeededByLoader):
    """A worker's seed has 63 bits, and numpy's old generator takes 32."""

    def seed(self):
        return int(np.random.RandomState(super().seed()).randint(2**31))


GENERATOR = random.Random(0)


@planted("independent-draws")
class WorkersCopyTheModulesGenerator(EndlessMixture):
    def __iter__(self):
        while True:
            yield GENERATOR.randrange(sum(self.sizes))


@planted("coverage", twin=sharded_pipe)
def pipe_sharded_twice(n):
    return sharded_pipe(n).filter(lambda row: row // place()[1] % place()[1] == place()[0])


@planted("epochs", twin=persistent_loader)
def epoch_misses_persistent_workers(n, seed, num_workers, persistent_workers):
    stream = Strided(n, seed, 0, 1)
    return DataLoader(stream, None, num_workers=num_workers, persistent_workers=persistent_workers)


class SizedRanges(Ranges):
    def __len__(self):
        return self.n


@planted("length", twin=counted_loader)
def length_misses_workers_tails(n, batch_size, num_workers):
    return DataLoader(SizedRanges(n), batch_size, num_workers=num_workers)


@planted("equal-steps", twin=sharded_loader)
def ranks_drop_unevenly(n, batch_size, seed, rank, world_size, num_workers, drop_last=False):
    data, rows = TensorDataset(torch.arange(n), torch.zeros(n)), range(rank, n, world_size)
    return DataLoader(data, batch_size, sampler=rows, num_workers=num_workers, drop_last=drop_last)


@planted("coverage", twin=shuffling_loader)
def samples_with_replacement(dataset, batch_size):
    rows = itertools.islice(iter(lambda: random.randrange(len(dataset)), None), len(dataset))
    return DataLoader(dataset, batch_size, sampler=list(rows), drop_last=True)
