"""Faults that show within one pass."""

import copy
import random

import numpy as np

from .catalogue import planted
from .sound_datasets import Points, resized
from .sound_index import (
    Batcher,
    Batches,
    ClassBatches,
    Draws,
    LengthBatches,
    Sharded,
    Shuffled,
    Spans,
    Subset,
    count_batches,
    cut,
    one_length,
    rows_of_span,
)
from .sound_requests import Chunks, ClassRequests, Fragments, ShardedRequests, ShuffledChunks


@planted("completes")
class GivesUpOnARemainder(Sharded):
    """It is built without complaint, and raises on purpose only once a pass has begun."""

    def padded(self, rows):
        if self.n % self.world_size:
            raise RuntimeError(f"{self.n} rows do not fill {self.world_size} ranks")
        return rows


@planted("completes", severity="edge")
class PadsPastTheEnd(Sharded):
    """Padding indexes the first rows, of which there may be too few: IndexError."""

    def padded(self, rows):
        return np.concatenate([rows, rows[np.arange(-self.n % self.world_size)]])


@planted("completes")
class LeaksStopIteration(Batcher):
    """A bare `next` inside a generator meets a short last batch: RuntimeError."""

    def batches(self, rows):
        for first in rows:
            batch = [first]
            while len(batch) < self.batch_size:
                batch.append(next(rows))
            yield batch


@planted("completes")
class ReshapesShortWindow(Chunks):
    """A later, short window is reshaped into full batches: ValueError in the middle of a pass."""

    def windows(self, n_obs, rng):
        for number, window in enumerate(super().windows(n_obs, rng)):
            if number:
                batches = np.concatenate(window["splits"]).reshape(-1, self.batch_size)
                window["splits"] = list(batches)
            yield window


@planted("completes", severity="edge")
class ScalesByLastIndex(Points):
    """Samples are spread over `n - 1` steps: ZeroDivisionError for one sample."""

    def draw(self, n):
        return super().draw(n) * (1 / (n - 1))


@planted("well-formed")
class CountsFromOne(Shuffled):
    """Rows run from 1 to n."""

    def order(self):
        return super().order() + 1


@planted("well-formed")
class TrailingEmptyBatch(Batches):
    """The remainder is yielded even when there is none."""

    def __iter__(self):
        yield from super().__iter__()
        if not self.drop_last and self.n % self.batch_size == 0:
            yield []


@planted("well-formed")
class KeepsShortBatch(Batches):
    """`drop_last` is ignored, by the length and the pass alike."""

    def __len__(self):
        return count_batches(self.n, self.batch_size)


@planted("well-formed")
class ForgetsMaskOffset(ShuffledChunks):
    """Rows are counted from 0, not from the start of the mask."""

    def rows(self, n_obs):
        return np.arange(len(super().rows(n_obs)))


@planted("well-formed")
class SplitsHoldRowNumbers(Chunks):
    """Splits hold row numbers instead of positions in the request."""

    def windows(self, n_obs, rng):
        for window in super().windows(n_obs, rng):
            start = window["requests"][0].start
            yield {**window, "splits": [split + start for split in window["splits"]]}


@planted("well-formed", coverage="subset")
class BridgesGapsBetweenMasks(Fragments):
    """The ranges are merged whether or not they touch."""

    def wanted(self, n_obs):
        rows = super().wanted(n_obs)
        return np.arange(rows.min(), rows.max() + 1)


@planted("length", coverage="exact")
class LengthIgnoresClassTails(ClassBatches):
    """The length allows for one short batch, but each class has its own."""

    def __len__(self):
        return count_batches(self.n, self.batch_size)


@planted("length", rows=rows_of_span, params={"width": [1, 2, 5]})
class LengthRoundsDown(Spans):
    """The length leaves out the last, short span."""

    def __len__(self):
        return self.n // self.width


@planted("length")
class BatchCountIgnoresMask(Chunks):
    """`n_batches` counts the whole dataset."""

    def n_batches(self, n_obs):
        return count_batches(n_obs, self.batch_size, self.drop_last)


@planted("length")
class IteratesOneShort(Points):
    """Iteration stops one sample early."""

    def __iter__(self):
        return (self[index] for index in range(len(self) - 1))


