"""Samplers that go through `check`, `audit`, real data and `watch`. As a program, it is the watched run."""

import inspect
import os
import sys

import numpy as np
import torch
import torch.distributed as dist
from planted.one_pass import RanksShuffleDifferently  # noqa: F401
from planted.randomness import SeededWithoutEpoch, SeedTimesEpoch  # noqa: F401
from planted.sound_index import Batches, Sharded, Shuffled  # noqa: F401
from planted.wild import RankInTheKey, ShufflesAndNeverPads  # noqa: F401
from torch.utils.data import DataLoader, TensorDataset

N_ROWS, BATCH_SIZE, EPOCHS = 1001, 10, 2
LABELS = (np.arange(N_ROWS) * 4 // N_ROWS).tolist()  # the data is sorted by class


class LosesRows(Shuffled):
    def order(self):
        return [row for row in super().order() if row < 0.7 * self.n]

    def __len__(self):
        return len(self.order())


class RepeatsRows(LosesRows):
    def order(self):
        rows = Shuffled.order(self)
        return [*rows, *rows[: int(0.3 * self.n)]]


class StuckWithAnAttribute(Shuffled):
    random_crop = False

    def set_epoch(self, epoch):
        pass


class IgnoresItsRank(Shuffled):
    def __init__(self, n, seed, rank, world_size):
        super().__init__(n, seed)


class ShufflesInASmallBuffer(Shuffled):
    def order(self):
        return np.argsort(np.arange(self.n) + self.stream().uniform(0, 60, self.n))


class OneClassRunsDry(Shuffled):
    def order(self):
        speeds = np.where(np.arange(self.n) < self.n // 4, 4, 1)
        return np.argsort(self.stream().random(self.n) / speeds)


def arguments(name, rank=0, world_size=1):
    """The same ordinary configuration, under whichever names this sampler has for it."""
    values = {"n": N_ROWS, "seed": 0, "rank": rank, "world_size": world_size, "batch_size": BATCH_SIZE}
    values |= {"N": N_ROWS, "random_state": 0, "global_rank": rank, "dp_world_size": world_size}
    values |= {"shuffle": True, "drop_last": False}
    return {key: values[key] for key in inspect.signature(globals()[name]).parameters}


def n_ranks(name):
    return 2 if {"rank", "global_rank"} & arguments(name).keys() else 1


def loader_of(name, rank=0, world_size=1):
    features = torch.randn(N_ROWS, 8, generator=torch.Generator().manual_seed(0))
    rows, given = TensorDataset(features, torch.tensor(LABELS)), arguments(name, rank, world_size)
    if "batch_size" in given:
        return DataLoader(rows, batch_sampler=globals()[name](**given))
    return DataLoader(rows, BATCH_SIZE, sampler=globals()[name](**given))


def sampler_of(loader):
    return loader.sampler if loader.batch_size else loader.batch_sampler


def train(name, rank, world_size):
    loader = loader_of(name, rank, world_size)
    torch.manual_seed(0)
    model = torch.nn.Linear(8, 1)
    for epoch in range(EPOCHS):
        sampler_of(loader).set_epoch(epoch)
        for features, _ in loader:
            model(features).sum().backward()


if __name__ == "__main__":
    name, meeting = sys.argv[1], f"file://{os.getcwd()}/meeting"
    if n_ranks(name) == 1:
        train(name, 0, 1)
        sys.exit()
    rank = 0 if (child := os.fork()) else 1
    dist.init_process_group("gloo", meeting, rank=rank, world_size=2)
    train(name, rank, 2)
    dist.barrier()
    if child:
        sys.exit(os.waitpid(child, 0)[1])
