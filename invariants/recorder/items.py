"""Note what shows only where a batch is made, which may be in a worker: its items and the generators."""

import pickle
import sys
from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ..trace.fingerprints import fingerprint
from ..trace.generators import Draws, generators_of
from ..trace.plain import as_array
from . import batches, contents
from .getitem import ItemWindow
from .guards import guarded, uncompiled
from .options import WANTS_WHOLE_ITEMS
from .randomness import Window

WATCHED_BATCHES = 2  # of each worker, whose draws are noted


class Note(NamedTuple):
    worker: int = 0
    flags: int = 0
    n_items: int | None = None
    fields: list[list[Any]] | None = None  # the items' fields, described
    columns: list[Any] | None = None  # and their fingerprints
    empty_items: list[int] | None = None  # the places of those that hold nothing, as None does
    whole_items: list[int] | None = None
    # For each generator that was drawn from: a fingerprint of its draws, and whether they may order rows.
    draws: dict[str, tuple[int, bool]] | None = None
    insides: dict[str, Any] | None = None  # what was seen inside `__getitem__`


_NO_NOTE = Note()


class Noted(NamedTuple):
    """This is a batch on its way from a worker. As bytes, the note passes through `pin_memory` untouched."""

    batch: Any
    note: bytes


@uncompiled
def opened(data: Any) -> tuple[Any, bytes | None]:
    return (data.batch, data.note) if type(data) is Noted else (data, None)


class NotingCollate:
    """This stands in for one iterator's `collate_fn`. The loader keeps its own."""

    def __init__(self, collate: Any, is_batched: bool, is_stream: bool, has_workers: bool) -> None:
        self.collate, self.is_batched = collate, is_batched
        self.is_stream, self.has_workers = is_stream, has_workers
        # torch's own function only stacks the items. Another may pad, mask or drop them.
        self.wants_items = is_batched and collate is not sys.modules["torch"].utils.data.default_collate
        self.wants_draws = True
        self.note = Note()
        self.draws: Draws | None = None
        self.window: Window | None = None
        self.inside: ItemWindow | None = None
        self.n_batches = 0

    @uncompiled
    def __call__(self, items: Any) -> Any:
        if self.wants_items or (WANTS_WHOLE_ITEMS and self.is_stream):
            self._note_items(items)  # first, since the collate function may change them
        return self.collate(items)

    @uncompiled
    def begin_pass(self, create_fetcher: Callable[[], Any], dataset: Any) -> Any:
        """Make the fetcher, and watch for draws.

        A stream's `__iter__` is called here, and may shuffle at once.
        """
        self._prepare(dataset)
        if not self.window:
            return create_fetcher()
        with self.window:
            return create_fetcher()

    @guarded
    def _prepare(self, dataset: Any) -> None:
        self.n_batches = 0
        self.draws = Draws(dataset, self.collate) if self.wants_draws else None
        self.window = self._window(dataset)
        if self.draws and not self.is_stream:
            held = generators_of(dataset=dataset, collate_fn=self.collate).values()
            self.inside = ItemWindow(found.generator for found in held)

    def _window(self, dataset: Any) -> Window | None:
        if not (self.is_stream and self.wants_draws):
            return None
        return Window(found.generator for found in generators_of(dataset=dataset).values())

    @uncompiled
    def fetch(self, fetch: Callable[[Any, Any], Any], fetcher: Any, index: Any) -> Any:
        self.note = note = _NO_NOTE
        if self.draws:
            self._look()
        if window := self.window or self.inside:
            with window:
                batch = fetch(fetcher, index)
        else:
            batch = fetch(fetcher, index)
        if self.draws or self.window:
            self._note_draws(fetcher.dataset)
        elif not (self.wants_items or self.is_stream):
            fetcher.collate_fn = self.collate  # there is nothing more to note
        if self.has_workers and (self.is_stream or self.note is not note):
            return Noted(batch, self._packed() or b"")
        return batch

    @guarded
    def _look(self) -> None:
        if self.draws:
            self.draws.look()

    @guarded
    def _note_draws(self, dataset: Any) -> None:
        draws, window, self.n_batches = self.draws, self.window, self.n_batches + 1
        inside, self.draws, self.window, self.inside = self.inside, None, None, None
        self.note = self.note._replace(flags=window.flags if window else 0)
        if draws:
            draws.look()
            if self.n_batches < WATCHED_BATCHES:
                self.draws, self.window, self.inside = draws, self._window(dataset), inside
            else:
                insides = inside.seen() if inside else None
                self.note = self.note._replace(draws=draws.of_two_batches(), insides=insides)

    @guarded
    def _note_items(self, items: Any) -> None:
        rows = items if self.is_batched else [items]
        if WANTS_WHOLE_ITEMS and self.is_stream:
            self.note = self.note._replace(whole_items=list(map(fingerprint, rows)))
        # A bare number says nothing: the collate function looks the row up.
        if self.wants_items and type(rows) is list and rows and not _is_bare_number(rows[0]):
            is_full = [not _is_empty(row) for row in rows]
            fields = batches.fields_of_items(list(compress(rows, is_full)))
            columns = np.zeros((len(fields) or 1, len(rows)), np.uint64)
            for column, field in zip(columns, fields, strict=False):
                column[is_full] = contents.of_values(field.rows)
            self.note = self.note._replace(
                n_items=len(rows),
                fields=batches.described(fields),
                columns=list(columns),
                empty_items=[at for at, full in enumerate(is_full) if not full],
            )

    @guarded
    def _packed(self) -> bytes:
        worker = sys.modules["torch"].utils.data.get_worker_info()
        return pickle.dumps((worker.id if worker else 0, *self.note[1:]))


def _is_empty(item: Any) -> bool:
    return item is None or (type(item) in (tuple, list) and all(member is None for member in item))


def _is_bare_number(item: Any) -> bool:
    number = as_array(item)
    return type(item) is int or (number is not None and not number.ndim and number.dtype.kind in "iu")
