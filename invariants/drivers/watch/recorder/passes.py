"""Recording one pass, step by step. Steps are held back only while nothing waits on them."""

import os
import sys
import threading
from array import array
from collections import Counter
from time import perf_counter
from typing import Any

import numpy as np

from ....trace.fingerprints import fingerprint
from .. import layout
from . import ranks
from .datasets import Layout, whole_numbers
from .items import Note
from .process import MOST_BATCHES, MOST_EPOCHS, current
from .samplers import has_rows

MOST_HELD_ROWS, MOST_HELD_SECONDS = 4096, 0.5
KEY_BITS = 2**62  # set in the fingerprint of an index that is no number
_epochs_trained = Counter[str]()  # for each line that builds a loader, under --epochs


class RecordedPass:
    def __init__(self, facts: dict[str, Any], rows: Layout | None, **begun: Any) -> None:
        process = self.process = current()
        process.flush()
        self.is_alone = ranks.describe() == 1
        self.layout, self.name = rows, _name(facts)
        self.needs_contents = not (rows and rows.has_columns)
        self.number, self.steps = process.n_passes, 0
        feed = process.feed_number(facts)
        process.n_passes += 1
        is_aside = threading.current_thread() is not threading.main_thread()
        begun |= {"fit": process.fit, "in_thread": is_aside, "weights": ranks.weights()}
        process.event(
            "pass", number=self.number, feed=feed, **{k: v for k, v in begun.items() if v is not None}
        )
        self.backwards = process.backwards
        self.written_at, self.last_index = perf_counter(), -1
        self.n_rows, self.is_counted, self.has_ended = 0, False, False
        self.descends, self.unread = False, array("q")  # rows whose content is still to be written
        self._hold_nothing()

    def _hold_nothing(self) -> None:
        self.held: list[bytes] = []
        self.n_held = 0
        self.indices, self.contents, self.fields = array("q"), array("Q"), b""

    def add(self, index: Any, note: Note | None, asked_at: float, flags: int) -> None:
        """`index` is what the sampler gave, as a list, or None for a stream."""
        process, now = self.process, perf_counter()
        if index is None:
            size = len(note.contents) if note else 0
        else:
            size = len(index)
            self.indices += index
        if self.needs_contents:
            self.contents.extend(note.contents if note and len(note.contents) == size else [0] * size)
        if note:
            self.fields += note.fields
            if note.draws:
                process.event("draws", number=self.number, step=self.steps, generators=note.draws)
        if not self.held:
            process.unwritten[self.number] = self.write
        self.held.append(
            layout.STEP.pack(
                size,
                process.ticks,
                process.backwards,
                now - process.began,
                now - asked_at,
                note.worker if note else 0,
                flags,
            )
        )
        process.ticks += 1
        if MOST_EPOCHS:
            process.latest = None if flags & layout.WITHOUT_GRAD else self
        self.steps += 1
        self.n_rows += size
        self.n_held += size or 1
        # A collective may hang the process at any time, so what trains or has other ranks is written at once.
        is_urgent = process.backwards != self.backwards or not self.is_alone
        is_due = self.n_held >= MOST_HELD_ROWS or now > self.written_at + MOST_HELD_SECONDS
        if is_due or (is_urgent and not flags & layout.NOT_LOADED):
            self.write()

    def write(self) -> None:
        self.process.unwritten.pop(self.number, None)
        self.written_at, self.backwards = perf_counter(), self.process.backwards
        if not self.held:
            return
        if self.layout:
            width, data = _packed_rows(self._rows(self.layout))
            widths = width, 0, 0
            if any(self.contents):
                widths, data = (
                    (width, layout.CONTENT_BYTES, 0),
                    data + _packed(self.contents, layout.CONTENT_BYTES),
                )
        else:
            widths, data = (0, 8, layout.N_FIELDS), self.contents.tobytes() + self.fields
        head = layout.STEPS_HEAD.pack(self.number, len(self.held), *widths, self.descends)
        self.process.write(layout.STEPS, b"".join([head, *self.held, data]))
        self._hold_nothing()
        if len(self.unread) >= MOST_HELD_ROWS:
            self.write_contents()

    def _rows(self, datasets: Layout) -> "array[int]":
        """This runs in every training step, so it keeps away from numpy where it can."""
        rows = self.indices
        if rows and not self.descends:
            self.descends = rows[0] < self.last_index or rows.tolist() != sorted(rows)
            self.last_index = rows[-1]
        if datasets.rows is not None:
            rows = datasets.resolve_few(rows)
        if datasets.has_columns:
            self.unread.extend(rows)
            self.process.unread[self.number] = self.write_contents
        return rows

    def write_contents(self) -> None:
        """Of many steps at once, which is far cheaper. A run that is killed lacks only these."""
        self.process.unread.pop(self.number, None)
        if self.layout and self.unread:
            contents = self.layout.contents(np.frombuffer(self.unread, np.int64))
            head = layout.CONTENTS_HEAD.pack(self.number)
            self.process.write(layout.CONTENTS, head + _packed(contents, layout.CONTENT_BYTES))
            self.unread = array("q")

    def end(self, ending: str) -> None:
        if not self.has_ended:
            self.has_ended = True
            self.write()
            self.write_contents()
            self.process.event("end", number=self.number, ending=ending, weights=ranks.weights())
            self.process.ticks += 1  # a loop that reads ahead asks once more before its last step

    def count_if_trained(self) -> None:
        """Under --epochs, when a backward pass follows one of its batches.

        One after its end may be of another feed's batch. A pass of a step or two may be a trial.
        """
        is_under_way = self.steps > 2 and not self.has_ended
        if not self.is_counted and (is_under_way or (self.has_ended and (MOST_BATCHES or self.steps <= 2))):
            self.is_counted = True
            _epochs_trained[self.name] += 1


