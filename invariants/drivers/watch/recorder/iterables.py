"""Recording a feed that is no DataLoader, for `samplercheck.watched`."""

import sys
from collections.abc import Iterable, Iterator
from time import perf_counter
from typing import Any

from ....trace.fingerprints import as_array
from ..layout import WITHOUT_GRAD
from . import samplers, sites
from .items import Note, stream_note
from .passes import RecordedPass, end_the_run, has_had_its_epochs
from .process import MOST_BATCHES, current, fetching, guarded


def recorded(feed: Any) -> Any:
    torch = sys.modules.get("torch")
    facts = None if torch and isinstance(feed, torch.utils.data.DataLoader) else _facts(feed)
    if facts is None:
        return feed
    if isinstance(feed, Iterator):
        return _batches(feed, facts)
    return (_SizedFeed if hasattr(feed, "__len__") else _Feed)(feed, facts)


class _Feed:
    def __init__(self, feed: Any, facts: dict[str, Any]) -> None:
        vars(self).update(_feed=feed, _facts=facts)

    def __iter__(self) -> Iterator[Any]:
        return _batches(iter(self._feed), self._facts)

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
def _facts(feed: Any) -> dict[str, Any]:
    site = sites.site()
    return {
        "line": site.line,
        "callers": site.callers,
        "framework": "watched",
        "workers": 0,
        **samplers.design_of(samplers.parts_of(feed), is_stream=True),
        "dataset": feed.__name__ if hasattr(feed, "gi_code") else type(feed).__name__,
        "is_stream": True,
    }


@guarded
def _opened(facts: dict[str, Any]) -> RecordedPass:
    return RecordedPass(facts, None)


def _batches(batches: Iterator[Any], facts: dict[str, Any]) -> Iterator[Any]:
    if has_had_its_epochs(facts):
        guarded(current().event)("enough")
        end_the_run()
    recording, n_batches = _opened(facts), 0
    while not 0 < MOST_BATCHES <= n_batches:
        asked_at, was_busy, fetching.is_busy = perf_counter(), getattr(fetching, "is_busy", False), True
        try:
            batch = next(batches)
        except StopIteration:
            break
        finally:
            fetching.is_busy = was_busy
        n_batches += 1
        _add(recording, batch, asked_at)
        yield batch
    if recording:
        guarded(recording.end)("cut" if 0 < MOST_BATCHES <= n_batches else "finished")


@guarded
def _add(recording: RecordedPass | None, batch: Any, asked_at: float) -> None:
    torch = sys.modules.get("torch")
    flags = WITHOUT_GRAD if torch and not torch.is_grad_enabled() else 0
    if recording:
        recording.add(None, Note(0, *stream_note(_rows_of(batch)), {}), asked_at, flags)


def _rows_of(batch: Any) -> Iterable[Any]:
    """An array is cut along its first axis, and so are several of one length. A list holds rows."""
    if (array := as_array(batch)) is not None:
        return array if array.ndim else [array]
    if isinstance(batch, dict | tuple | list):
        values = list(batch.values() if isinstance(batch, dict) else batch)
        kept = [each for each in values if isinstance(each, list) or samplers.has_rows(each)]
        columns: list[Any] = [each if isinstance(each, list) else as_array(each) for each in kept]
        are_columns = not isinstance(batch, list) or len({getattr(each, "ndim", 0) for each in columns}) > 1
        if are_columns and len({len(each) for each in columns}) == 1:
            return zip(*columns, strict=True)
    return batch if isinstance(batch, list) else [batch]
