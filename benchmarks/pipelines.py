"""A usual stream and a usual loader, for timing the gate."""

import random

from torch.utils.data import DataLoader, DistributedSampler, IterableDataset, get_worker_info


class Stream(IterableDataset):
    def __init__(self, n, seed, rank, world_size):
        self.n, self.seed, self.rank, self.world_size, self.epoch = n, seed, rank, world_size, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        rows = list(range(self.n))
        random.Random(f"{self.seed} {self.epoch}").shuffle(rows)
        rows, worker = rows[self.rank :: self.world_size], get_worker_info()
        return iter(rows[worker.id :: worker.num_workers] if worker else rows)


def make_loader(n, batch_size, seed, rank, world_size, num_workers):
    sampler = DistributedSampler(range(n), world_size, rank, seed=seed)
    return DataLoader(range(n), batch_size, sampler=sampler, num_workers=num_workers)
