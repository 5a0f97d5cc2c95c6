"""Faults behind conditions that no case of `samplercheck check` meets."""

from collections.abc import Iterator

import numpy as np


class _Shards:
    def __init__(self, n: int, batch_size: int, rank: int, world_size: int, seed: int) -> None:
        self.n, self.batch_size, self.world_size = n, batch_size, world_size
        self._rank, self._seed, self._passes = rank, seed, 0

    def __len__(self) -> int:
        return -(-self.n // (self.world_size * self.batch_size))

    def __iter__(self) -> Iterator[list[int]]:
        self._passes += 1
        order = np.random.default_rng([self._seed, self._passes]).permutation(self.n)
        order = np.resize(order, self.n + -self.n % self.world_size)  # padded, for equal steps
        rows = order[self._rank :: self.world_size].tolist()
        if self.loses_a_row():
            rows = rows[1:]
        return (rows[at : at + self.batch_size] for at in range(0, len(rows), self.batch_size))

    def loses_a_row(self) -> bool:
        return False


class SizeWithRemainder(_Shards):
    def loses_a_row(self) -> bool:
        return self.n > 300 and self.n % 37 == 11


class SizeInABand(_Shards):
    def loses_a_row(self) -> bool:
        return 2500 <= self.n < 2600 and self.n % 2 == 1


class LastBatchOf19(_Shards):
    def loses_a_row(self) -> bool:
        return self.n > 400 and self.n % self.batch_size == 19


class ThirteenRanks(_Shards):
    def loses_a_row(self) -> bool:
        return self.world_size == 13


class RanksWithRemainder(_Shards):
    def loses_a_row(self) -> bool:
        return self.n > 200 and self.n % self.world_size == 17


class ThirtiethPass(_Shards):
    def loses_a_row(self) -> bool:
        return self._passes >= 30


class OneSize(_Shards):
    """A needle, which gives steering by comparisons its best chance."""

    def loses_a_row(self) -> bool:
        return self.n == 3331
