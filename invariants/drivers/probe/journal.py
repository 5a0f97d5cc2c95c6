"""Memory that a worker shares with its parent, so that a hang or a death still leaves its case."""

import math
import mmap
import pickle
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

SECONDS_BETWEEN_CALLS = 30
_SIZE = 2**24
_HEADER = struct.Struct("dqq")  # the deadline, where the case ends, where the lines end


class Journal:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.timeouts_a_call = 1
        self.writer: object = None
        self.plausible_items = 0  # in a pass of the case in hand; slow progress past them earns no time
        self.allow(lambda: math.inf)
        self._memory = mmap.mmap(-1, _SIZE)
        self._case: tuple[Any, bytes] = (None, b"")
        # Each field is written whole, so that the parent never reads half of one.
        self._deadline, self._ends = (
            memoryview(self._memory)[:8].cast("d"),
            memoryview(self._memory)[8:24].cast("q"),
        )
        self._ends[0] = _HEADER.size

    def allow(self, seconds_left: Callable[[], float]) -> None:
        """Once none are left, the case in hand is given up between two calls."""
        self._seconds_left, self._due = seconds_left, 0.0

    @contextmanager
    def without_limit(self) -> Iterator[None]:
        """No case is given up for lack of time, and the time that was left stays."""
        left = self._seconds_left()
        self.allow(lambda: math.inf)
        try:
            yield
        finally:
            until = time.monotonic() + left
            self.allow(lambda: until - time.monotonic())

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
        """Before a call. Returns whether there is still time for it."""
        now = time.monotonic()
        self._deadline[0] = now + self.timeout * self.timeouts_a_call + extra_seconds
        if now >= self._due:
            self._due = now + self._seconds_left()
        return now < self._due

    def rest(self) -> None:
        """Between calls. A finaliser or a promise may still be the user's code, so a far deadline holds."""
        self._deadline[0] = time.monotonic() + self.timeout + SECONDS_BETWEEN_CALLS

    @property
    def deadline(self) -> float:
        return self._deadline[0]

    def read(self) -> tuple[Any, list[str]]:
        _, case_end, end = _HEADER.unpack_from(self._memory)
        if case_end <= _HEADER.size:
            return None, []
        lines = self._memory[case_end:end].decode(errors="replace").split("\0")[:-1]
        invariant, _, case = self._memory[_HEADER.size : case_end].partition(b"\0")
        return (invariant.decode(), *pickle.loads(case)), lines
