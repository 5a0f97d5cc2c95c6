"""Faults in samplers as people write them."""

import random
import time

import numpy as np

from .catalogue import planted
from .sound_index import Batches, Resumable, Sharded, Shuffled
from .sound_wild import (
    ByShape,
    ClassesByRows,
    Configured,
    Contiguous,
    Counting,
    Episodes,
    Exhausting,
    InfiniteLaps,
    Launched,
    Packed,
    PaddedPacks,
    RankedDraws,
    Renamed,
    Repeated,
    Stratified,
    Tasks,
    Tempered,
    tempered_shares,
)


@planted("coverage")
class RankInTheKey(Renamed):
    def key(self):
        return f"{super().key()} {self.rank}"


@planted("reproducible")
class DayInTheKey(Renamed):
    def key(self):
        return f"{super().key()} {time.time() // 86400}"


@planted("epochs")
class ZeroSkipsTheEpoch(Shuffled):
    """With seed 0, set_epoch does not re-seed, so an epoch depends on those before it."""

    def __init__(self, n, seed):
        super().__init__(n, seed)
        self._rng = super().stream()

    def stream(self):
        return super().stream() if self.seed else self._rng


@planted("switches")
class NeverShuffles(Configured):
    def shuffles(self):
        return False


@planted("switches")
class AlwaysShuffles(Batches):
    def order(self):
        return Shuffled.order(self)


@planted("switches")
class AlwaysReplaces(RankedDraws):
    def order(self):
        return self.stream().choice(self.n, self.num_samples, p=self.chances)


@planted("switches")
class KeepsUnevenSteps(Packed):
    def trimmed(self, batches, step):
        return batches


@planted("coverage")
class DropsBucketTailsAlways(Configured):
    def keeps(self, batch):
        return len(batch) == self.config.batch_size


@planted("batch-composition")
class TestsBudgetTooLate(Packed):
    def is_over(self, total, length, budget):
        return total >= budget


@planted("coverage")
class DropsHalfTheBatches(Packed):
    def trimmed(self, batches, step):
        return super().trimmed(batches[:: 2 if step else 1], step)


@planted("coverage")
class LosesEachClassTail(Stratified):
    def batches(self, rows):
        return super().batches(rows[: len(rows) - len(rows) % self.batch_size])


@planted("cross-process")
class ClassesInHashOrder(Stratified):
    def classes(self):
        return set(self.targets)


@planted("coverage")
class RepeatsButLosesARow(Repeated):
    def order(self):
        rows = super().order()
        return np.resize(rows[: self.n - self.n % 2 or 1], self.n)


@planted("length")
class OneEpisodeMore(Episodes):
    def __len__(self):
        return self.n_tasks + 1


@planted("independent-draws")
class RanksDrawAlike(RankedDraws):
    def stream(self):
        return Shuffled.stream(self)


@planted("distribution", shares=tempered_shares, params={"temperature": [1.0, 5.0]})
class IgnoresTemperature(Tempered):
    def weights(self):
        return self.sizes


@planted("completes")
class SplitsOnlyEvenly(Sharded):
    """numpy's ValueError is no refusal."""

    def order(self):
        return np.split(Shuffled.order(self), self.world_size)[self.rank]


@planted("completes")
class YieldsNothing(Stratified):
    def batches(self, rows):
        return []


@planted("resume")
class StateLacksItsOwnEpoch(Counting):
    def state_dict(self):
        return Resumable.state_dict(self)


@planted("resume")
class LoadsOnlyBeforeAnyIter(Resumable):
    """StatefulDataLoader has called iter() before it loads."""

    has_iterated = False

    def __iter__(self):
        self.has_iterated = True
        return super().__iter__()

    def load_state_dict(self, state):
        if not self.has_iterated:
            super().load_state_dict(state)


@planted("coverage")
class StartsDoNotAddUp(Tasks):
    """It is right for two tasks."""

    def starts(self):
        return [0, *self.sizes[:-1]]


@planted("coverage")
class DropsWideTailAlways(ByShape):
    def drops(self, is_wide):
        return self.drop_last or is_wide


@planted("coverage")
class TakesItsRankOnTheNode(Launched):
    variable = "LOCAL_RANK"


@planted("reachable", params={"temperature": [1.0, 5.0]})
class SourcesAllStartAtZero(Tempered):
    def starts(self):
        return 0 * self.sizes


@planted("epochs")
class InfiniteCopiesOfOneLap(InfiniteLaps):
    def lap(self, number):
        return super().lap(0)


@planted("coverage")
class LeavesOutTheRemainder(Contiguous):
    def edge(self, rank):
        return self.n // self.world * rank


@planted("epochs")
class PacksInOneOrder(PaddedPacks):
    def key(self):
        return str(self.seed)


@planted("batch-composition")
class OneRowForEachClass(ClassesByRows):
    def draw(self, rng, rows):
        return [rng.choice(rows)] * self.k


@planted("distribution")
class EmptySourceFeedsTheNext(Exhausting):
    def pick(self, rng, left):
        (source,) = rng.choices(range(len(left)), self.shares)
        return next(each % len(left) for each in range(source, source + len(left)) if left[each % len(left)])


@planted("distribution")
class SharesSlipWhenASourceEnds(Exhausting):
    def pick(self, rng, left):
        sources = [source for source, rows in enumerate(left) if rows]
        return rng.choices(sources, self.shares[: len(sources)])[0]


@planted("switches")
class IgnoresItsRepeatCount(Repeated):
    def __init__(self, data, seed, num_repeats=3):
        super().__init__(data, seed, 1)


@planted("equal-steps")
class ShufflesAndNeverPads(Renamed):
    def __iter__(self):
        return iter(random.Random(self.key()).sample(range(self.n), self.n)[self.rank :: self.world])
