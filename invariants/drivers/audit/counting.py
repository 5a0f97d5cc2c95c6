"""In the parent: what all ranks yielded, in a few arrays of one entry for each row."""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .ranks import Chunk
from .run import Run

POINTS = 3000  # of position against row, for the page
BLOCK = 32_768  # rows at a time, so that no temporary array is as long as the data


def blocks(size: int) -> Iterator[slice]:
    return (slice(at, min(at + BLOCK, size)) for at in range(0, size, BLOCK))


def _zeros(size: int, kind: type) -> Any:
    """In shared memory, since each fork would make every page of an ordinary array fault again."""
    return np.frombuffer(mmap.mmap(-1, size * np.dtype(kind).itemsize), kind)


@dataclass
class RankEpoch:
    rows: int = 0
    items: int = 0
    steps: int = 0
    tokens: float = 0
    padded: float = 0
    length: int | None = None


@dataclass
class EpochCounts:
    seen: Any
    ranks: list[RankEpoch]
    sizes: set[int] = field(default_factory=set)  # of the sampler's own batches

    @property
    def yielded(self) -> int:
        return sum(each.rows for each in self.ranks)

    @property
    def repeated(self) -> int:
        return self.yielded - int(np.count_nonzero(self.seen))

    def lost(self, expected: Any) -> int:
        return int(np.count_nonzero(expected > self.seen))


class Counts:
    """The order in which ranks report does not matter to any of it."""

    def __init__(self, run: Run) -> None:
        self.run, n, self.world_size = run, run.case.n, run.case.world_size
        self.epochs = [
            EpochCounts(_zeros(n, bool), [RankEpoch() for _ in range(self.world_size)])
            for _ in range(run.epochs)
        ]
        # Of the first epoch: how often each row was drawn, and the sum of its positions.
        self.draws, self.positions = _zeros(n, np.uint32), _zeros(n, float)
        # For the first two epochs, the last batch that held each row, counted from 1.
        self.batches = [_zeros(n, np.uint32) for _ in self.epochs[:2]]
        self.most_tokens, self.all_tokens = np.zeros(0), np.zeros(0)  # padded, at each step
        self.points: list[tuple[int, int, int]] = []

    def add(self, rank: int, chunk: Chunk) -> None:
        epoch, rows, sizes = self.epochs[chunk.epoch], chunk.rows, chunk.sizes
        own = epoch.ranks[rank]
        epoch.seen[rows] = True
        if chunk.is_batched:
            epoch.sizes.update(np.unique(sizes).tolist())
        if sizes is not None and chunk.epoch < 2:
            numbers = ((own.steps + np.arange(len(sizes))) * self.world_size + rank + 1).astype(np.uint32)
            np.maximum.at(self.batches[chunk.epoch], rows, np.repeat(numbers, sizes))
        if chunk.epoch == 0 and len(rows):
            np.add.at(self.draws, rows, np.uint32(1))
            np.add.at(self.positions, rows, np.arange(own.rows, own.rows + len(rows), dtype=float))
            self._sample(rank, own.rows, rows)
            if self.run.lengths is not None:
                self._add_tokens(own, self.run.lengths[rows].astype(float), sizes)
        own.rows, own.items = own.rows + len(rows), own.items + chunk.n_items
        own.steps += len(rows) if sizes is None else len(sizes)

    def _add_tokens(self, own: RankEpoch, lengths: Any, sizes: Any) -> None:
        padded = lengths
        if sizes is not None:
            padded, filled = np.zeros(len(sizes)), sizes > 0
            padded[filled] = np.maximum.reduceat(lengths, (np.cumsum(sizes) - sizes)[filled]) * sizes[filled]
        own.tokens, own.padded = own.tokens + float(lengths.sum()), own.padded + float(padded.sum())
        if self.world_size > 1:
            steps = slice(own.steps, own.steps + len(padded))
            for each in (self.most_tokens, self.all_tokens) if steps.stop > len(self.all_tokens) else ():
                each.resize(steps.stop * 9 // 8, refcheck=False)
            np.maximum(self.most_tokens[steps], padded, out=self.most_tokens[steps])
            self.all_tokens[steps] += padded

    def _sample(self, rank: int, start: int, rows: Any) -> None:
        """At random, since a stride would line up with batches."""
        rng = np.random.default_rng([rank, start])
        chosen = np.flatnonzero(rng.random(len(rows)) < POINTS / self.run.case.n)
        self.points += [(start + at, int(rows[at]), rank) for at in chosen.tolist()]
