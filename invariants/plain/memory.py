"""Measuring peak memory."""

import gc
import re
import sys
import tracemalloc
from collections import deque
from collections.abc import Callable
from itertools import repeat
from pathlib import Path
from typing import Any

MEGABYTE = 2**20


def process_bytes(field: str) -> int:
    """A figure of /proc/self/status, which only Linux has."""
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 if found else 0


def peak_bytes(new_pass: Callable[[], Any], steps: int) -> int:
    """The most that building a sampler and taking some steps adds at any moment."""
    untraced = 0
    if "torch" in sys.modules and sys.platform == "linux":
        # tracemalloc cannot see tensors. Resident memory can, give or take some megabytes.
        Path("/proc/self/clear_refs").write_text("5")
        resident = process_bytes("VmRSS")
        deque(map(next, repeat(new_pass(), steps)), maxlen=0)
        untraced = process_bytes("VmHWM") - resident - 16 * MEGABYTE
    gc.collect()
    tracemalloc.start()
    try:
        deque(map(next, repeat(new_pass(), steps)), maxlen=0)
        traced = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    return untraced if untraced > 2 * traced else traced


def megabytes(size: float) -> str:
    return f"{size / MEGABYTE:.1f} MB"
