"""Record one pass, batch by batch, whatever it comes from."""

import sys
import threading
from array import array
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import groupby
from math import prod
from time import perf_counter
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from ..trace import layout
from ..trace.plain import as_array, is_of_jax, memory_of
from . import batches, contents, devices, grams, promised, ranks
from .alike import AlikeBatches
from .batches import BatchField
from .guards import guarded
from .process import Entry, at_fork, current, frame

DENSE_TOKENS = 2**18  # of each feed. Small runs need more of their n-grams to show anything
ANCHORED_ROWS = 4096  # of each feed. Some 100,000 windows that are dealt at random still show in so many
FEWEST_ANCHORED = 16  # rows that a step counts as, since a smaller batch costs as much
USUAL_WINDOW = 256  # numbers. A longer row counts as several
SIGNED_BATCHES = 64  # of a pass. Later ones are signed only if there is a model that could meet them
MOST_LATE_ASKS = 1024  # for a batch after the end of a pass, that are stored. A thread may poll for ever
MOST_HELD_BYTES = 16384  # of a sample. Smaller ones are hashed many at a time, which is far cheaper
open_passes: "WeakSet[OpenPass]" = WeakSet()  # those of loaders, until they end or their iterator is dropped
_n_tokens, _n_anchored = Counter[str](), Counter[str]()  # by feed
at_fork.append(open_passes.clear)
Take = Callable[[NDArray[Any]], None]


class _Piece(NamedTuple):
    first: int  # its first row, or for n-grams its step
    numbers: NDArray[Any]  # fingerprints, or a sample with a line for each row
    is_sampled: bool = False


