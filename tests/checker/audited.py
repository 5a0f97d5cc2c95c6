"""Samplers for the audit's tests. Each fault is chosen by a parameter, as `--set` can give it."""

import numpy as np


class Dealer:
    def __init__(self, lengths, batch_size, rank, world_size, seed=0, fault=""):
        self.n, self.batch_size, self.seed, self.fault = len(lengths), batch_size, seed, fault
        self.rank, self.world_size, self.epoch = rank, world_size, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def batches(self):
        epoch = 0 if self.fault == "one order" else self.epoch
        rng = np.random.default_rng([self.seed, epoch, self.rank * (self.fault == "own seeds")])
        rows = np.argsort(np.arange(self.n) + rng.normal(0, 30, self.n))
        rows = np.resize(rows, -(-self.n // self.world_size) * self.world_size)[self.rank :: self.world_size]
        return [rows[at : at + self.batch_size].tolist() for at in range(0, len(rows), self.batch_size)]

    def __len__(self):
        return len(self.batches()) + (self.fault == "length" and self.n > 5000)

    def __iter__(self):
        batches = self.batches()
        if self.n > 5000 and self.rank == 1:
            if self.fault == "stray":
                batches[-1][-1] = self.n
            if self.fault == "large":
                batches[0].append(batches[1].pop())
            if self.fault == "crash":
                batches[self.n]
        return iter(batches)


class Draws:
    """Every rank makes the same draws."""

    def __init__(self, weights, rank, world_size, seed=0):
        self.chances, self.rng = np.divide(weights, sum(weights)), np.random.default_rng(seed)
        self.size = len(weights) // world_size + 1

    def __iter__(self):
        return iter(self.rng.choice(len(self.chances), self.size, p=self.chances).tolist())


class SameLength:
    """Each length drops its own short step, and they add up to most of the rows."""

    def __init__(self, lengths, batch_size, rank, world_size, drop_last=True):
        self.batches, step = [], batch_size * world_size
        for length in sorted(set(lengths)):
            rows = np.flatnonzero(np.equal(lengths, length))
            size = len(rows) // step if drop_last else -(-len(rows) // step)
            self.batches += np.resize(rows, (size, world_size, batch_size))[:, rank].tolist()

    def __iter__(self):
        return iter(self.batches)


class Budget:
    def __init__(self, lengths, max_tokens, overfills=False):
        self.lengths, self.max_tokens, self.overfills = (
            lengths[:] + lengths[:0],
            max_tokens,
            overfills,
        )  # a list

    def __iter__(self):
        batch, total = [], 0
        for row, length in enumerate(self.lengths):
            if batch and total + length * (not self.overfills) > self.max_tokens:
                yield batch
                batch, total = [], 0
            batch, total = [*batch, row], total + length
        yield batch


class Evens:
    """It reads what no stand-in for a dataset has."""

    def __init__(self, dataset):
        self.rows = dataset.kept_rows()

    def __iter__(self):
        return iter(self.rows)


class Table:
    def __len__(self):
        return 50

    def kept_rows(self):
        return list(range(0, 50, 2))


TABLE = Table()
