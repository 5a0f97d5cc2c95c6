"""Record a feed that is no DataLoader: one that `samplercheck.watched` or an adapter hands over."""

import sys
from collections.abc import Callable, Iterator
from time import perf_counter
from types import GeneratorType
from typing import Any

import numpy as np

from ..trace import layout
from ..trace.fingerprints import fingerprint
from ..trace.generators import generators_of
from ..trace.plain import as_array, inherited, is_a
from . import batches, gaps, limits, models, samplers, sites
from .guards import guarded, thread, uncompiled
from .items import WATCHED_BATCHES
from .options import MOST_BATCHES, MOST_EPOCHS, WANTS_WHOLE_ITEMS
from .passes import OpenPass, grad_flag
from .randomness import Window


def recorded(feed: Any) -> Any:
    torch = sys.modules.get("torch")
    facts = None if torch and is_a(feed, torch.utils.data.DataLoader) else facts_of(feed, "watched")
    if facts is None:
        return feed
    if inherited(type(feed), "__next__"):
        return followed(lambda: feed, feed, facts)
    return (_SizedFeed if inherited(type(feed), "__len__") else _Feed)(feed, facts)


class _Feed:
    def __init__(self, feed: Any, facts: dict[str, Any]) -> None:
        vars(self).update(_feed=feed, _facts=facts)

    def __iter__(self) -> Iterator[Any]:
        return followed(lambda: iter(self._feed), self._feed, self._facts)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_feed"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._feed, name, value)


class _SizedFeed(_Feed):
    def __len__(self) -> int:
        return len(self._feed)

    def __getitem__(self, key: Any) -> Any:
        return self._feed[key]


@guarded
def facts_of(feed: Any, framework: str) -> dict[str, Any]:
    site = sites.site()
    return {
        "line": site.line,
        "callers": site.callers,
        "framework": framework,
        **samplers.design_of(samplers.parts_of(feed)),
        "listed": None,
        "dataset": feed.__name__ if type(feed) is GeneratorType else type(feed).__name__,
        "is_stream": True,
    }


class IteratorFollower:
    """This follows one pass of any iterator. `are_batches` is None where each item must show what it is."""

    def __init__(self, feed: Any, facts: dict[str, Any], are_batches: bool | None = True) -> None:
        self.feed, self.facts, self.are_batches = feed, facts, are_batches
        self.recording: OpenPass | None = None
        self.flags = 0  # of its first batch, where an adapter knows more than can be seen
        self.window = self._window()

    @guarded
    def _window(self) -> Window:
        return Window(found.generator for found in generators_of(feed=self.feed).values())

    @uncompiled
    def begin(self, make_iterator: Callable[[], Any]) -> Any:
        return self._run(make_iterator)

    @uncompiled
    def _run(self, function: Callable[[], Any]) -> Any:
        gaps.end_all()
        was_fetching, thread.is_fetching = thread.is_fetching, True
        try:
            if not self.window:
                return function()
            with self.window:
                return function()
        finally:
            thread.is_fetching = was_fetching

    @uncompiled
    def fetch(self, next_batch: Callable[[], Any]) -> Any:
        if thread.is_fetching:  # a feed that another feed reads from is no feed itself
            return next_batch()
        if MOST_EPOCHS and not self.recording and limits.has_had_its_epochs(self.facts):
            limits.end_the_run()
        if MOST_BATCHES and limits.may_cut(self.recording):
            self._end("cut")
        if self.recording and self.recording.has_ended and MOST_BATCHES:
            raise StopIteration
        asked_at = perf_counter()
        try:
            batch = self._run(next_batch)
        except StopIteration:
            self._end("finished")
            raise
        self._delivered(batch, asked_at)
        return batch

    def _open(self) -> OpenPass:
        self.recording = OpenPass(self.facts, epoch=samplers.epoch_of([self.feed]))
        return self.recording

    @guarded
    def _end(self, ending: str) -> None:
        (self.recording or self._open()).end(ending)

    @guarded
    def _delivered(self, batch: Any, asked_at: float) -> None:
        recording = self.recording or self._open()
        flags, self.window = grad_flag() | (self.window.flags if self.window else 0), None
        if recording.steps + 1 < WATCHED_BATCHES:
            self.window = self._window()
        if self.are_batches is None:
            self.are_batches = batches.is_ready_made(batch)
        fields = batches.fields_of_batch(batch) if self.are_batches else []
        fields = fields or batches.fields_of_items([batch])
        entry = recording.add(fields[0].shape[0], flags | (0 if recording.steps else self.flags))
        recording.add_fields(fields)
        if not recording.is_described:
            recording.describe(batches.described(fields), shapes=[list(field.shape) for field in fields])
        if WANTS_WHOLE_ITEMS:
            recording.add_column(layout.WHOLE_ITEM, _whole_items(batch, fields))
        recording.add_marks(entry, fields, models.are_called())
        recording.add_ids(batch)
        limits.note_batch(recording, flags)
        recording.close_step(asked_at)


def followed(make_iterator: Callable[[], Any], feed: Any, facts: dict[str, Any]) -> Iterator[Any]:
    follower = IteratorFollower(feed, facts)
    return batches_of(follower, follower.begin(make_iterator))


@uncompiled
def batches_of(follower: IteratorFollower, iterator: Any) -> Iterator[Any]:
    while True:
        try:
            batch = follower.fetch(iterator.__next__)
        except StopIteration:
            return
        yield batch


def _whole_items(batch: Any, fields: list[batches.BatchField]) -> Any:
    """Give each row's fingerprint as format 1 made it, where a dict's fields kept the order of its keys."""
    if type(batch) is list and len(batch) == fields[0].shape[0] and as_array(batch[0]) is None:
        rows: Any = batch
    else:
        rows = zip(*(field.rows for field in fields), strict=True)
    return np.array(list(map(fingerprint, rows)), np.uint64)
