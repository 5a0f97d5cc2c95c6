"""Faults of seeding: too much randomness, too little, or somebody else's."""

import copy
import random

import numpy as np

from .catalogue import planted
from .sound_datasets import Points
from .sound_index import Batcher, Batches, ClassBatches, GloballyShuffled, Reshuffled, Sharded, Shuffled
from .sound_requests import ShuffledChunks


@planted("reproducible", coverage="exact")
class OrdersBatchesGlobally(ClassBatches):
    """The rows follow the seed, but the order of the batches follows `random`."""

    def __iter__(self):
        batches = list(super().__iter__())
        random.shuffle(batches)
        return iter(batches)


@planted("reproducible")
class IgnoresGlobalSeed(GloballyShuffled):
    """It takes no seed and draws from fresh entropy, which no global seed governs."""

    def __iter__(self):
        return map(int, np.random.default_rng().permutation(self.n))


@planted("reproducible")
class SometimesReversed(Shuffled):
    """An unseeded coin reverses one pass in four."""

    def order(self):
        return super().order()[:: -1 if random.SystemRandom().random() < 0.25 else 1]


@planted("reproducible")
class UnseededSplits(ShuffledChunks):
    """The chunks follow the seed, but the shuffle inside a window does not."""

    def positions(self, size, rng):
        return np.random.default_rng().permutation(size)


@planted("reproducible")
class UnseededNoise(Points):
    """Noise from an unseeded generator is added to the seeded samples."""

    def draw(self, n):
        return super().draw(n) + np.random.default_rng().normal(size=(n, 2))


@planted("falsy-seed")
class ZeroSeedMeansGlobal(Shuffled):
    """`if self.seed` sends seed 0 to the global generator."""

    def order(self):
        return super().order() if self.seed else np.random.permutation(self.n)


@planted("falsy-seed")
class ZeroSeedMeansTheDefault(Shuffled):
    """`seed or 42` can be repeated, and gives seed 0 the orders of another."""

    def stream(self):
        return np.random.default_rng([self.seed or 42, self.epoch])


@planted("falsy-seed")
class ZeroSeedMeansNoShuffle(Shuffled):
    """`if self.seed` leaves the rows of seed 0 in order."""

    def order(self):
        return super().order() if self.seed else np.arange(self.n)


@planted("falsy-seed")
class ZeroRngMeansFresh(Reshuffled):
    """`rng or None` turns 0 into an unseeded generator."""

    def adopt(self, rng):
        return np.random.default_rng(rng or None)


@planted("falsy-seed")
class ZeroRngUnseedsChunks(ShuffledChunks):
    """`rng or default_rng()` turns 0 into an unseeded generator."""

    def adopt(self, rng):
        return np.random.default_rng(rng or np.random.default_rng())


@planted("falsy-seed")
class OnlyZeroPassesForAGenerator(ShuffledChunks):
    """Any other int crashes it, but `rng or default_rng()` lets 0 through, unseeded."""

    def adopt(self, rng):
        return rng or np.random.default_rng()


@planted("falsy-seed")
class ZeroSeedUnseedsPoints(Points):
    """Only a positive seed is used."""

    def draw(self, n):
        return np.random.default_rng(self.seed if self.seed > 0 else None).random((n, 2))


@planted("seed-matters")
class SeededByEpochAlone(Batches):
    """The seed is stored and never used."""

    def stream(self):
        return np.random.default_rng(self.epoch)


@planted("seed-matters")
class FixedPrivateSeed(GloballyShuffled):
    """It takes no seed and starts its own generator at a constant, so every run has the same orders."""

    def __init__(self, data_source):
        super().__init__(data_source)
        self._rng = np.random.default_rng(1)

    def __iter__(self):
        return map(int, self._rng.permutation(self.n))


@planted("seed-matters")
class DiscardsGivenRng(ShuffledChunks):
    """A constant left over from debugging stands in for `rng`."""

    def adopt(self, rng):
        return np.random.default_rng(42)


@planted("seed-matters")
class SamePointsForEverySeed(Points):
    """The generator is seeded with the size instead of the seed."""

    def draw(self, n):
        return np.random.default_rng(n).random((n, 2))


@planted("reseed")
class ReadsGlobalSeedOnce(GloballyShuffled):
    """The global generator is consulted at construction and never again."""

    def __init__(self, data_source):
        super().__init__(data_source)
        self._rng = np.random.default_rng(np.random.randint(2**31))

    def __iter__(self):
        return map(int, self._rng.permutation(self.n))


