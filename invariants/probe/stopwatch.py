"""Measure the time that work takes, without the time that it waits for a core of a busy machine."""

import math
import os
import time
from contextlib import suppress
from pathlib import Path

_SCHEDULING = "/proc/{}/schedstat"
ASSUMED_LOAD = 3  # processes for each core, where the system does not tell how long one has waited


class Stopwatch:
    def __init__(self) -> None:
        self._wall, self._queued = time.monotonic(), seconds_queued()
        self._cpu, self._children = time.process_time(), _cpu_of_children()

    @property
    def cpu_seconds(self) -> float:
        return time.process_time() - self._cpu

    @property
    def seconds(self) -> float:
        """Give the CPU time so far, plus the time spent waiting for a disk or for other processes."""
        cpu, wall = self.cpu_seconds, time.monotonic() - self._wall
        if self._queued is None or (queued := seconds_queued()) is None:
            return max(cpu, wall / ASSUMED_LOAD)
        # A DataLoader worker that has ended cannot be asked, so it is taken to have queued at our own rate.
        family = 1 + (_cpu_of_children() - self._children) / cpu if cpu else 1
        return max(cpu, wall - family * (queued - self._queued))

    def is_past(self, seconds: float) -> bool:
        return time.monotonic() - self._wall > seconds and self.seconds > seconds


class TimeLimit(Stopwatch):
    """No case begins once `seconds` are used, and the case in hand is given up `overrun` seconds later."""

    def __init__(self, seconds: float = math.inf, overrun: float = 0) -> None:
        super().__init__()
        self.allowed, self.overrun = seconds, overrun

    @property
    def is_up(self) -> bool:
        return self.is_past(self.allowed)

    @property
    def is_overrun(self) -> bool:
        return self.is_past(self.allowed + self.overrun)


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def seconds_queued(pid: int | str = "self") -> float | None:
    """Give the time that a process has waited for a core, or None where the system does not tell."""
    try:
        _, waiting, turns = map(int, Path(_SCHEDULING.format(pid)).read_bytes().split()[:3])
    except (OSError, ValueError):
        return None
    return waiting / 1e9 if turns else None  # a kernel that keeps no count gives zeros


def queued_in_family(pid: int) -> dict[int, float]:
    return {member: seconds_queued(member) or 0 for member in family_of(pid)}


def family_of(pid: int) -> list[int]:
    """List a process and its descendants, such as DataLoader workers, where the system tells."""
    family = [pid]
    for member in family:
        with suppress(OSError):
            family += map(int, Path(f"/proc/{member}/task/{member}/children").read_bytes().split())
    return family
