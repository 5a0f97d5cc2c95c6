"""One process's recording: its file, and the counters that order what it does."""

import atexit
import json
import os
import sys
import time
import zlib
from collections.abc import Callable
from functools import wraps
from multiprocessing.util import Finalize
from threading import RLock, local
from typing import Any, ParamSpec, TypeVar

from .. import layout
from .failure import give_up

P = ParamSpec("P")
T = TypeVar("T")
# Read now, since the script may change its environment.
LAUNCH = os.environ.get(layout.LAUNCH, "")
MOST_BATCHES, MOST_EPOCHS = (int(os.environ.get(name, 0)) for name in (layout.BATCHES, layout.EPOCHS))
fetching = local()  # its `is_busy` says that this thread is making a batch


class Process:
    def __init__(self) -> None:
        self.is_on = bool(LAUNCH)
        self.lock = RLock()  # loaders may be read by several threads
        self.file: int | None = None
        self.began = time.perf_counter()
        self.ticks = self.backwards = self.n_passes = 0
        self.tick_of_backward = 0  # the count of ticks at the latest backward pass
        self.thread_of_backward = 0
        self.latest: Any = None  # the pass that delivered the latest batch, under --epochs
        self.fit = 0  # another optimizer means another model, as in a sweep or a fold
        self.unwritten: dict[int, Callable[[], None]] = {}  # what writes the steps that each pass holds back
        self.unread: dict[int, Callable[[], None]] = {}  # and what writes the contents of their rows
        self.told: dict[str, Any] = {}  # the latest event of each kind that describes the process
        self.feeds: dict[str, int] = {}
        self.at_exit: list[Callable[[], None]] = []

    def event(self, kind: str, **facts: Any) -> None:
        counters = {"tick": self.ticks, "backwards": self.backwards}
        text = json.dumps({"event": kind, **counters, **facts}, separators=(",", ":"))
        self.write(layout.EVENT, text.encode())

    def describe(self, kind: str, **facts: Any) -> None:
        if self.told.get(kind) != facts:
            self.told[kind] = facts
            self.event(kind, **facts)

    def feed_number(self, facts: dict[str, Any]) -> int:
        """A feed is described once, though its loader is built again and again."""
        key = json.dumps(facts)
        if key not in self.feeds:
            if len(self.feeds) >= 256:
                del self.feeds[next(iter(self.feeds))]
            self.feeds[key] = self.n_passes
            self.event("feed", number=self.n_passes, facts=facts)
        return self.feeds[key]

    def write(self, kind: bytes, payload: bytes) -> None:
        """Unbuffered, so that a process that hangs or is killed loses nothing."""
        if self.file is None:
            self.file = os.open(
                f"{LAUNCH}-{os.urandom(6).hex()}.steps", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666
            )
            self._append(layout.HEADER)
            self.event("start", time=time.time())
            atexit.register(self.finish)
            Finalize(None, self.finish, exitpriority=0)  # a child of multiprocessing may skip atexit
        self._append(layout.FRAME.pack(kind, len(payload), zlib.crc32(payload)) + payload)

    def _append(self, data: bytes) -> None:
        while data and self.file is not None:
            data = data[os.write(self.file, data) :]

    def flush_steps(self) -> None:
        for write in list(self.unwritten.values()):
            write()

    def flush(self) -> None:
        self.flush_steps()
        for write in list(self.unread.values()):
            write()

    def finish(self) -> None:
        guarded(self._finish)()

    def _finish(self) -> None:
        if self is current():
            self.flush()
            for each in self.at_exit:
                each()
            self.event("exit", failed=hasattr(sys, "last_value"))
            self.is_on = False


_current = Process()


def current() -> Process:
    return _current


def _start_afresh() -> None:
    global _current
    if _current.file is not None:
        os.close(_current.file)
    _current = Process()


os.register_at_fork(after_in_child=_start_afresh)


def guarded(function: Callable[P, T]) -> Callable[P, T | None]:
    """An error in it stops the recording, and never the run."""

    @wraps(function)
    def guard(*arguments: P.args, **options: P.kwargs) -> T | None:
        process = _current
        if not process.is_on:
            return None
        try:
            with process.lock:
                return function(*arguments, **options)
        except Exception as error:
            process.is_on = False
            give_up(LAUNCH, error)
            return None

    return guard
