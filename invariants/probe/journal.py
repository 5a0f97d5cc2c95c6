"""The journal is memory that a worker shares with its parent, so a hang still leaves its case."""

import math
import mmap
import pickle
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .stopwatch import TimeLimit

SECONDS_BETWEEN_CALLS = 30
_SIZE = 2**24  # bytes, of which only those that are written take memory
_HEADER = struct.Struct("dqq?")  # the deadline, where the case ends, where the lines end, `builds_on_ranks`


class Journal:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.timeouts_a_call = 1
        self.writer: object = None
        self.plausible_items = 0  # in a pass of the case in hand; slow progress past them earns no time
        self._limit = TimeLimit()
        self._memory = mmap.mmap(-1, _SIZE)
        self._case: tuple[Any, bytes] = (None, b"")
        # Each field is written whole, so that the parent never reads half of one.
        self._deadline = memoryview(self._memory)[:8].cast("d")
        self._ends = memoryview(self._memory)[8:24].cast("q")
        self._ends[0] = _HEADER.size

    @contextmanager
    def limited(self, seconds: float = math.inf, overrun: float = 0) -> Iterator[TimeLimit]:
        """Give a block a time limit of its own. Its time does not count against the limit around it."""
        outer, self._limit = self._limit, TimeLimit(seconds, overrun)
        try:
            yield self._limit
        finally:
            outer.allowed += self._limit.seconds
            self._limit = outer

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """Let every case in a block run to its end. Its time still counts."""
        overrun, self._limit.overrun = self._limit.overrun, math.inf
        try:
            yield
        finally:
            self._limit.overrun = overrun

    @contextmanager
    def building_on_ranks(self) -> Iterator[None]:
        """Note that a block builds a sampler as one of several simulated ranks."""
        self._memory[_HEADER.size - 1] = True
        try:
            yield
        finally:
            self._memory[_HEADER.size - 1] = False

    @property
    def builds_on_ranks(self) -> bool:
        return bool(self._memory[_HEADER.size - 1])

    def begin(self, invariant: str, config: Any, recipe: Any) -> None:
        if self._case[0] is not config:  # several invariants take their turns at one case
            self._case = config, pickle.dumps((config, recipe))
        self._ends[0] = self._ends[1] = _HEADER.size
        self._memory.seek(_HEADER.size)
        self.add(invariant, b"\0" + self._case[1])
        self.writer, self._ends[0] = None, self._ends[1]

    def restart(self, writer: object, lines: list[str]) -> None:
        self.writer, self._ends[1] = writer, self._ends[0]
        self._memory.seek(self._ends[0])
        if lines:
            self.add("\0".join(lines))

    def add(self, line: str, ending: bytes = b"\0") -> None:
        try:
            self._ends[1] += self._memory.write(line.encode("utf-8", "backslashreplace") + ending)
        except ValueError:  # it is full
            return

    def expect_progress(self, extra_seconds: float = 0) -> bool:
        """Set the deadline of the next call, and say whether there is still time for it."""
        self._deadline[0] = time.monotonic() + self.timeout * self.timeouts_a_call + extra_seconds
        return not self._limit.is_overrun

    def rest(self) -> None:
        """Set a far deadline between calls, where a finaliser or a promise may still run the user's code."""
        self._deadline[0] = time.monotonic() + self.timeout + SECONDS_BETWEEN_CALLS

    @property
    def deadline(self) -> float:
        return self._deadline[0]

    def read(self) -> tuple[Any, list[str]]:
        _, case_end, end, _ = _HEADER.unpack_from(self._memory)
        if case_end <= _HEADER.size:
            return None, []
        lines = self._memory[case_end:end].decode(errors="replace").split("\0")[:-1]
        invariant, _, case = self._memory[_HEADER.size : case_end].partition(b"\0")
        return (invariant.decode(), *pickle.loads(case)), lines
