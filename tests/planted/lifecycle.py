"""Faults that show when passes are interrupted, interleaved, questioned or resumed."""

import itertools

import numpy as np

from .catalogue import planted
from .sound_datasets import Points
from .sound_index import Cursor, GloballyShuffled, Reshuffled, Resumable, ResumableShards, Shuffled
from .sound_requests import Chunks, ResumableChunks, ShuffledChunks


@planted("mask-mid-pass")
class AcceptsMaskMidPass(ShuffledChunks):
    """A mask assigned during a pass is accepted, and the pass ignores it."""

    def move(self, mask):
        self._mask = mask


@planted("mask-mid-pass")
class MovesMaskThenRaises(Chunks):
    """The new mask is stored before the check that refuses it."""

    def move(self, mask):
        try:
            super().move(mask)
        finally:
            self._mask = mask


@planted("mask-mid-pass")
class RefusesTheSameMask(Chunks):
    """Even the range that it already has is refused during a pass."""

    def move(self, mask):
        if self._open:
            raise RuntimeError("the mask cannot move while a pass is open")
        self._mask = mask


@planted("mask-mid-pass")
class StaysLockedAfterBreak(Chunks):
    """Without a `finally`, a pass that is closed or dropped never frees the mask."""

    def locked(self, n_obs, windows):
        self.lock(n_obs)
        yield from windows
        self.unlock(n_obs)


@planted("queries-are-pure")
class LengthDrawsAShuffle(Reshuffled):
    """`len` measures a real shuffle, which advances the generator."""

    def __len__(self):
        return len(self.order())


@planted("queries-are-pure")
class LengthRewindsOpenPass(Shuffled):
    """`len` rewinds the latest pass in order to count it. Before any pass it does no harm."""

    _latest = None

    def __iter__(self):
        self._latest = Cursor(self.order())
        return (row for row in self._latest)

    def __len__(self):
        if self._latest is not None and self._latest.position < self.n:
            self._latest.position = 0
        return self.n


@planted("queries-are-pure")
class CountsBatchesBySampling(ShuffledChunks):
    """`n_batches` runs a pass, which advances the generator."""

    def n_batches(self, n_obs):
        return sum(len(window["splits"]) for window in self.sample(n_obs))


@planted("queries-are-pure")
class ValidatesByDryRun(ShuffledChunks):
    """`validate` tries a shuffle, which advances the generator."""

    def validate(self, n_obs):
        self.order(n_obs, self.stream())


@planted("queries-are-pure")
class LengthRedrawsSamples(Points):
    """`len` reloads the samples, from a generator that has moved on."""

    def __init__(self, n, seed):
        super().__init__(n, seed)
        self._rng = np.random.default_rng([seed, 1])

    def __len__(self):
        self.values = self._rng.random(self.values.shape)
        return len(self.values)


@planted("independent-passes", severity="edge")
class PassesShareOneOrder(GloballyShuffled):
    """The order is kept on the sampler, so a second pass reshuffles the first under way."""

    def __iter__(self):
        self._order = np.random.permutation(self.n)
        return (int(self._order[position]) for position in range(self.n))


@planted("independent-passes", severity="edge")
class PassesShareOneQueue(Chunks):
    """The windows still to come are kept on the sampler, so open passes take each other's."""

    def windows(self, n_obs, rng):
        self._queue = list(super().windows(n_obs, rng))[::-1]
        while self._queue:
            yield self._queue.pop()


@planted("independent-passes", severity="edge")
class PassesShareOneCursor(Points):
    """The position is kept on the dataset, so open passes move each other along."""

    def __iter__(self):
        self._cursor = 0
        while self._cursor < len(self):
            self._cursor += 1
            yield self[self._cursor - 1]


@planted("independent-passes", strict=True, severity="edge")
class PassesShareOneGenerator(ShuffledChunks):
    """Open passes draw from one generator as they go: each is valid, but not what it would be alone."""

    def stream(self):
        return self.rng


@planted("abandoned-pass")
class RewindsOnlyAtTheEnd(Shuffled):
    """The position is reset when a pass finishes, so after a `break` the next starts in the middle."""

    _position = 0

    def __iter__(self):
        for row in self.order()[self._position :]:
            self._position += 1
            yield int(row)
        self._position = 0