@planted("num-samples")
class DrawsAtMostOneShuffle(Draws):
    """The number of draws is silently capped at the number of rows."""

    def __init__(self, n, num_samples, seed):
        super().__init__(n, min(num_samples, n), seed)


@planted("num-samples")
class FillsLastBatch(ClassRequests):
    """The last batch is drawn at full size, past `num_samples`."""

    def batch_sizes(self):
        return [self.batch_size] * count_batches(self.num_samples, self.batch_size)


@planted("num-samples", twin=resized, inner=Points)
def trimmed_but_never_cycled(inner, num_samples):
    """The helper trims a long dataset but leaves a short one short."""
    points = copy.deepcopy(inner)
    points.values = points.values[:num_samples]
    return points


@planted("coverage")
class RanksShuffleDifferently(Sharded):
    """The rank goes into the seed, so the shards overlap."""

    def stream(self):
        return np.random.default_rng([self.seed, self.epoch, self.rank])


@planted("coverage")
class YieldsPositionsNotIndices(Subset):
    """It yields positions in `indices` instead of the rows found there."""

    def order(self):
        return self.stream().permutation(self.n)


@planted("coverage")
class SometimesRepeatsARow(Shuffled):
    """On an unseeded coin, one pass in five ends with its first row in place of its last."""

    def order(self):
        rows = super().order()
        if random.SystemRandom().random() < 0.2:
            rows[-1] = rows[0]
        return rows


@planted("coverage", rows=rows_of_span, params={"width": [1, 2, 5]})
class SpansOverlap(Spans):
    """Each span includes the first row of the next."""

    def span(self, start):
        return slice(start, min(start + self.width + 1, self.n))


@planted("coverage")
class SplitsDrawnWithReplacement(ShuffledChunks):
    """`choice` replaces by default, so a window repeats some rows and loses others."""

    def positions(self, size, rng):
        return rng.choice(size, size)


@planted("equal-steps", equal_steps=True)
class NeverPads(Sharded):
    """The remainder goes to the first ranks, although equal steps are promised."""

    def padded(self, rows):
        return rows


@planted("equal-steps")
class PadsByOneRowAtMost(Sharded):
    """One row of padding evens two ranks, but not three."""

    def padded(self, rows):
        return np.append(rows, rows[0]) if self.n % self.world_size else rows


@planted("equal-steps", inner=Chunks, coverage="dropped", equal_steps=True)
class LastRankTakesRemainder(ShardedRequests):
    """The last shard runs to the end, so its rank takes more steps."""

    def bounds(self, start, stop):
        shard = super().bounds(start, stop)
        return slice(shard.start, stop) if self.rank == self.world_size - 1 else shard


@planted("batch-composition", batches="one_class", coverage="exact")
class PoolsClassTails(ClassBatches):
    """What is left over from each class is pooled into mixed batches."""

    def groups(self):
        parts = [np.split(rows, [len(rows) - len(rows) % self.batch_size]) for rows in super().groups()]
        return [*(full for full, _ in parts), np.concatenate([tail for _, tail in parts])]


@planted("batch-composition", batches=one_length)
class SortsByLengthThenCuts(LengthBatches):
    """Rows are sorted by length and cut into batches, across the places where the length changes."""

    def groups(self):
        return list(cut(np.concatenate(super().groups()), self.batch_size))


@planted("batch-composition", batches="one_class")
class DrawsAClassPerRow(ClassRequests):
    """The class is drawn for each row instead of each batch."""

    def batch(self, rng, size):
        return self.pick_rows(rng, self.pick_classes(rng, size))


@planted("index-iter-agree")
class TransformsOnlyByIndex(Points):
    """Indexing centres a sample; iteration does not."""

    def __getitem__(self, index):
        return self.values[index] - 0.5


@planted("index-iter-agree")
class AssignsToASecondStore(Points):
    """Assigned samples go to an overlay that iteration does not read."""

    def __init__(self, n, seed):
        super().__init__(n, seed)
        self._assigned = {}

    def __setitem__(self, index, sample):
        self._assigned[index] = sample

    def __getitem__(self, index):
        return copy.copy(self._assigned.get(index, self.values[index]))
