"""Work out which pass the training loop is on, and how much of that pass has reached it.

A route is the thread and the iterators that a call came through. Whatever is on a pass's route, and
not on that of the loop, may be a prefetcher that holds batches.
"""

from collections.abc import Iterable, Iterator
from operator import length_hint
from typing import Any

from ._checks import whole
from ._frameworks import Reader, is_loader_saving, route

PASSES_KEPT = 16  # more epochs than a prefetcher reads ahead
UNSURE = (
    "state_dict() cannot tell which rows have reached the training loop, since {}; "
    "write that loop as `for batch in sampler.track(loader)`, around any prefetcher"
)


class Progress:
    """This counts the items that were drawn from one pass, and those that have reached the loop."""

    def __init__(self, reader: Reader, epoch: int, start: int, length: int) -> None:
        self.reader, self.epoch, self.start, self.length = reader, epoch, start, length
        self.least_batch = reader.batch_size if reader.drops_last else 1
        self.listed = 0  # the items drawn, once `unread` is used up
        self.unread: Iterator[int] = iter(())
        self.tracked = 0  # the batches that `track` has handed on
        self.outdated_by: set[str] = set()  # the route of the first set_epoch after it began

    def draw(self) -> None:
        self.listed += 1
        if self.reader.is_starting:
            self.reader.watch()

    def received(self) -> int:
        """Return how many items have reached the training loop, or refuse where that is not sure."""
        is_saving = is_loader_saving()
        if not self.tracked:
            _refuse_detour({part for part in self.reader.route if not is_saving or "the thread" in part})
        if is_saving:
            return self.listed - length_hint(self.unread)
        if (received := self._received()) is None:
            raise ValueError(
                "state_dict() cannot tell which rows are in the batches so far; save between epochs, or save "
                "a StatefulDataLoader. If batches keep the sampler's order, use track(loader, batch_size=...)"
            )
        return received

    def _received(self) -> int | None:
        reader, drawn = self.reader, self.listed - length_hint(self.unread)
        batches = self.tracked + reader.unseen_batches if self.tracked else reader.batches()
        if batches is None:
            return drawn
        if not reader.batch_size:
            return drawn if reader.loader and reader.is_last(batches) else None
        items = reader.skipped + batches * reader.batch_size
        return drawn if self.length - items < self.least_batch else min(items, drawn)

    def is_finished(self) -> bool:
        return self.length - (self._received() or 0) < self.least_batch

    def is_look(self) -> bool:
        """Say whether the pass is unfinished and gave one batch at most, as next(iter(loader)) leaves it."""
        batches = self.reader.batches()
        is_short = self.listed - length_hint(self.unread) <= (self.reader.batch_size or 1)
        return (is_short if batches is None else batches <= 1) and not self.is_finished()

    def is_running(self) -> bool:
        return self.reader.is_open() and not self.is_finished() and not (self.outdated_by and self.is_look())

    def competes_with(self, latest: "Progress | None", epoch: int) -> bool:
        """Say whether the loop may be training on this pass, although a later one was made."""
        if not latest:
            return self.epoch == epoch and bool(self.reader.loader) and self.is_running()
        agrees = self.epoch == latest.epoch and self.is_finished() and latest.is_finished()
        if agrees or self.outdated_by or not self.reader.loader:
            return self.is_running()
        # The same loader may have scored after the loop was left, or given a look after the epoch.
        was_look = latest.is_look() and not latest.reader.is_open()
        was_aside = not self.is_look() and (was_look or (latest.is_finished() and not self.is_finished()))
        return self.is_running() or self.reader.loader != latest.reader.loader or was_aside


