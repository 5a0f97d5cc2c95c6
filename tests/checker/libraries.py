"""Samplers that need objects of their own library, each with a call that builds it."""

import random
import threading
from dataclasses import dataclass

SECRET = "patient-zq81"


class Manifest:
    """It has no length, and can be neither copied nor pickled."""

    def __init__(self, n=60):
        self.seconds, self.lock = [1 + row * 7 % 13 for row in range(n)], threading.Lock()
        self.names = [f"{SECRET}-{row}" for row in range(n)]


class Recordings:
    def __init__(self, manifest, batch_size, rank=0, world_size=1, seed=0):
        self.manifest, self.size, self.seed, self.epoch = manifest, batch_size, seed, 0
        self.rank, self.world_size = rank, world_size

    def set_epoch(self, epoch):
        self.epoch = epoch

    def order(self):
        n = len(self.manifest.seconds)
        return random.Random(f"{self.seed} {self.epoch}").sample(range(n), n)

    def share(self, order):
        return (order + order[: -len(order) % self.world_size])[self.rank :: self.world_size]

    def __iter__(self):
        rows = self.share(self.order())
        return (
            [self.item(row) for row in rows[at : at + self.size]] for at in range(0, len(rows), self.size)
        )

    def item(self, row):
        return row


class UnevenRanks(Recordings):
    def share(self, order):
        return order[self.rank :: self.world_size]


class RanksShuffleApart(Recordings):
    def share(self, order):
        return super().share(random.Random(self.rank).sample(order, len(order)))


class OneOrder(Recordings):
    def set_epoch(self, epoch):
        pass


class LosesEveryTenth(Recordings):
    def order(self):
        return [row for at, row in enumerate(super().order()) if at % 10]


class DrawsByDuration(Recordings):
    def order(self):
        seconds = self.manifest.seconds
        return random.Random(f"{self.seed} {self.epoch}").choices(
            range(len(seconds)), seconds, k=len(seconds)
        )


class ByName(Recordings):
    def item(self, row):
        return {"name": self.manifest.names[row]}


class NamesOnEveryRank(ByName):
    def share(self, order):
        return order


class CrashNamesARow(Recordings):
    def share(self, order):
        return {}[self.manifest.names[0]] if self.rank == 2 else super().share(order)


class RefusalNamesARow(Recordings):
    def share(self, order):
        if self.world_size == 3:
            raise ValueError(f"cannot place {self.manifest.names[0]}")
        return super().share(order)


@dataclass
class Options:
    batch_size: int
    rank: int = 0
    world_size: int = 1
    name: str = SECRET


class Configured(RanksShuffleApart):
    def __init__(self, manifest, options):
        super().__init__(manifest, options.batch_size, options.rank, options.world_size)


class HandsOn(UnevenRanks):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)


class Sorted:
    def __init__(self, dataset, lengths, batch_size):
        assert len(dataset) == len(lengths)
        self.rows, self.size = sorted(range(len(dataset)), key=lengths.__getitem__), batch_size

    def __iter__(self):
        return (self.rows[at : at + self.size] for at in range(0, len(self.rows), self.size))


class SortsTheCallersList(Sorted):
    def __init__(self, dataset, lengths, batch_size):
        lengths.sort()
        super().__init__(dataset, lengths, batch_size)


class LosesRow500:
    """It asks its dataset for nothing but a length."""

    def __init__(self, dataset):
        self.n = len(dataset)

    def __iter__(self):
        return (row for row in range(self.n) if row != 500)
