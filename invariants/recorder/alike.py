"""Record a batch quickly if it is like the one before it: a few small tensors of the same shapes.

Their bytes are copied as they lie, and hashed a block at a time. That costs a few microseconds a batch.
"""

import sys
from math import prod
from typing import Any

import numpy as np

from ..trace import layout
from ..trace.plain import WHOLE_NUMBERS, bytes_of
from . import contents
from .batches import BatchField
from .process import Entry

MOST_BYTES = 65536  # of a tensor. A larger one is sampled


class AlikeBatches:
    def __init__(self, batch: Any, fields: list[BatchField]) -> None:
        self.kind, self.tensor = type(batch), sys.modules["torch"].Tensor
        self.keys = list(batch) if self.kind is dict else None
        self.forms = [(value.dtype, value.shape) for value in _values(batch)]
        self.types = [field.rows.dtype for field in fields]
        self.n_rows = fields[0].shape[0]
        self.copies: list[list[bytes]] = []  # of the batches since the last block
        self.unsigned: list[Entry] = []  # the entries of the last of those
        self.first_row = 0
        largest = sorted(range(len(fields)), key=lambda at: prod(fields[at].shape), reverse=True)
        codes = [WHOLE_NUMBERS.get(dtype.itemsize, "B") for dtype in self.types]
        self.signed = [(place, at, codes[at]) for place, at in zip((6, 7), largest, strict=False)]

    @classmethod
    def of(cls, batch: Any, fields: list[BatchField]) -> "AlikeBatches | None":
        torch = sys.modules["torch"]
        if type(batch) not in (list, tuple, dict, torch.Tensor) or len(_values(batch)) != len(fields):
            return None
        for value, field in zip(_values(batch), fields, strict=True):
            if type(value) is not torch.Tensor or type(field.rows) is not np.ndarray:
                return None
            is_whole = prod(field.shape[1:]) <= contents.MOST_WHOLE
            if not (is_whole and 0 < value.nbytes <= MOST_BYTES):
                return None
        return cls(batch, fields) if fields else None

    def copy(self, batch: Any) -> list[bytes] | None:
        """Give the bytes of each tensor, or None where the batch is not like the first."""
        if type(batch) is not self.kind or (self.keys is not None and list(batch) != self.keys):
            return None
        values, copies = _values(batch), []
        if len(values) != len(self.forms):
            return None
        for value, (dtype, shape) in zip(values, self.forms):  # noqa: B905, since `strict` costs time
            if type(value) is not self.tensor or value.dtype is not dtype or value.shape != shape:
                return None
            if (memory := bytes_of(value)) is None:
                return None
            copies.append(memory.tobytes())
        return copies

    def sign(self) -> None:
        for entry, copies in zip(reversed(self.unsigned), reversed(self.copies), strict=False):
            for place, at, code in self.signed:
                entry[place] = contents.signature_of_memory(memoryview(copies[at]).cast(code))
        self.unsigned = []

    def fingerprints(self) -> list[tuple[int, contents.Fingerprints]]:
        """Give each column's fingerprints of the batches that were kept, and forgets those."""
        self.sign()
        copies, self.copies = self.copies, []
        columns = zip(zip(*copies, strict=True), self.types, strict=False)
        lines = (
            np.frombuffer(b"".join(parts), dtype).reshape(len(copies) * self.n_rows, -1)
            for parts, dtype in columns
        )
        return [(column, contents.of_lines(own)) for column, own in enumerate(lines, layout.FIELD)]


def _values(batch: Any) -> Any:
    return batch.values() if type(batch) is dict else batch if type(batch) in (list, tuple) else (batch,)
