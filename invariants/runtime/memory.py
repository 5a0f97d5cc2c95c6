"""Measure peak memory."""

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
    """Read a figure of /proc/self/status. It is 0 off Linux, or where a sandbox leaves it out."""
    try:
        found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text(errors="replace"))
    except OSError:
        return 0
    return int(found[1]) * 1024 if found else 0


def traced_bytes(new_pass: Callable[[], Any], steps: int) -> int:
    gc.collect()
    tracemalloc.start()
    try:
        deque(map(next, repeat(new_pass(), steps)), maxlen=0)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def peak_bytes(new_pass: Callable[[], Any], steps: int) -> int:
    """Give the peak memory of building a sampler and taking some steps, with that of its tensors."""
    if "torch" not in sys.modules:
        return traced_bytes(new_pass, steps)
    from .tensors import TracedTensors

    with TracedTensors():
        return traced_bytes(new_pass, steps)


def megabytes(size: float) -> str:
    return f"{size / MEGABYTE:.1f} MB"