class OpenPass:
    """This is a pass that is under way. `facts` describe its feed, and `begun` describes this pass alone."""

    def __init__(self, facts: dict[str, Any], **begun: Any) -> None:
        process = self.process = current()
        ranks.describe()
        self.facts, self.number, self.length = facts, process.n_passes, begun.get("length")
        feed = process.feed_number(facts)
        process.n_passes += 1
        begun["in_thread"] = threading.current_thread() is not threading.main_thread()
        known = {name: value for name, value in begun.items() if value is not None}
        process.event("pass", number=self.number, feed=feed, **known)
        self.feed_key = str([facts.get(name) for name in ("line", "callers", "size")])
        self.steps = self.n_rows = self.anchored_steps = self.n_late_asks = 0
        self.has_ended = self.is_described = False
        self.token_field: str | None = None
        self.began, self.waited, self.seconds = perf_counter(), 0.0, 0.0
        self.indices, self.first_index, self.n_in_tail = array("q"), 0, 0
        self.pieces: dict[int, list[_Piece]] = {}
        self.pieces_in_tail = Counter[int]()
        self.alike: AlikeBatches | None = None
        self.ids_of = promised.rows_function(facts)
        self.has_loader = "site" not in facts
        self.may_be_transposed = not self.has_loader  # a recurrent model takes one sequence in each column
        if self.has_loader:
            open_passes.add(self)

    def add(self, n_rows: int, flags: int, worker: int = 0, indices: "array[int] | None" = None) -> Entry:
        """Add a step, whose columns may follow, until `close_step` is called."""
        process = self.process
        process.sources[self.number] = self
        process.n_held_rows += n_rows or 1
        if self.has_loader:
            process.n_batches, process.latest_pass = process.n_batches + 1, self.number
        if indices is not None:
            self.indices += indices
        self.first_row, self.n_rows, self.steps = self.n_rows, self.n_rows + n_rows, self.steps + 1
        if self.steps == self.length:
            open_passes.discard(self)  # Lightning never asks for the batch that is not there
        return process.add(layout.BATCH, flags, self.number, n_rows, worker)

    def add_alike(self, batch: Any, flags: int, indices: "array[int]") -> bool:
        """Add a whole step, if the batch is like the one before it."""
        alike = self.alike
        if not alike or len(indices) != alike.n_rows or not (copies := alike.copy(batch)):
            return False
        if not alike.copies:
            alike.first_row = self.n_rows
        alike.copies.append(copies)
        alike.unsigned.append(self.add(alike.n_rows, flags, 0, indices))
        return True

    def settle_alike(self) -> None:
        """Hash the batches that were kept, as it must before any other kind of step follows them."""
        if self.alike and self.alike.copies:
            for column, fingerprints in self.alike.fingerprints():
                self.pieces.setdefault(column, []).append(_Piece(self.alike.first_row, fingerprints))

    def close_step(self, asked_at: float | None = None) -> None:
        if asked_at is not None:
            now = perf_counter()
            if self.steps > 1:  # the first batch waits for the workers to start
                self.waited, self.seconds = self.waited + now - asked_at, now - self.began
            else:
                self.began = now
        self.process.write_what_is_due(not self.process.is_alone and asked_at is not None)

    def describe(self, fields: list[list[Any]], **more: Any) -> None:
        self.is_described = True
        self.process.event("fields", number=self.number, fields=fields, **more)

    def add_column(self, column: int, fingerprints: NDArray[Any], first: int | None = None) -> None:
        self._keep(column, _Piece(self.first_row if first is None else first, fingerprints))

    def add_fields(self, fields: list[BatchField]) -> None:
        for column, (_, rows, shape) in enumerate(fields, layout.FIELD):
            is_sampled = prod(shape[1:]) > contents.MOST_WHOLE
            if type(rows) is list:
                self.add_column(column, contents.of_values(rows))
            elif (
                type(rows) is np.ndarray
                and rows.ndim == 2
                and not is_sampled
                and rows.nbytes > MOST_HELD_BYTES
            ):
                self.add_sample(column, self.first_row, is_sampled, rows)  # it is hashed now, with no copy
            else:
                self.read_sample(rows, partial(self.add_sample, column, self.first_row, is_sampled))

    def read_sample(self, rows: Any, take: Take) -> None:
        """Hand `take` a copy of the numbers that count, with one line for each row."""
        if type(rows) is np.ndarray:
            return take(contents.sample(rows))
        is_sampled = prod(rows.shape[1:]) > contents.MOST_WHOLE

        def take_lines(lines: NDArray[Any]) -> None:
            take(contents.without_blanks(lines.copy()) if is_sampled else lines.copy())

        self._read(rows, contents.sample_on_device, take_lines)

    def _read(self, rows: Any, choose: Callable[[Any], Any], take: Take) -> None:
        """Hand some numbers of this step to `take`, now or once their device has answered."""
        if type(rows) is np.ndarray:
            return take(choose(rows))

        def take_copy(copy: Any) -> None:
            if (numbers := contents.numbers_of(copy)) is not None:
                take(numbers)

        devices.read(rows, choose, take_copy, self.process.n_entries - 1)

    def after_reads(self, note: Callable[[], Any]) -> None:
        devices.after_copies(note, self.process.n_entries - 1)

    def add_sample(self, column: int, first: int, is_sampled: bool, lines: NDArray[Any]) -> None:
        if lines.nbytes > MOST_HELD_BYTES:
            lines = contents.of_lines(lines, is_sampled)
        self._keep(column, _Piece(first, lines, is_sampled))

    def _keep(self, column: int, piece: _Piece) -> None:
        self.process.sources[self.number] = self
        self.pieces.setdefault(column, []).append(piece)

    def add_marks(self, entry: Entry, parts: list[BatchField], has_models: bool) -> None:
        """Add what lets the batch be recognised later: its signatures, and n-grams of its tokens."""
        if has_models or self.steps <= SIGNED_BATCHES:
            arrays = [part for part in parts if type(part.rows) is not list]
            arrays.sort(key=batches.size_of, reverse=True)
            for place, part in zip((6, 7), arrays, strict=False):
                sign(entry, place, part.rows)
        if self.token_field is not None:
            tokens = next(
                (part for part in parts if part.name == self.token_field and len(part.shape) == 2), None
            )
        else:
            tokens = (
                batches.tokens_of(parts, self.may_be_transposed) if self.steps <= SIGNED_BATCHES else None
            )
        if tokens:
            self.token_field = tokens.name
            take = partial(self._add_grams, self.steps - 1, _n_tokens[self.feed_key] < DENSE_TOKENS)
            _n_tokens[self.feed_key] += batches.size_of(tokens)
            self._read(tokens.rows, lambda whole: whole, take)
        elif self.anchored_steps == self.steps - 1 and _n_anchored[self.feed_key] < ANCHORED_ROWS:
            self._add_anchors(parts)

    def _add_anchors(self, parts: list[BatchField]) -> None:
        series = [part for part in parts if grams.may_be_windows(part.rows)]
        if series:
            _, windows, (n_rows, *shape) = max(series, key=batches.size_of)
            n_rows = min(n_rows, ANCHORED_ROWS)
            n_numbers = n_rows * min(prod(shape), 2**layout.PLACE_BITS)
            _n_anchored[self.feed_key] += max(FEWEST_ANCHORED, n_rows, n_numbers // USUAL_WINDOW)
            self.anchored_steps = self.steps
            take = partial(self._take_anchors, self.steps - 1)
            self._read(windows, lambda whole: grams.starts_of(whole[:ANCHORED_ROWS]), take)

    def _take_anchors(self, step: int, starts: NDArray[Any]) -> None:
        self._add_by_step(layout.ANCHORS, step, grams.anchors_of(starts))

    def _add_by_step(self, column: int, step: int, fingerprints: NDArray[Any]) -> None:
        if len(fingerprints):
            self._keep(column, _Piece(step, fingerprints))

    def _add_grams(self, step: int, is_dense: bool, numbers: NDArray[Any]) -> None:
        if numbers.shape[1] > grams.GRAM:
            chosen, last = grams.of_tokens(numbers, is_dense)
            self._add_by_step(layout.GRAMS, step, chosen)
            self._add_by_step(layout.LAST_GRAMS, step, last)
        if self.may_be_transposed and len(numbers) > grams.GRAM:
            self._add_by_step(layout.GRAMS_DOWN, step, grams.of_tokens(numbers.T, is_dense)[0])

    def add_ids(self, batch: Any) -> None:
        """Add the ids from the user's `rows` function, which is run because it was promised."""
        if self.ids_of and (ids := promised.ids(self.ids_of, batch, self.n_rows - self.first_row)):
            self.add_column(layout.IDS, contents.of_values(ids))
            self.process.event("ids", number=self.number, first=self.first_row, ids=ids)

    def tail_frames(self) -> list[bytes]:
        """Give what says which rows came: the indices or, where there are none, the content."""
        if self.alike:
            self.alike.sign()
        if not self.facts.get("is_stream"):
            start, self.n_in_tail = self.n_in_tail, len(self.indices)
            head = layout.ROWS_HEAD.pack(self.number, self.first_index + start, layout.INDEX, 8)
            return [frame(layout.ROWS, head + self.indices[start:].tobytes())] * (start < self.n_in_tail)
        frames = []
        for column, pieces in self.pieces.items():
            start = self.pieces_in_tail[column]
            pieces[start:] = new = _hashed(column, pieces[start:])
            frames += [self._frame(column, piece, is_packed=False) for piece in new]
            self.pieces_in_tail[column] = len(pieces)
        return frames

    def block_frames(self) -> list[bytes]:
        self.settle_alike()
        pieces, self.pieces = self.pieces, {}
        frames = [
            self._frame(column, piece) for column in pieces for piece in _hashed(column, pieces[column])
        ]
        if self.indices:
            frames.append(self._frame(layout.INDEX, _Piece(self.first_index, np.array(self.indices))))
        self.indices, self.first_index, self.n_in_tail = array("q"), self.first_index + len(self.indices), 0
        self.pieces_in_tail.clear()
        if self.seconds:
            frames.append(
                self.process.event_frame("pace", number=self.number, of=[self.waited, self.seconds])
            )
        return frames

    def _frame(self, column: int, piece: _Piece, is_packed: bool = True) -> bytes:
        numbers = piece.numbers.view(np.uint64)
        width = max(1, (int(numbers.max(initial=0)).bit_length() + 7) // 8) if is_packed else 8
        data = (numbers.view(np.uint8).reshape(-1, 8)[:, :width] if is_packed else numbers).tobytes()
        return frame(layout.ROWS, layout.ROWS_HEAD.pack(self.number, piece.first, column, width) + data)

    @guarded
    def end(self, ending: str) -> None:
        if self.has_ended and self.n_late_asks < MOST_LATE_ASKS:
            self.n_late_asks += 1
            self.process.add(layout.ASKED_AGAIN, source=self.number)
        elif not self.has_ended:
            self.has_ended = True
            open_passes.discard(self)
            self.process.write_block()
            self.process.event("end", number=self.number, ending=ending)


def _hashed(column: int, pieces: list[_Piece]) -> list[_Piece]:
    """Turn samples into fingerprints, and joins the pieces that follow each other."""
    if column in layout.BY_STEP:
        return pieces
    if len(pieces) == 1 and pieces[0].numbers.ndim == 2:
        return [_Piece(pieces[0].first, contents.of_lines(pieces[0].numbers, pieces[0].is_sampled))]
    runs: list[list[_Piece]] = []
    for piece in pieces:
        if runs and runs[-1][-1].first + len(runs[-1][-1].numbers) == piece.first:
            runs[-1].append(piece)
        else:
            runs.append([piece])
    return [_Piece(run[0].first, _joined(run)) for run in runs]


def _joined(run: list[_Piece]) -> NDArray[Any]:
    parts = []
    for (shape, _, is_sampled), alike in groupby(run, lambda p: (p[1].shape[1:], p[1].dtype, p.is_sampled)):
        numbers = np.concatenate([piece.numbers for piece in alike])
        parts.append(contents.of_lines(numbers, is_sampled) if shape else numbers)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def sign(entry: Entry, place: int, value: Any) -> None:
    """Put the signature of an array or a tensor into an entry, now or once its device has answered."""
    if value is None or is_of_jax(value):
        return
    if type(value) is not np.ndarray and (memory := memory_of(value)) is not None:
        entry[place] = contents.signature_of_memory(memory)
    elif (numbers := as_array(value)) is not None:
        entry[place] = contents.signature(numbers)
    else:

        def take(copy: Any) -> None:
            entry[place] = contents.signature_of_copy(copy)

        devices.read(value, contents.signed_on_device, take, current().n_entries - 1)


def grad_flag() -> int:
    torch = sys.modules.get("torch")
    return layout.WITHOUT_GRAD if torch and not torch.is_grad_enabled() else 0