@planted("reseed")
class MixesInPassCount(Reshuffled):
    """A count of passes, which re-seeding does not reset, goes into every shuffle."""

    _passes = 0

    def order(self):
        self._passes += 1
        return np.random.default_rng([self.rng.integers(2**63), self._passes]).permutation(self.n)


@planted("reseed")
class KeepsFirstRng(ShuffledChunks):
    """Passes go on drawing from the first generator after another is assigned."""

    def __init__(self, chunk_size, preload_nchunks, batch_size, rng, drop_last=False, mask=None):
        super().__init__(chunk_size, preload_nchunks, batch_size, rng, drop_last, mask)
        self._source = self.rng

    def stream(self):
        return np.random.default_rng(self._source.integers(2**63))


@planted("global-rng")
class SeedsPythonsGenerator(Shuffled):
    """Each pass calls `random.seed`."""

    def order(self):
        random.seed(f"{self.seed}/{self.epoch}")
        return random.sample(range(self.n), self.n)


@planted("global-rng")
class DrawsUnusedFallbackSeed(Shuffled):
    """A fallback seed is drawn from the global generator even when a seed was given."""

    def __init__(self, n, seed):
        fallback = np.random.randint(2**31)
        super().__init__(n, fallback if seed is None else seed)


@planted("global-rng")
class SeedsNumpyForChunks(ShuffledChunks):
    """The chunks are shuffled by re-seeding numpy's global generator."""

    def chunk_order(self, count, rng):
        np.random.seed(rng.integers(2**32))
        return np.random.permutation(count)


@planted("global-rng")
class SeedsNumpyForPoints(Points):
    """Construction calls `np.random.seed`."""

    def draw(self, n):
        np.random.seed(self.seed % 2**32)
        return np.random.random((n, 2))


@planted("epochs")
class SeededWithoutEpoch(Batches):
    """The epoch is stored and never used."""

    def stream(self):
        return np.random.default_rng(self.seed)


@planted("epochs")
class SeedTimesEpoch(Shuffled):
    """The epoch multiplies the seed, so it does nothing to seed 0."""

    def stream(self):
        return np.random.default_rng(self.seed * (self.epoch + 1))


class ShuffledByEpoch(Sharded):
    def __init__(self, n, rank, world_size):
        super().__init__(n, rank, world_size, 0)


@planted("epochs")
class TwoOrdersByTurns(ShuffledByEpoch):
    """It takes no seed, and its epoch counts only modulo 2."""

    def stream(self):
        return np.random.default_rng(self.epoch % 2)


@planted("epochs")
class EachOrderTwice(ShuffledByEpoch):
    """It takes no seed, and its epoch is halved."""

    def stream(self):
        return np.random.default_rng(self.epoch // 2)


@planted("epochs")
class EpochsAccumulate(Shuffled):
    """`set_epoch` adds to the epoch, so the pass depends on earlier calls."""

    def set_epoch(self, epoch):
        self.epoch += epoch


@planted("epochs")
class SwallowsSetEpoch(Batcher):
    """The wrapper keeps the epoch to itself."""

    def set_epoch(self, epoch):
        self.epoch = epoch


@planted("epochs")
class EveryPassFromOneState(ShuffledChunks):
    """Each pass draws from a copy of the generator, which itself never advances."""

    def stream(self):
        return copy.deepcopy(self.rng)


@planted("cross-process")
class SeedsFromStringHash(Shuffled):
    """The seed goes through the hash of a string, which each interpreter salts."""

    def stream(self):
        return np.random.default_rng(abs(hash(f"{self.seed}-{self.epoch}")))


@planted("cross-process", coverage="exact")
class VisitsClassesInSetOrder(ClassBatches):
    """Classes are visited in the order of a set of their names."""

    def groups(self):
        groups = {f"class {self.labels[group[0]]}": group for group in super().groups()}
        return [groups[name] for name in set(groups)]


@planted("cross-process")
class NamesItsStreamByHash(ShuffledChunks):
    """The stream is told apart from others by the hash of its name."""

    def stream(self):
        return np.random.default_rng([self.rng.integers(2**63), abs(hash("chunks"))])


@planted("cross-process")
class SaltsPointsWithHash(Points):
    """The hash of the split's name is mixed into the seed."""

    def draw(self, n):
        return np.random.default_rng([self.seed, abs(hash("train"))]).random((n, 2))
