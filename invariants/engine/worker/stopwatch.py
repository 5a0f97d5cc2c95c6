"""Time spent, as far as possible whatever else the machine is doing."""

import time


class Stopwatch:
    def __init__(self) -> None:
        self._cpu, self._wall = time.process_time(), time.monotonic()

    @property
    def seconds(self) -> float:
        """CPU time, unless most of the time goes in waiting."""
        return max(time.process_time() - self._cpu, (time.monotonic() - self._wall) / 6)
