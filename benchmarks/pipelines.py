"""A usual stream, a usual loader and a slow sampler, for timing the gate."""

import random
import time

from torch.utils.data import DataLoader, DistributedSampler, IterableDataset, get_worker_info


class Stream(IterableDataset):
    def __init__(self, n, seed, rank, world_size):
        self.n, self.seed, self.rank, self.world_size, self.epoch = n, seed, rank, world_size, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        rows = list(range(self.n))
        random.Random(f"{self.seed} {self.epoch}").shuffle(rows)
        rows = (rows * self.world_size)[: self.n + -self.n % self.world_size]  # padded
        rows, worker = rows[self.rank :: self.world_size], get_worker_info()
        return iter(rows[worker.id :: worker.num_workers] if worker else rows)


def make_loader(n, batch_size, seed, rank, world_size, num_workers):
    sampler = DistributedSampler(range(n), world_size, rank, seed=seed)
    return DataLoader(range(n), batch_size, sampler=sampler, num_workers=num_workers)


class Slow(DistributedSampler):
    """As one over a table on disk: 20 ms to build, and 50 microseconds a row."""

    def __init__(self, dataset, num_replicas, rank, seed):
        super().__init__(dataset, num_replicas, rank, seed=seed)
        time.sleep(0.02)

    def __iter__(self):
        time.sleep(50e-6 * len(self))
        return super().__iter__()
