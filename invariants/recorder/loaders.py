"""Follow a DataLoader's iterator: what its sampler gave, and what it delivered."""

import gc
import pickle
import sys
from array import array
from collections import Counter, deque
from collections.abc import Callable
from itertools import cycle
from operator import gt
from time import perf_counter
from typing import Any
from weakref import ref

import numpy as np

from ..runtime.torch_private import LoaderIterator
from ..trace import layout
from ..trace.generators import generators_of
from ..trace.plain import attributes
from . import batches, built, contents, gaps, limits, models, samplers, sites
from .alike import AlikeBatches
from .alterations import RowsBeforeFetch
from .datasets import RowMap, as_indices, number_of
from .dropped import note_dropped
from .guards import guarded, thread, uncompiled
from .held import rows_of_longer_columns
from .items import WATCHED_BATCHES, Note, NotingCollate, opened
from .options import MOST_BATCHES, MOST_EPOCHS
from .passes import OpenPass, grad_flag
from .process import current
from .randomness import Window

PASSES_WITH_DRAWS = 8  # of each loader, in which its generators are looked for
ORDERED_BATCHES = 16  # of a pass, whose indices are checked for their order
FEWEST_COMPARED = 4  # rows of a batch, since fewer labels may equal a column's by chance
LAPS_OF_AN_ENDLESS = 4  # A dry run takes a sampler for endless after so many laps of the dataset.

_n_passes = Counter[sites.CallPlace]()
_searched: set[Any] = set()  # the feeds whose iterator's holders were looked for


