"""What can be seen only where a batch is made, which may be in a worker: its items and the generators."""

import pickle
import sys
import zlib
from typing import Any, NamedTuple

from ....trace.fingerprints import digest, fields_of
from ....trace.generators import Draws
from ..layout import N_FIELDS
from .columns import Allowance
from .process import guarded


class Note(NamedTuple):
    worker: int
    contents: list[int]
    fields: bytes
    # For each generator that was drawn from: a fingerprint of its draws, and whether they may order rows.
    draws: dict[str, tuple[int, bool]]


class Noted(NamedTuple):
    """A batch on its way from a worker. As bytes, the note passes through `pin_memory` untouched."""

    batch: Any
    note: bytes


def stream_note(items: Any) -> tuple[list[int], bytes]:
    """Noise hides that two rows are one, but it seldom touches every field: a label stays as it is."""
    each_fields = [fields_of(each) for each in items]
    marks = bytearray(N_FIELDS * len(each_fields))
    for at, fields in enumerate(each_fields):
        shortest = fields if len(fields) <= N_FIELDS else sorted(fields, key=len)[:N_FIELDS]
        marks[at * N_FIELDS : at * N_FIELDS + len(shortest)] = (zlib.crc32(each) & 255 for each in shortest)
    return [digest(b"\0".join(each)) for each in each_fields], bytes(marks)


def _with_label(item: Any) -> int:
    """A fingerprint whose lowest byte is of the shortest field alone."""
    fields = fields_of(item)
    return digest(b"\0".join(fields)) << 8 & 2**62 - 1 | zlib.crc32(min(fields, key=len, default=b"")) & 255


class NotingCollate:
    """Stands in for one iterator's `collate_fn`. The loader keeps its own."""

    def __init__(self, collate: Any, is_batched: bool, is_stream: bool, has_workers: bool) -> None:
        self.collate, self.is_batched = collate, is_batched
        self.is_stream, self.has_workers = is_stream, has_workers
        self.wants_contents = self.wants_draws = True
        self.is_idle = False  # there is nothing more to note
        self.allowance: Allowance | None = None
        self.note: Note | None = None
        self.draws: Draws | None = None

    def __call__(self, items: Any) -> Any:
        if self.is_idle:
            return self.collate(items)
        # A collate function may change the items.
        contents = self._contents(items) if self.wants_contents else None
        batch = self.collate(items)
        self.note = self._note(contents) if self.wants_contents or self.draws or self.has_workers else None
        return Noted(batch, pickle.dumps(self.note and tuple(self.note))) if self.has_workers else batch

    @guarded
    def begin_pass(self, dataset: Any) -> None:
        self.draws = Draws(dataset, self.collate) if self.wants_draws else None
        if self.has_workers:
            self.before_batch()

    @guarded
    def before_batch(self) -> None:
        if self.draws:
            self.draws.look()

    @guarded
    def _contents(self, items: Any) -> tuple[list[int], bytes]:
        rows = items if self.is_batched else [items]
        if self.is_stream:
            return stream_note(rows)
        # A bare number says nothing: the collate function looks the row up.
        if not isinstance(rows, list) or (rows and isinstance(rows[0], int)):
            return [], b""
        self.allowance = self.allowance or Allowance()
        return self.allowance.fingerprints(rows, _with_label), b""

    @guarded
    def _note(self, contents: tuple[list[int], bytes] | None) -> Note:
        draws = {}
        if self.draws:
            self.draws.look()
            if len(self.draws.states) >= 4:
                draws, self.draws = self.draws.of_two_batches(), None
            elif self.has_workers:
                self.draws.states.append(self.draws.states[-1])
        worker = sys.modules["torch"].utils.data.get_worker_info() if self.has_workers else None
        return Note(worker.id if worker else 0, *(contents or ([], b"")), draws)
