"""Time spent, as far as possible whatever else the machine is doing."""

import time
from pathlib import Path

_QUEUED = Path("/proc/self/schedstat")  # its second figure is the time spent waiting for a core
_IS_QUEUE_KNOWN = _QUEUED.exists()


class Stopwatch:
    def __init__(self) -> None:
        self._cpu, self._wall, self._queued = time.process_time(), time.monotonic(), _queued()

    @property
    def seconds(self) -> float:
        """CPU time, and time spent waiting for a disk or for other processes."""
        cpu, wall = time.process_time() - self._cpu, time.monotonic() - self._wall
        if wall < 0.5:
            return cpu  # not worth reading a file for
        return max(cpu, wall - (_queued() - self._queued) if _IS_QUEUE_KNOWN else wall / 3)


def _queued() -> float:
    return int(_QUEUED.read_bytes().split()[1]) / 1e9 if _IS_QUEUE_KNOWN else 0
