"""Time spent, as far as possible whatever else the machine is doing."""

import time
from contextlib import suppress
from pathlib import Path

_SCHEDULING = "/proc/{}/schedstat"


class Stopwatch:
    def __init__(self) -> None:
        self._cpu, self._wall, self._queued = time.process_time(), time.monotonic(), seconds_queued()

    @property
    def seconds(self) -> float:
        """CPU time, and time spent waiting for a disk or for other processes."""
        cpu, wall = time.process_time() - self._cpu, time.monotonic() - self._wall
        if wall < 0.5:
            return cpu  # not worth reading a file for
        if self._queued is None or (queued := seconds_queued()) is None:
            return max(cpu, wall / 3)
        return max(cpu, wall - (queued - self._queued))

    def is_past(self, seconds: float) -> bool:
        return time.monotonic() - self._wall > seconds and self.seconds > seconds


def seconds_queued(pid: int | str = "self") -> float | None:
    """Spent waiting for a core, where the system tells."""
    try:
        _, waiting, turns = map(int, Path(_SCHEDULING.format(pid)).read_bytes().split()[:3])
    except (OSError, ValueError):
        return None
    return waiting / 1e9 if turns else None  # a kernel that keeps no count gives zeros


def queued_in_family(pid: int) -> dict[int, float]:
    return {each: seconds_queued(each) or 0 for each in family_of(pid)}


def family_of(pid: int) -> list[int]:
    """A process and its descendants, such as DataLoader workers, where the system tells."""
    family = [pid]
    for each in family:
        with suppress(OSError):
            family += map(int, Path(f"/proc/{each}/task/{each}/children").read_bytes().split())
    return family
