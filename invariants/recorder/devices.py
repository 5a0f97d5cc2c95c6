"""Read a few numbers of a tensor on an accelerator, with no wait for the device.

The numbers are copied behind the work that is queued there, and are handed over once they have arrived.
"""

import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..runtime.torch_private import without_dispatch_modes
from ..trace.plain import address_of, is_of_jax

WITH_EVENTS = ("cuda", "xpu")  # other kinds of device cannot say when a copy is done, and are not read
MOST_WAITING = 4096  # copies. A device that is further behind hangs, and then nothing more is read
NO_ENTRY = sys.maxsize  # for a copy that no entry waits for
MOST_SECONDS = 5.0  # that the end of a process waits for a device


class _Copy(NamedTuple):
    entry: int  # of the timeline, which must not reach the main file before this has arrived
    has_arrived: Callable[[], bool]
    hand_over: Callable[[], Any]


_waiting: deque[_Copy] = deque()
capturing: set[int] = set()  # the threads that capture a graph, which a copy or a query would break


def read(tensor: Any, choose: Callable[[Any], Any], take: Callable[[Any], Any], entry: int) -> bool:
    """Have `choose` pick numbers on the device. If this gives True, `take` later gets their copy."""
    if len(_waiting) >= MOST_WAITING:
        return False
    if is_of_jax(tensor):
        return _read_of_jax(tensor, choose, take, entry)
    if (device := tensor.device).type not in WITH_EVENTS or not address_of(tensor):
        return False
    backend = getattr(sys.modules["torch"], device.type)
    is_captured = getattr(backend, "is_current_stream_capturing", bool)  # by a library of its own, too
    if capturing or is_captured():
        return False
    with without_dispatch_modes():
        copy = choose(tensor.detach()).to("cpu", non_blocking=True)
    event = backend.Event()
    event.record(backend.current_stream(device.index))
    _waiting.append(_Copy(entry, lambda: not is_captured() and event.query(), partial(take, copy)))
    return True


def _read_of_jax(array: Any, choose: Callable[[Any], Any], take: Callable[[Any], Any], entry: int) -> bool:
    if not array.is_fully_addressable:
        return False
    # JAX would leave the host's copy on the user's array, which may be donated too.
    copy = choose(array).copy()
    copy.copy_to_host_async()
    _waiting.append(_Copy(entry, copy.is_ready, lambda: take(np.asarray(copy))))
    return True


def after_copies(note: Callable[[], Any], entry: int) -> None:
    """Have `note` called once all that was asked for so far has arrived."""
    if not _waiting:
        note()
    elif len(_waiting) < MOST_WAITING:
        _waiting.append(_Copy(entry, lambda: True, note))


def collect() -> None:
    while _waiting and not capturing and _waiting[0].has_arrived():
        _waiting.popleft().hand_over()


def first_waiting_entry() -> int:
    """Give the first entry that a copy is awaited for. Copies are asked for in the order of their entries."""
    return next((copy.entry for copy in _waiting if copy.entry != NO_ENTRY), NO_ENTRY)


def wait() -> None:
    """Wait for the copies as the process ends, but not for a device that hangs or has failed."""
    deadline = time.monotonic() + MOST_SECONDS
    with suppress(RuntimeError):
        while _waiting and time.monotonic() < deadline:
            collect()
            time.sleep(0.001)
    _waiting.clear()


def forget() -> None:
    """Forget the copies after a fork.

    A fork must not free its parent's events and pinned memory, since it cannot use the device.
    """
    global _waiting
    _inherited.append(_waiting)
    _waiting = deque()
    capturing.clear()


_inherited: list[deque[_Copy]] = []
