"""Handle the signals and the output streams of the command's own process."""

import io
import math
import signal
import sys
import threading
import time
from typing import Any, TextIO

SECONDS_TO_REPORT = 2


def take_over() -> None:
    sys.stdout, sys.stderr = _sturdy(sys.stdout), _sturdy(sys.stderr)
    last = -math.inf

    def interrupt(*_: object) -> None:
        # `timeout` and CI runners send a signal twice, and the second must not cost the report.
        nonlocal last
        if time.monotonic() > last + SECONDS_TO_REPORT:
            last = time.monotonic()
            raise KeyboardInterrupt

    def unraisable(lost: Any) -> None:
        # Python drops what a finaliser raises, and a signal may land in one. So it is sent again.
        nonlocal last
        if lost.exc_type is not KeyboardInterrupt:
            sys.__unraisablehook__(lost)
            return
        last = -math.inf
        threading.Timer(0.01, signal.raise_signal, [signal.SIGTERM]).start()

    sys.unraisablehook = unraisable
    signal.signal(signal.SIGTERM, interrupt)
    for number in (signal.SIGINT, getattr(signal, "SIGHUP", signal.SIGINT)):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as it is in a background job, or under nohup
            signal.signal(number, interrupt)


class _Output(io.FileIO):
    """A reader that leaves early, as `head` does, changes neither the reports nor the exit status."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def _sturdy(stream: TextIO) -> TextIO:
    raw = _Output(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, "backslashreplace", line_buffering=True)
