"""Faults of ownership: what is yielded, wrapped, given or copied is not left alone."""

import copy

import numpy as np

from .catalogue import planted
from .sound_datasets import Descending, Points, resized
from .sound_index import Batcher, Batches, Relay, Reshuffled, Shuffled, Subset, Weighted, cut
from .sound_requests import Chunks, ClassRequests, ShardedRequests, ShuffledChunks


@planted("no-aliasing")
class RefillsOneList(Batches):
    """Every batch is the same list, refilled."""

    def __iter__(self):
        batch = []
        for rows in super().__iter__():
            batch[:] = rows
            yield batch


@planted("no-aliasing")
class NextPassOverwritesBatches(Batches):
    """Batches are views of a buffer that the next pass overwrites."""

    _buffer = None

    def __iter__(self):
        if self._buffer is None:
            self._buffer = np.empty(self.n, dtype=int)
        self._buffer[:] = self.order()
        return cut(self._buffer[: len(self) * self.batch_size], self.batch_size)


@planted("no-aliasing")
class ReshufflesYieldedSplits(ShuffledChunks):
    """Splits are views of one array, which each window shuffles again."""

    def windows(self, n_obs, rng):
        positions = np.arange(self.window)
        for window in super().windows(n_obs, rng):
            if len(window["requests"]) == self.window:
                rng.shuffle(positions)
                window["splits"] = list(cut(positions, self.batch_size))
            yield window


@planted("no-aliasing")
class LoadsIntoOneArray(Points):
    """Iteration loads every sample into the same array."""

    def __iter__(self):
        sample = np.empty(2)
        for values in self.values:
            sample[:] = values
            yield sample


@planted("no-aliasing", strict=True)
class SharesOneSplitsList(Chunks):
    """Full windows share one list of splits, so editing one edits them all."""

    def windows(self, n_obs, rng):
        shared = self.splits(self.window, rng)
        for window in super().windows(n_obs, rng):
            if sum(map(len, window["splits"])) == self.window:
                window["splits"] = shared
            yield window


@planted("no-aliasing", strict=True)
class HandsOutCachedBatches(Batches):
    """An epoch's batches are cached and handed out, so the caller's edit shows in the next pass."""

    _cached_epoch = None

    def __iter__(self):
        if self._cached_epoch != self.epoch:
            self._cached_epoch, self._batches = self.epoch, list(super().__iter__())
        return iter(self._batches)


@planted("wrapped-unmodified", inner=Shuffled)
class ReseedsTheWrapped(Batcher):
    """Wrapping gives the caller's sampler another seed."""

    def hold(self, sampler):
        sampler.seed += 1
        return sampler


@planted("wrapped-unmodified", inner=Reshuffled)
class CountsByRunningTheWrapped(Relay):
    """The wrapper measures the caller's sampler by running it, which uses up a shuffle."""

    def __init__(self, sampler):
        super().__init__(sampler)
        self._length = sum(1 for _ in sampler)

    def __len__(self):
        return self._length


@planted("wrapped-unmodified", inner=Reshuffled, strict=True)
class AdvancesTheWrapped(Relay):
    """The caller's sampler is held by reference, so iterating advances its generator."""

    def __init__(self, sampler):
        self.sampler = sampler


@planted("wrapped-unmodified", inner=Chunks, coverage="dropped")
class LeavesTheWrappedSharded(ShardedRequests):
    """The shard is set on the caller's own sampler, and stays there."""

    def __init__(self, sampler, dist_info):
        super().__init__(sampler, dist_info)
        self.sampler = sampler

    def borrow(self):
        return self.sampler


@planted("wrapped-unmodified", twin=resized, inner=Points)
def resized_in_place(inner, num_samples):
    """The helper resizes the caller's dataset, not a copy."""
    inner.values = np.resize(inner.values, (num_samples, 2))
    return inner


@planted("inputs-unmodified")
class NormalisesCallersWeights(Weighted):
    """The weights are normalised in the caller's own sequence."""

    def __init__(self, weights, num_samples, seed):
        super().__init__(weights, num_samples, seed)
        weights[:] = self.chances.tolist()


@planted("inputs-unmodified")
class ShufflesCallersIndices(Subset):
    """Each pass shuffles the caller's indices in place."""

    def __init__(self, indices, seed):
        super().__init__(indices, seed)
        self.indices = indices

    def order(self):
        self.stream().shuffle(self.indices)
        return list(self.indices)


@planted("inputs-unmodified")
class SortsCallersClasses(ClassRequests):
    """Grouping the rows sorts the caller's Categorical."""

    def tabulate(self, classes, class_weights):
        super().tabulate(classes, class_weights)
        classes[:] = classes[self.rows]


@planted("inputs-unmodified")
class SortsCallersLengths(Descending):
    """The lengths are sorted in place."""

    def __init__(self, lengths):
        lengths[:] = sorted(lengths, reverse=True)
        self.samples = list(lengths)


@planted("inputs-unmodified", strict=True)
class KeepsCallersIndices(Subset):
    """The indices are held by reference, so the caller's later edits change the pass."""

    def __init__(self, indices, seed):
        super().__init__(indices, seed)
        self.indices = indices


@planted("copies-independent")
class CopyForgetsEpoch(Shuffled):
    """A copy is rebuilt from the arguments, so it is back at epoch 0."""

    def __reduce__(self):
        return type(self), (self.n, self.seed)


@planted("copies-independent")
class DeepCopySharesGenerator(Reshuffled):
    """A deep copy draws from the original's generator."""

    def __deepcopy__(self, memo):
        return type(self)(self.n, self.rng)


@planted("copies-independent")
class PickleReplacesGenerator(ShuffledChunks):
    """The generator is left out of the saved state and replaced with a new one."""

    def __getstate__(self):
        return {**super().__getstate__(), "_rng": np.random.default_rng(12345)}


@planted("copies-independent")
class PickleRoundsSamples(Points):
    """The saved state is halved in precision, so a copy holds other samples."""

    def __getstate__(self):
        return {**vars(self), "values": self.values.astype(np.float16).astype(float)}


@planted("copies-independent", strict=True)
class ShallowCopySharesGenerator(ShuffledChunks):
    """A shallow copy is allowed, and draws from the original's generator."""

    def __copy__(self):
        other = copy.deepcopy(self)
        other.rng = self.rng
        return other