class History:
    """This holds a sampler's recent passes, and knows the one that `track` is following."""

    def __init__(self) -> None:
        self.passes: list[Progress] = []
        self.tracked: Progress | None = None
        self.tracked_until: list[Progress] | None = []  # the passes when `track` ended; None while it runs
        self.tracker: set[str] = set()  # the route of the loop that reads `track`

    def add(self, progress: Progress) -> Progress:
        still_open = [earlier for earlier in self.passes[:-PASSES_KEPT] if earlier.reader.is_open()]
        self.passes = [*still_open, *self.passes[-PASSES_KEPT:], progress]
        return progress

    def choose(self, epoch: int | None) -> bool:
        """Note a call of set_epoch, and return whether a pass of that epoch is still to begin."""
        if self.passes and self.passes[-1].reader.is_waiting():
            if self.passes[-1].epoch == epoch:
                return False
            raise ValueError(
                f"the StatefulDataLoader began epoch {self.passes[-1].epoch} to answer its state_dict(), and "
                "would go on with that; call loader.load_state_dict({}) first, so that it starts anew"
            )
        here = route()
        for progress in self.passes:
            progress.outdated_by = progress.outdated_by or here
        if here <= self.tracker and self.tracked_until is not None:  # else a prefetcher is calling
            self.tracked = None
        return True

    def trained_on(self, latest: Progress | None, epoch: int) -> Progress | None:
        """Return the pass that the loop is training on, which is `latest` unless `track` knows better."""
        latest = latest if latest and latest.epoch == epoch else None
        if is_loader_saving():
            return latest
        # One batch through `track`, and then another pass, was only a look.
        if self.tracked and (self.tracked.tracked > 1 or self.tracked_until in (None, self.passes)):
            _refuse_detour({part for part in self.tracker if "the thread" in part})
            return self.tracked
        if any(other.competes_with(latest, epoch) for other in self.passes if other is not latest):
            raise ValueError(UNSURE.format("more than one pass has been reading the sampler"))
        if self.passes and not latest:
            _refuse_detour(self.passes[-1].outdated_by)
        return latest

    def next_to_track(self, earlier: list[Progress]) -> Progress:
        """Return the pass that a batch came from. A prefetcher may have begun later ones already."""
        loop = self.tracker
        passes = [one for one in self.passes if one.listed >= one.least_batch and not one.tracked]
        if not passes:
            raise ValueError("track(loader) got a batch that was not drawn from this sampler in this process")
        # A pass is over once the loop itself has called set_epoch, but not when a prefetcher has.
        ahead = [one for one in passes if one.reader.route - loop and not set() < one.outdated_by <= loop]
        latest = max(passes[::-1], key=lambda one: (one not in earlier, one in ahead, one.reader.is_open()))
        before = [one for one in ahead if one.reader.route & (latest.reader.route - loop)]
        return next((one for one in before if one.listed == one.length), latest)


class Tracked:
    """This stands for a loader, and counts each batch as it reaches the loop."""

    def __init__(self, loader: Any, history: History, batch_size: int) -> None:
        self._loader, self._history, self._batch_size = loader, history, batch_size

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_loader"), name)  # a trainer finds set_epoch through `sampler`

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        history, earlier, progress = self._history, self._history.passes, self._history.tracked
        history.tracker = route()
        try:
            for number, batch in enumerate(self._loader):
                if not progress or progress.is_finished() or (not number and history.passes is not earlier):
                    progress = history.next_to_track(earlier)
                    progress.reader.batch_size = self._batch_size or progress.reader.batch_size
                progress.tracked += 1
                history.tracked, history.tracked_until = progress, None
                yield batch
        finally:
            history.tracked_until = history.passes


class Trackable:
    _history: History

    def track(self, loader: Iterable[Any], batch_size: int | None = None) -> Tracked:
        """Wrap the outermost iterator, so that `state_dict()` counts just the batches that the loop got."""
        return Tracked(loader, self._history, 0 if batch_size is None else whole("batch_size", batch_size))


def _refuse_detour(taken: set[str]) -> None:
    """Raise if the batches came through a thread or an iterator that the caller is not inside."""
    if detour := sorted(taken - route()):
        raise ValueError(UNSURE.format(f"{' and '.join(detour)} may be holding some"))