def as_indices(index: Any) -> Any:
    """A batch's indices as 64-bit numbers. It is a copy, since a sampler may use one list again and again."""
    if type(index) is list and index and type(index[0]) is int:
        try:
            return array("q", index)
        except (TypeError, OverflowError):
            pass
    if isinstance(index, slice) and isinstance(index.stop, int):
        index = range(index.start or 0, index.stop, index.step or 1)
    is_many = isinstance(index, list | range) or has_rows(index)
    if (numbers := whole_numbers(index if is_many else [index])) is not None:
        return array("q", numbers.tobytes())
    return array("q", [fingerprint(each) | KEY_BITS for each in (index if type(index) is list else [index])])


def _packed_rows(rows: "array[int]") -> tuple[int, bytes]:
    """The bytes that the largest of them needs, and that many of each."""
    whole, zeros, width = rows.tobytes(), bytes(len(rows)), 8
    while width > 1 and whole[width - 1 :: 8] == zeros:
        width -= 1
    return width, _packed(rows, width)


def _packed(numbers: Any, width: int) -> bytes:
    """The lowest bytes of each 64-bit number."""
    whole, packed = numbers.tobytes(), bytearray(len(numbers) * width)
    for at in range(width):
        packed[at::width] = whole[at::8]
    return bytes(packed)


def _name(facts: dict[str, Any]) -> str:
    """Trainer builds its training and its evaluation loaders from one line."""
    return str([facts.get(each) for each in ("line", "callers", "dataset", "size", "held")])


def has_had_its_epochs(facts: dict[str, Any]) -> bool:
    return bool(MOST_EPOCHS) and _epochs_trained[_name(facts)] >= MOST_EPOCHS


def end_the_run() -> None:
    """Every rank gets here at the same step, so all of them leave, and none waits for another."""
    if threading.current_thread() is threading.main_thread():
        raise SystemExit(0)
    current().finish()
    sys.stdout.flush()
    os._exit(0)
