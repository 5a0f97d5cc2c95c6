"""Record a loop of our own, which may ask a dataset for its length and a sampler for more rows."""

import sys
from array import array
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..runtime.passes import length_of
from ..runtime.torch_private import LoaderIterator
from ..trace.fingerprints import fingerprint
from ..trace.layout import KEY_BITS
from . import built, iterables, loaders
from .datasets import as_indices
from .guards import FOLLOWER, guarded
from .process import current

MOST_WAITING = 4096  # batches that have not reached the loop. More were changed on their way, and never will


class Fetch(NamedTuple):
    """These are the rows of one batch.

    Pins hold the numbers, so they go through a Subset and nothing else.
    """

    indices: list[int]
    extent: int  # the length of the dataset that they are of


class _Follower(loaders.Follower):
    """This also tells the loop which indices each batch was made from."""

    listener: Callable[[Any, Fetch], None]

    def __init__(self, loader: Any, sampler: Any) -> None:
        super().__init__(loader, sampler)
        self.datasets = [self.dataset]  # each is a Subset of the next
        while isinstance(self.datasets[-1], sys.modules["torch"].utils.data.Subset):
            self.datasets.append(self.datasets[-1].dataset)
        self.extent = None if self.is_stream else length_of(self.datasets[-1])
        if self.extent:
            built.note_length(self.datasets[-1], self.extent)
        self.taken = array("q")
        self.on_unloaded: Callable[[Fetch | None], None] = lambda _: None

    def _take_index(self, iterator: Any) -> "array[int]":
        self.taken = super()._take_index(iterator)
        return self.taken

    @guarded
    def _fetch_of(self, chosen: "array[int]") -> Fetch | None:
        indices = chosen.tolist()
        if not self.extent or not indices or max(indices) >= KEY_BITS:
            return None
        for subset in self.datasets[:-1]:
            indices = [int(subset.indices[index]) for index in indices]
        return Fetch(indices, self.extent)

    def _delivered(self, iterator: Any, batch: Any, packed: bytes | None, asked_at: float) -> None:
        super()._delivered(iterator, batch, packed, asked_at)
        self._tell_the_loop(batch)

    def _delivered_alike(self, iterator: Any, batch: Any, asked_at: float) -> bool | None:
        if is_recorded := super()._delivered_alike(iterator, batch, asked_at):
            self._tell_the_loop(batch)
        return is_recorded

    def _tell_the_loop(self, batch: Any) -> None:
        if fetch := self._fetch_of(self.taken):
            _Follower.listener(batch, fetch)

    def _add_unloaded(self, index: Any) -> bool | None:
        indices = index if type(index) is array else as_indices(index)
        self.on_unloaded(self._fetch_of(indices))
        return super()._add_unloaded(indices)


class LoopRecorder:
    """This records one rank, to the files with the given stem."""

    def __init__(self, stem: str) -> None:
        current().stem = stem
        current().event("loop")
        loaders.Follower, _Follower.listener = _Follower, self._note  # type: ignore[misc]
        self.follower: _Follower | None = None
        self.latest: Fetch | None = None
        self.waiting: dict[int, deque[Fetch]] = defaultdict(deque)

    @property
    def has_seen_a_feed(self) -> bool:
        return any('"site"' not in facts for facts in current().feeds)

    def position(self) -> int:
        """Store all that has been seen, and give the number of entries so far."""
        current().write_block()
        return current().n_entries

    def begin(self, feed: Any, make_iterator: Callable[[], Any], is_followed: bool) -> Iterator[Any]:
        """Give the batches of a new pass. `is_followed` is for a feed that no hook sees by itself."""
        self.waiting.clear()
        self.follower = None
        if is_followed and (facts := iterables.facts_of(feed, "watched")):
            follower = iterables.IteratorFollower(feed, facts, are_batches=None)
            return iterables.batches_of(follower, follower.begin(make_iterator))
        iterator: Iterator[Any] = make_iterator()
        self.follower = getattr(iterator, "__dict__", {}).get(FOLLOWER)
        return iterator

    def _note(self, batch: Any, fetch: Fetch) -> None:
        if self.follower:  # the loop reads the DataLoader's own iterator, and so gets this very batch
            self.latest = fetch if self.follower.extent else None
        elif len(self.waiting) < MOST_WAITING:
            self.waiting[fingerprint(batch)].append(fetch)

    def fetch_of(self, batch: Any) -> Fetch | None:
        """Give None for a stream's batch, and for one that was changed on its way to the loop."""
        latest, self.latest = self.latest, None
        if self.follower or not self.waiting or (key := fingerprint(batch)) not in self.waiting:
            return latest
        fetch = self.waiting[key].popleft()
        if not self.waiting[key]:
            del self.waiting[key]
        return fetch

    def draw_the_rest(self, iterator: Any, take: Callable[[Fetch | None], None]) -> bool:
        """Run the DataLoader's sampler on with no row loaded, and say whether it came to an end."""
        assert self.follower and self.follower.recording
        self.follower.on_unloaded = take
        view = LoaderIterator(iterator)
        self.follower._draw_the_rest(view)
        return next(view.indices, self) is self
