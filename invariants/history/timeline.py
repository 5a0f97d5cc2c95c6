"""Join one process's batches with the calls of its models, its backward passes and its updates."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..trace import layout
from ..trace.counting import distinct
from ..trace.model import Numbers
from ..trace.recordings import RecordedPass, Recording

Mask = NDArray[np.bool_]
NEVER = 2**62  # an entry after all others
MOST_MODELS = 64  # that are searched for resets. A script that builds more gives each fold its own
MOST_RESETS = 0.1  # of the updates. Weights that change apart from them more often are clipped or copied


def _latest(is_marked: Mask, values: Numbers | None = None) -> Numbers:
    """Give for each entry the last marked one up to it, or the value of that one, and -1 before any."""
    marked = np.flatnonzero(is_marked) if values is None else values[is_marked]
    # Looking up how many are marked so far is quicker than a search.
    return np.append(-1, marked).take(np.cumsum(is_marked.view(np.uint8), dtype=np.intp))


class Timeline:
    """Each array has one element for each entry of the recording."""

    def __init__(self, process: Recording) -> None:
        self.process, self.entries = process, process.entries
        self.kind, self.flags = self.entries["kind"].copy(), self.entries["flags"].copy()
        self.source, self.value, self.first, self.second = (
            self.entries[name] for name in ("source", "value", "first", "second")
        )
        self.is_call = (self.kind == layout.CALL) & (self.source < len(process.sites))
        self.is_grad_call = self.is_call & (self.flags & layout.WITHOUT_GRAD == 0)
        self.is_update = self.kind == layout.UPDATE
        self.freed = self.value[self.kind == layout.FREED]  # the calls whose graph no backward pass reached
        self.follows_backward = self.entries["backwards"] > 0
        self.calls, self.grad_calls = np.flatnonzero(self.is_call), np.flatnonzero(self.is_grad_call)
        self.model = (self.source * self.is_update).astype(np.int32)
        models = np.array([site.model for site in process.sites], np.int32)
        self.model[self.calls] = models[self.source[self.calls]]
        with_loader = [recorded for recorded in process.passes if recorded.facts.has_loader]
        self.loaded = np.flatnonzero(self.batches_of(with_loader))
        self.matched = self._matched()

    def batches_of(self, passes: list[RecordedPass]) -> Mask:
        is_batch = np.zeros(len(self.entries), bool)
        for recorded in passes:
            is_batch[recorded.steps] = True
        is_batch &= self.flags & layout.NOT_LOADED == 0
        return is_batch

    def _matched(self) -> Numbers:
        """Give for each call the batch of a loader that its input is, by their signatures, or -1."""
        matched = np.full(len(self.entries), -1)
        self.is_signed = np.zeros(len(self.entries), bool)
        calls, loaded = self.calls, self.loaded
        if not len(calls) or not len(loaded):
            return matched
        first, second = (column[loaded].astype(np.uint64) for column in (self.first, self.second))
        keys = np.concatenate([first, np.where(second == first, 0, second)]) << np.uint64(32)
        keys = np.sort(keys[keys > 0] | np.tile(loaded, 2)[keys > 0].astype(np.uint64))
        signatures, batches = keys >> np.uint64(32), keys.astype(np.uint32).astype(np.intp)
        # What several batches of one pass have alike, such as a mask, does not say which of them it is.
        twins = np.flatnonzero(signatures[1:] == signatures[:-1])
        if len(twins := twins[self.source[batches[twins + 1]] == self.source[batches[twins]]]):
            is_telling = ~np.isin(signatures, signatures[twins])
            keys, signatures, batches = keys[is_telling], signatures[is_telling], batches[is_telling]
        self.is_signed[batches] = True
        matched[calls] = self._latest_with_signature(keys, calls)
        # An estimate of the loss may have read the same batch since, without gradients.
        is_for_training = self.flags[batches] & layout.WITHOUT_GRAD == 0
        if not is_for_training.all():
            calls = self.grad_calls
            found = self._latest_with_signature(keys[is_for_training], calls)
            matched[calls[found >= 0]] = found[found >= 0]
        return matched

    def _latest_with_signature(self, keys: NDArray[np.uint64], calls: Numbers) -> Numbers:
        """Look the calls up among keys, which hold a signature and then the entry of its batch."""
        if not len(keys):
            return np.full(len(calls), -1, np.int32)
        found = self._looked_up(keys, self.first, calls)
        # A few labels may equal a later batch's by chance, so the larger input counts where it is new.
        if len(
            others := np.flatnonzero((found < 0) | np.append(False, found[1:] == found[:-1])[: len(found)])
        ):
            found[others] = np.maximum(found[others], self._looked_up(keys, self.second, calls[others]))
        return found

    def _looked_up(self, keys: NDArray[np.uint64], signatures: Numbers, calls: Numbers) -> Numbers:
        # In order, the search is several times quicker.
        wanted = np.sort(signatures[calls].astype(np.uint64) << np.uint64(32) | calls.astype(np.uint64))
        at, found = np.searchsorted(keys, wanted) - 1, np.empty(len(self.entries), np.int32)
        is_match = (at >= 0) & ((keys[at] ^ wanted) >> np.uint64(32) == 0)
        found[wanted.astype(np.uint32).astype(np.intp)] = np.where(is_match, keys[at].astype(np.int32), -1)
        return found[calls]

    def owners(self, is_batch: Mask) -> Numbers:
        """Give the batch that each entry belongs to: the one that a call was given, or else the latest."""
        given = np.where(is_batch, np.arange(len(is_batch)), self.matched)
        return _latest(given >= 0, given)

    def causes(self, is_effect: Mask) -> tuple[Numbers, Numbers]:
        """Give the effects, each with the call with gradients that led to it, or else the entry before."""
        effects = np.flatnonzero(is_effect)
        calls = self._grad_call_before[effects]
        return effects, np.where(calls >= np.append(0, effects[:-1]), calls, effects - 1)

    @cached_property
    def _grad_call_before(self) -> Numbers:
        return np.append(-1, _latest(self.is_grad_call))

    @cached_property
    def is_followed_by_change(self) -> Mask:
        """Say of each call whether its model has other weights at its next call."""
        calls = np.flatnonzero(self.is_call & (self.value > 0))
        signed = np.array([site.module for site in self.process.sites], np.int64)
        calls = calls[np.argsort(signed[self.source[calls]], kind="stable")]
        parts = signed[self.source[calls]]
        weights, is_changed = self.value[calls], np.zeros(len(self.entries), bool)
        is_changed[calls[:-1]] = (parts[1:] == parts[:-1]) & (weights[1:] != weights[:-1])
        return is_changed

    def resets(self) -> Numbers:
        """Give the entries from which a model trains on weights that no update gave it, as in a new fold."""
        found, weights = [np.zeros(0, np.int64)], self.value
        for model in distinct(self.model[self.grad_calls[weights[self.grad_calls] > 0]]).tolist()[
            :MOST_MODELS
        ]:
            own = np.flatnonzero((self.is_call | self.is_update) & (self.model == model) & (weights > 0))
            values, trains = weights[own], (self.is_grad_call | self.is_update)[own]
            steps = np.flatnonzero(trains)
            before, after = steps[:-1], steps[1:]
            if not (is_new := (values[before] != values[after]) & ~self.is_update[own[after]]).any():
                continue
            # With no optimizer, the weights after the last step are seen only by an evaluation that follows.
            was_scored = ~trains[after - 1] & (values[before + 1] != values[after]) & ~self.is_update.any()
            # A rank that has joined early is sent the weights of the last one.
            follows_update = self.is_update[own[before]] & (not self.process.placement.joins)
            is_reset = is_new & (follows_update | (values[after] == values[0]) | was_scored)
            if 0 < np.count_nonzero(is_reset) <= MOST_RESETS * len(steps):
                began = _latest(np.append(True, values[1:] != values[:-1]))
                found.append(own[began[after[is_reset]]])
        return distinct(np.concatenate(found))


def updates_before(process: Recording, entries: Numbers) -> Numbers:
    """Count optimizer steps or, with no optimizer, changes of the weights or backward passes."""
    is_update = process.entries["kind"] == layout.UPDATE
    if not is_update.any():
        timeline = Timeline(process)
        is_update = timeline.is_followed_by_change & timeline.is_grad_call
        if not is_update.any():
            return np.cumsum(process.entries["backwards"], dtype=np.int64)[
                np.minimum(entries, len(is_update) - 1)
            ]
    return np.searchsorted(np.flatnonzero(is_update), entries)
