"""Memory that a worker shares with its parent, so that a hang or a death still leaves its case."""

import math
import mmap
import pickle
import struct
import time
from collections.abc import Callable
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
        self._case_end = self._end = _HEADER.size
        self._case: tuple[Any, bytes] = (None, b"")
        # Each field is written whole, so that the parent never reads half of one.
        self._deadline, self._ends = (
            memoryview(self._memory)[:8].cast("d"),
            memoryview(self._memory)[8:24].cast("q"),
        )

    def allow(self, seconds_left: Callable[[], float]) -> None:
        """Once none are left, the case in hand is given up between two calls."""
        self._seconds_left, self._due = seconds_left, 0.0

    def is_out_of_time(self) -> bool:
        if (now := time.monotonic()) >= self._due:
            self._due = now + self._seconds_left()
        return now >= self._due

    def begin(self, invariant: str, config: Any, recipe: Any) -> None:
        if self._case[0] is not config:  # several invariants take their turns at one case
            self._case = config, pickle.dumps((config, recipe))
        self._end = _HEADER.size
        self._append(invariant.encode() + b"\0" + self._case[1])
        self.writer, self._case_end = None, self._end
        self._ends[0] = self._ends[1] = self._end

    def restart(self, writer: object, lines: list[str]) -> None:
        self.writer, self._end = writer, self._case_end
        if lines:
            self.add("\0".join(lines))

    def add(self, line: str) -> None:
        self._append(line.encode("utf-8", "backslashreplace") + b"\0")

    def expect_progress(self, extra_seconds: float = 0) -> None:
        self._ends[1] = self._end
        self._deadline[0] = time.monotonic() + self.timeout * self.timeouts_a_call + extra_seconds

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

    def _append(self, data: bytes) -> None:
        if (end := self._end + len(data)) <= _SIZE:
            self._memory[self._end : end], self._end = data, end