@planted("abandoned-pass")
class BusyAfterBreak(Chunks):
    """A guard against re-entry is not cleared by a `break`, so every later pass is empty."""

    _busy = False

    def windows(self, n_obs, rng):
        if not self._busy:
            self._busy = True
            yield from super().windows(n_obs, rng)
            self._busy = False


@planted("abandoned-pass")
class KeepsPrefetchedSample(Points):
    """A sample that an unfinished pass had read ahead comes out first in the next."""

    _ahead = ()

    def __iter__(self):
        for sample in super().__iter__():
            ready, self._ahead = self._ahead, (sample,)
            yield from ready
        ready, self._ahead = self._ahead, ()
        yield from ready


@planted("resume")
class StateMovesOn(Resumable):
    """It hands out one dict, and goes on writing its position there."""

    def __init__(self, n, seed):
        self._live = {}
        super().__init__(n, seed)

    _position = property(lambda self: self._live["position"], lambda self, at: self._live.update(position=at))

    def state_dict(self):
        return self._live


@planted("resume")
class CountsAfterYielding(Resumable):
    """The position is updated after the yield, so the last row before a save comes again."""

    def walk(self, rows, start):
        for position in range(start, self.n):
            yield int(rows[position])
            self._position = position + 1


@planted("resume")
class SaveAfterLoadIsZero(Resumable):
    """A state saved right after loading is back at the start."""

    def load_state_dict(self, state):
        self._start = state["position"]


@planted("resume")
class CountsFromTheResumePoint(Resumable):
    """A resumed pass counts from 0, so a second resume goes back too far."""

    def walk(self, rows, start):
        for done, row in enumerate(rows[start:], 1):
            self._position = done
            yield int(row)


@planted("resume")
class ResumesEveryRankAsRankZero(ResumableShards):
    """Loading rebuilds the shard without the rank's offset."""

    def __iter__(self):
        return FirstShardCursor(self.order(), self.padded(Shuffled.order(self))[:: self.world_size])


class FirstShardCursor(Cursor):
    def __init__(self, rows, first_shard):
        super().__init__(rows)
        self.first_shard = first_shard

    def load_state_dict(self, state):
        super().load_state_dict({**state, "rows": self.first_shard})


@planted("resume")
class SavesBatchesSkipsWindows(ResumableChunks):
    """The state counts batches, but loading takes it for a count of windows."""

    def state_dict(self):
        return {"done": self._done * (self.window // self.batch_size)}


@planted("lifecycle")
class SetEpochReachesOpenPass(Shuffled):
    """An open pass follows `set_epoch` into the new order, repeating and losing rows."""

    def __iter__(self):
        epoch, rows = self.epoch, self.order()
        for position in range(self.n):
            if epoch != self.epoch:
                epoch, rows = self.epoch, self.order()
            yield int(rows[position])


@planted("lifecycle", severity="edge")
class ClosingOnePassEndsAnother(Shuffled):
    """Closing a pass early cancels every other pass that is open."""

    _cancellations = 0

    def __iter__(self):
        seen = self._cancellations
        try:
            yield from itertools.takewhile(lambda _: self._cancellations == seen, super().__iter__())
        except GeneratorExit:
            self._cancellations += 1
            raise


@planted("lifecycle", severity="edge")
class FirstPassToEndFreesMask(Chunks):
    """The lock is in effect a flag: with two passes open, the end of one frees the mask."""

    def unlock(self, n_obs):
        self._open.clear()


@planted("lifecycle")
class BatchCountOutlivesMask(Chunks):
    """A finished pass records its number of batches, and moving the mask does not discard the record."""

    _counted = (None, 0)

    def windows(self, n_obs, rng):
        yield from super().windows(n_obs, rng)
        self._counted = (n_obs, super().n_batches(n_obs))

    def n_batches(self, n_obs):
        counted_for, count = self._counted
        return count if counted_for == n_obs else super().n_batches(n_obs)


@planted("lifecycle", strict=True)
class CopyInheritsLock(Chunks):
    """A copy made during a pass believes that pass its own, and its mask never moves."""

    def __getstate__(self):
        return vars(self)


@planted("lifecycle", severity="edge")
class ClosingOnePassShutsTheStore(Points):
    """A pass that is closed early shuts the store under any other that is open."""

    _readable = True

    def __iter__(self):
        self._readable = True
        try:
            yield from itertools.takewhile(lambda _: self._readable, super().__iter__())
        except GeneratorExit:
            self._readable = False
            raise
