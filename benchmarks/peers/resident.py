"""Measuring resident memory, for the peers whose native code tracemalloc cannot see."""

import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any

from samplercheck.invariants.runtime.memory import process_bytes


def forget_peak() -> bool:
    """Reset the peak of resident memory, and say whether that worked. Under gVisor it does not."""
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return False
    return True


def resident_bytes(work: Callable[[], Any]) -> int:
    """Give the most that `work` adds to resident memory.

    Under a peak that stays, only what its result holds.
    """
    gc.collect()  # or garbage that is freed meanwhile would hide what is added
    forget_peak()
    before, old_peak = process_bytes("VmRSS"), process_bytes("VmHWM")
    _held = work()
    peak = process_bytes("VmHWM")
    return (peak if peak > old_peak else process_bytes("VmRSS")) - before
