"""Say that the recording has stopped."""

import os
import sys
from contextlib import suppress


def give_up(launch: str, error: BaseException) -> None:
    with suppress(OSError, ValueError):
        print(f"samplercheck: the recording stopped, and the run goes on: {error!r}", file=sys.stderr)
    with suppress(OSError):
        os.unlink(f"{launch}.whole")