class Follower:
    """This lives on one iterator. It holds no reference to that, so its workers end when they would have."""

    def __init__(self, loader: Any, sampler: Any) -> None:
        own = attributes(loader)
        self.dataset, self.n_workers = own["dataset"], int(own["num_workers"])
        self.is_stream, self.drops_last = samplers.is_stream(self.dataset), own.get("drop_last") is True
        self.keeps_order = own.get("in_order") is not False
        self.loader, self.loader_number, self.sampler = ref(loader), number_of(loader), sampler
        self.parts = samplers.parts_of(self.dataset if self.is_stream else sampler)
        self.site, self.framework = built.site_of(loader, self.parts), sites.framework()
        self.collate: NotingCollate | None = None
        self.is_batched = True
        self.begin()

    def begin(self) -> None:
        """Begin a pass. Persistent workers begin each later pass on the same iterator."""
        _n_passes[self.site] += 1
        self.recording: OpenPass | None = None
        self.rows: RowMap | None = None
        self.held_as: int | None = None  # the field that is delivered just as the dataset holds it
        self.has_indices = not self.is_stream
        self.is_early = _n_passes[self.site] <= PASSES_WITH_DRAWS
        held = generators_of(sampler=self.sampler).values() if self.is_early and self.has_indices else ()
        self.window: Window | None = None if self.is_stream else Window(found.generator for found in held)
        self.first_flags, self.has_weights = 0, False
        self.first_tensor: ref[Any] | None = None  # of its first batch
        self.before_fetch: RowsBeforeFetch | None = None
        self.forget_indices()

    def forget_indices(self) -> None:
        self.pending: deque[tuple[int, Any]] = deque()  # indices that were drawn, and not yet delivered
        self.last_index = -1

    @guarded
    def attach(self, iterator: LoaderIterator) -> None:
        self.is_batched = iterator.is_batched
        if iterator.is_plain or not self.n_workers:
            self.collate = NotingCollate(
                iterator.collate, self.is_batched, self.is_stream, bool(self.n_workers)
            )
            self.collate.wants_draws = self.is_early
            iterator.collate = self.collate

    @uncompiled
    def next_index(self, iterator: Any, draw: Callable[[Any], Any]) -> Any:
        if self.window:
            try:
                with self.window:
                    index = draw(iterator)
            finally:
                self._close_window()
        else:
            index = draw(iterator)
        if not self.is_stream:
            batch = index if type(index) is list else self._listed(index)
            is_plain = type(batch) is list and not self.n_workers
            self.pending.append((0, batch[:]) if is_plain else self._copied(iterator, batch) or (0, []))
            if self.recording and self.recording.steps == 1:
                self._look_before_fetch(batch)
        return index

    @uncompiled
    def _listed(self, index: Any) -> Any:
        """Give a batch sampler's tuple as a list. From any other sampler, a tuple is one key."""
        return list(index) if self.is_batched and type(index) is tuple else index

    @guarded
    def _look_before_fetch(self, index: Any) -> None:
        """Note these rows as the dataset holds them, unless a worker fetches them from its own copy."""
        if self.is_early and not self.n_workers and self.has_indices and self.rows and self.rows.has_held:
            self.before_fetch = RowsBeforeFetch(self.rows, as_indices(index))

    @guarded
    def _look_after_fetch(self, recording: OpenPass) -> None:
        before, self.before_fetch = self.before_fetch, None
        if before and (altered := before.altered()):
            current().event("altered", number=recording.number, were=altered)

    @guarded
    def _copied(self, iterator: Any, index: Any) -> tuple[int, Any]:
        return LoaderIterator(iterator).next_task if self.n_workers else 0, as_indices(index)

    @guarded
    def _close_window(self) -> None:
        window, self.window = self.window, None
        if window:
            self.first_flags, self.has_weights = window.flags, window.has_weights
            for owner, length in window.lengths.values():
                if not samplers.has_rows(owner):
                    built.note_length(owner, length)

    @uncompiled
    def fetch(self, iterator: Any, next_batch: Callable[[Any], Any]) -> Any:
        if thread.is_fetching:  # a loader that another feed reads from is no feed itself
            self.pending.clear()
            return opened(next_batch(iterator))[0]
        if MOST_EPOCHS and not self.recording and self._has_had_its_epochs():
            limits.end_the_run()
        if MOST_BATCHES and self.recording and self.recording.has_ended:
            raise StopIteration
        gaps.end_all()
        asked_at, thread.is_fetching = perf_counter(), True
        try:
            batch, note = opened(next_batch(iterator)) if self.n_workers else (next_batch(iterator), None)
        except StopIteration:
            self._note_cycle(iterator)
            self._end("finished")
            raise
        except Exception:
            self._drop_index(iterator)  # a script may skip a batch that fails
            raise
        finally:
            thread.is_fetching = False
        if note or not (
            self.recording and self.recording.alike and self._delivered_alike(iterator, batch, asked_at)
        ):
            self._delivered(iterator, batch, note, asked_at)
        if MOST_EPOCHS and limits.is_past_its_epochs(self.recording):
            limits.end_the_run()
        if MOST_BATCHES and limits.may_cut(self.recording):
            self._draw_the_rest(LoaderIterator(iterator))
        return batch

    @guarded
    def _has_had_its_epochs(self) -> bool:
        return limits.has_had_its_epochs(self._facts())

    def _facts(self) -> dict[str, Any]:
        facts = {
            "line": self.site.line,
            "callers": self.site.callers,
            "framework": self.framework,
            "workers": self.n_workers,
            **samplers.design_of(self.parts),
        }
        if self.is_stream:
            own = [part for part in self.parts if not sites.is_frameworks(part)]
            facts |= {"dataset": type((own or self.parts)[0]).__name__, "is_stream": True}
            return facts | {"held": samplers.held_size(self.parts), "drops_last": self.drops_last}
        self.rows = RowMap(self.dataset, lambda value: built.told_length(number_of(value)))
        if not self.has_indices:
            return facts | {"dataset": self.rows.facts["dataset"], "is_stream": True}
        return facts | self.rows.facts | ({"has_weights": True} if self.has_weights else {})

    def _open(self) -> OpenPass:
        length, epoch = built.told_length(self.loader_number), samplers.epoch_of(self.parts)
        built.note_read(self.site, self.dataset)
        unread = built.unread_line()
        self.recording = OpenPass(
            self._facts(), length=length, epoch=epoch, loader=self.loader_number, unread_loader=unread
        )
        return self.recording

    def _take_index(self, iterator: Any) -> "array[int]":
        at = 0
        if self.n_workers:
            view = LoaderIterator(iterator)
            at = next((at for at, (task, _) in enumerate(self.pending) if not view.awaits(task)), 0)
        if not self.pending:
            return array("q")
        index = self.pending[at][1]
        del self.pending[at]
        return index if type(index) is array else as_indices(index)

    _drop_index = guarded(_take_index)

    @guarded
    def _delivered_alike(self, iterator: Any, batch: Any, asked_at: float) -> bool:
        recording, indices = self.recording, self._take_index(iterator)
        assert recording and self.rows
        last_index, flags = self.last_index, grad_flag()
        if recording.steps < ORDERED_BATCHES:
            flags |= self._order_flag(indices)
        if not recording.add_alike(batch, flags, self.rows.rows(indices)):
            self.pending.appendleft((-1, indices))
            self.last_index = last_index
            return False
        recording.close_step(asked_at)
        return True

    @guarded
    def _delivered(self, iterator: Any, batch: Any, packed: bytes | None, asked_at: float) -> None:
        if self.n_workers:
            note = Note(*pickle.loads(packed)) if packed else Note()
        else:
            note = self.collate.note if self.collate else Note()
        indices = None if self.is_stream else self._take_index(iterator)
        if not self.recording and not self.is_batched and len(indices or ()) == 1:
            self.has_indices = not batches.is_ready_made(batch)
        recording = self.recording or self._open()
        recording.settle_alike()
        flags = grad_flag() | note.flags | (0 if recording.steps else self.first_flags)
        if indices is not None and recording.steps < ORDERED_BATCHES:
            flags |= self._order_flag(indices)
        rows = self.rows.rows(indices) if self.rows and self.has_indices and indices is not None else None
        parts, fields, n_rows = self._split(batch, note, None if rows is None else len(rows)) or ([], [], 0)
        entry = recording.add(n_rows if rows is None else len(rows), flags, note.worker, rows)
        if note.draws:
            current().event("draws", number=recording.number, step=recording.steps - 1, generators=note.draws)
        if note.insides and any(note.insides.values()):
            self._note_insides(recording, note.insides, indices, rows)
        self._add_contents(recording, entry, batch, note, parts, fields, rows)
        if self.before_fetch:
            self._look_after_fetch(recording)
        limits.note_batch(recording, flags)
        recording.close_step(asked_at)

    def _note_insides(self, recording: OpenPass, insides: dict[str, Any], indices: Any, rows: Any) -> None:
        """Store them, with what a wrapper that holds a list of rows has really asked its dataset for."""
        asked = set(insides.pop("asked").get(recording.facts["dataset"], ()))
        if asked and rows and recording.facts["subset"]:
            insides["lookups"] = [len(rows), *(sum(row in asked for row in own) for own in (rows, indices))]
        current().event("insides", number=recording.number, **insides)

    def _order_flag(self, indices: "array[int]") -> int:
        numbers = [self.last_index, *indices]
        self.last_index = numbers[-1] if self.keeps_order else -1  # workers may overtake each other
        return layout.OUT_OF_ORDER if any(map(gt, numbers, numbers[1:])) else 0

    @guarded
    def _split(self, batch: Any, note: Note, n_rows: int | None) -> tuple[list[Any], list[Any] | None, int]:
        """Give the batch's arrays, its fields, and its rows. The fields are None where the note has them."""
        if not self.is_batched and (n_rows == 1 or (n_rows is None and not batches.is_ready_made(batch))):
            return batches.parts_of_batch(batch, None), batches.fields_of_items([batch]), 1
        parts = batches.parts_of_batch(batch, n_rows or note.n_items)
        if n_rows is None:
            n_rows = max(parts, key=batches.size_of).shape[0] if parts else note.n_items or 0
        # A collate function may also unwrap ready-made batches, or pack several items into one row.
        if note.n_items and (note.n_items >= n_rows or self.has_indices):
            return parts, None, note.n_items
        return parts, [part for part in parts if part.shape[0] == n_rows][: layout.MOST_FIELDS], n_rows

    @guarded
    def _add_contents(
        self, recording: OpenPass, entry: Any, batch: Any, note: Note, parts: Any, fields: Any, rows: Any
    ) -> None:
        if fields is not None:
            recording.add_fields(fields)
        elif note.n_items == entry[5]:
            for column, fingerprints in enumerate(note.columns or (), layout.FIELD):
                recording.add_column(column, fingerprints)
            note_dropped(recording, note, parts)
        if note.whole_items and len(note.whole_items) == entry[5]:
            recording.add_column(layout.WHOLE_ITEM, np.array(note.whole_items, np.uint64))
        if self.rows and self.rows.has_held and rows and self.held_as is None:
            held = self.rows.held_fingerprints(rows)
            if not recording.is_described:
                self.held_as = _field_that_equals(held, fields, note)
            if self.held_as is None:
                recording.add_column(layout.HELD, held)
        if not recording.is_described and (fields is not None or note.fields):
            described = note.fields if fields is None else batches.described(fields)
            shapes = [list(part.shape) for part in parts[: layout.MOST_FIELDS]]
            recording.describe(described or [], held_as=self.held_as, shapes=shapes, has_items=fields is None)
            if self.is_early and self.rows and rows:
                _note_longer_data(recording, self.rows, rows, fields, note)
        if recording.steps == 1:
            self.first_tensor = next(map(ref, models.tensors_in(batch)), None)
        recording.add_marks(entry, parts, models.are_called())
        recording.add_ids(batch)
        is_held_apart = self.rows and self.rows.has_held and self.held_as is None
        has_more = is_held_apart or recording.token_field is not None or recording.ids_of or MOST_EPOCHS
        is_settled = recording.steps == max(WATCHED_BATCHES, recording.anchored_steps + 1)
        if is_settled and fields and rows and not has_more:
            recording.alike = AlikeBatches.of(batch, fields)

    @guarded
    def _note_cycle(self, iterator: Any) -> None:
        """Note an `itertools.cycle` over the pass. The search is slow, so the first batch must be kept."""
        recording, is_kept = self.recording, self.first_tensor and self.first_tensor() is not None
        if (
            recording
            and is_kept
            and recording.steps > 2
            and models.are_called()
            and self.site not in _searched
        ):
            _searched.add(self.site)
            if any(type(holder) is cycle for holder in gc.get_referrers(iterator)):
                current().event("cycled", number=recording.number)

    @guarded
    def _end(self, ending: str) -> None:
        (self.recording or self._open()).end(ending)

    @uncompiled
    def _draw_the_rest(self, iterator: LoaderIterator) -> None:
        """Run the sampler to its end with no row loaded, as a dry run asks."""
        recording = self.recording
        if not self.has_indices or not recording:
            return self._end("cut")
        for _, index in self.pending:  # workers were given these ahead of time
            self._add_unloaded(index)
        most_rows = LAPS_OF_AN_ENDLESS * (recording.facts["size"] or 2**20)
        for index in iterator.indices:
            if not self._add_unloaded(self._listed(index)) or recording.n_rows > most_rows:
                return self._end("cut")
        return self._end("finished")

    @guarded
    def _add_unloaded(self, index: Any) -> bool:
        assert self.rows and self.recording
        indices = index if type(index) is array else as_indices(index)
        flags = self._order_flag(indices) if self.recording.steps < ORDERED_BATCHES else 0
        rows = self.rows.rows(indices)
        self.recording.settle_alike()
        self.recording.add(len(rows), layout.NOT_LOADED | flags, indices=rows)
        if self.rows.has_held and rows:
            self.recording.add_column(layout.HELD, self.rows.held_fingerprints(rows))
        self.recording.close_step()
        return True


def _field_that_equals(held: Any, fields: list[batches.BatchField] | None, note: Note) -> int | None:
    columns = note.columns or []
    if fields is not None:
        columns = [_fingerprints_now(field.rows) for field in fields]
    return next((at for at, column in enumerate(columns) if np.array_equal(column, held)), None)


@guarded
def _note_longer_data(recording: OpenPass, row_map: RowMap, rows: Any, fields: Any, note: Note) -> None:
    """Note the length of a column that the rows are seen to come from, where `len()` gives less."""
    (dataset, (_, size)), *others = row_map.bases
    if not others and size and min(rows) >= 0 and max(rows) < size and len(rows) >= FEWEST_COMPARED:
        for length, held in rows_of_longer_columns(dataset, size, np.frombuffer(rows, np.int64)):
            if _field_that_equals(held, fields, note) is not None:
                return current().event("holds more", number=recording.number, rows=length)


def _fingerprints_now(rows: Any) -> Any:
    if type(rows) is np.ndarray:
        return contents.of_lines(contents.sample(rows))
    return contents.of_values(rows) if type(rows) is list else None


def is_in_a_worker() -> bool:
    return sys.modules["torch"].utils.data.get_worker_info() is not None
