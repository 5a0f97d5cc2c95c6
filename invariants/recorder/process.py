"""Keep one process's recording: its files, and its timeline of batches, calls and updates."""

import atexit
import json
import os
import sys
import time
import zlib
from collections.abc import Callable
from itertools import starmap
from multiprocessing.util import Finalize
from threading import RLock
from typing import Any, Protocol

from ..trace import layout
from . import devices
from .failure import give_up
from .options import LAUNCH

# A block is written once any of these is reached. Larger blocks are cheaper to hash, and to read.
BLOCK_ROWS, BLOCK_ENTRIES, BLOCK_SECONDS = 16384, 2048, 5.0
TAIL_SECONDS = 0.5  # that a step may wait, where nothing that could hang follows it
MOST_BACKWARDS = 255  # that one entry can count
OWNER_ONLY = 0o600  # a short, guessable row can be confirmed from its fingerprint
Entry = list[int]


class BufferedPass(Protocol):
    """This is a pass that holds back numbers of its rows."""

    def tail_frames(self) -> list[bytes]: ...

    def block_frames(self) -> list[bytes]: ...


def frame(kind: bytes, payload: bytes) -> bytes:
    return layout.FRAME.pack(kind, len(payload), zlib.crc32(payload)) + payload


class Process:
    def __init__(self) -> None:
        self.is_on = bool(LAUNCH)
        self.lock = RLock()  # loaders may be read by several threads
        self.stem = f"{LAUNCH}-{os.urandom(6).hex()}"
        self.files: tuple[int, int] | None = None  # the main file, and the tail
        self.entries: list[Entry] = []  # those that the main file lacks
        self.n_written = self.n_in_tail = 0
        self.unanswered = devices.NO_ENTRY  # the first entry in the tail that a device has yet to fill in
        self.n_held_rows = 0
        self.sources: dict[int, BufferedPass] = {}
        self.tail_at = self.block_at = time.monotonic()
        self.backwards = self.updates = self.n_passes = self.n_batches = 0
        self.latest_pass = -1  # of a loader, that gave the latest batch
        self.new_backwards = 0  # since the last entry
        self.is_alone = True
        self.told: dict[str, Any] = {}  # the latest event of each kind that describes the process
        self.feeds: dict[str, int] = {}

    @property
    def n_entries(self) -> int:
        return self.n_written + len(self.entries)

    @property
    def has_trained(self) -> bool:
        return bool(self.backwards or self.updates)

    def add(self, kind: int, flags: int = 0, source: int = 0, value: int = 0, worker: int = 0) -> Entry:
        """Give the entry, whose last three numbers may be filled in once a device has answered."""
        entry = [kind, flags, self.new_backwards, worker & 255, source, value, 0, 0]
        self.new_backwards = 0
        self.entries.append(entry)
        return entry

    def add_backward(self) -> None:
        self.backwards += 1
        self.new_backwards += 1
        if self.new_backwards == MOST_BACKWARDS:
            self.add(layout.NOTHING)

    def event(self, kind: str, **facts: Any) -> None:
        if self.new_backwards:
            self.add(layout.NOTHING)
        self.write_tail()  # an event never refers to entries that a kill could lose
        self._write(0, self.event_frame(kind, **facts))

    def event_frame(self, kind: str, **facts: Any) -> bytes:
        text = json.dumps({"event": kind, "at": self.n_entries, **facts}, separators=(",", ":"))
        return frame(layout.EVENT, text.encode())

    def describe(self, kind: str, **facts: Any) -> None:
        """Write the event only if it says something new."""
        if self.told.get(kind) != facts:
            self.told[kind] = facts
            self.event(kind, **facts)

    def feed_number(self, facts: dict[str, Any]) -> int:
        """Give a feed's number. It is described once, though its loader is built again and again."""
        key = json.dumps(facts)
        if key not in self.feeds:
            if len(self.feeds) >= 256:
                del self.feeds[next(iter(self.feeds))]
            self.feeds[key] = self.n_passes
            self.event("feed", number=self.n_passes, facts=facts)
        return self.feeds[key]

    def write_what_is_due(self, is_urgent: bool = False) -> None:
        """Write what has been held for long enough.

        `is_urgent` says that a collective may follow, which can hang the process for good.
        """
        now = time.monotonic()
        is_full = self.n_held_rows >= BLOCK_ROWS or len(self.entries) >= BLOCK_ENTRIES
        if is_full or now > self.block_at + BLOCK_SECONDS:
            self.write_block()
        elif is_urgent or now > self.tail_at + TAIL_SECONDS:
            self.write_tail()

    def write_tail(self) -> None:
        if self.n_in_tail < len(self.entries):
            devices.collect()
            frames = [data for source in self.sources.values() for data in source.tail_frames()]
            # Entries that a device has filled in since they were written are written again.
            unanswered = devices.first_waiting_entry()
            start, stop = self.unanswered - self.n_written, min(unanswered - self.n_written, self.n_in_tail)
            if 0 <= start < stop:
                frames.append(self._timeline_frame(start, stop))
            self.unanswered = unanswered
            frames.append(self._timeline_frame(self.n_in_tail, len(self.entries)))
            self.n_in_tail, self.tail_at = len(self.entries), time.monotonic()
            self._write(1, b"".join(frames))

    def write_block(self) -> None:
        """Write all that is held to the main file. Entries that wait for a device stay in the tail."""
        devices.collect()
        sources, self.sources = self.sources, {}
        frames = [data for source in sources.values() for data in source.block_frames()]
        n_ready = min(self.n_entries, devices.first_waiting_entry()) - self.n_written
        if n_ready > 0:
            frames.append(self._timeline_frame(0, n_ready))
            del self.entries[:n_ready]
            self.n_written += n_ready
        self.n_in_tail, self.n_held_rows, self.block_at = 0, 0, time.monotonic()
        self._write(0, b"".join(frames))
        if self.files:
            os.ftruncate(self.files[1], 0)
        self.write_tail()

    def _timeline_frame(self, start: int, stop: int) -> bytes:
        head = layout.TIMELINE_HEAD.pack(self.n_written + start, time.time())
        return frame(layout.TIMELINE, head + b"".join(starmap(layout.ENTRY.pack, self.entries[start:stop])))

    def _write(self, which: int, data: bytes) -> None:
        """Append to a file, unbuffered. One that cannot be written stops the recording, and never the run."""
        try:
            if data and self.is_on and not self.files:
                self._open()
            while data and self.is_on and self.files:
                data = data[os.write(self.files[which], data) :]
        except OSError as error:
            self.is_on = False
            give_up(LAUNCH, error)

    def _open(self) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND
        main, tail = (os.open(self.stem + ending, flags, OWNER_ONLY) for ending in (".steps", ".tail"))
        self.files = main, tail
        self._write(0, layout.HEADER + self.event_frame("start", time=time.time()))
        atexit.register(self.finish)
        Finalize(None, self.finish, exitpriority=0)  # a child of multiprocessing may skip atexit

    def finish(self, has_failed: bool = False) -> None:
        if self is not current() or not self.is_on or not (self.files or self.entries):
            return
        with self.lock:
            devices.wait()
            for settle in at_exit:
                settle()
            if self.new_backwards:
                self.add(layout.NOTHING)
            self.write_block()
            self.event("exit", failed=has_failed or _ends_in_an_error(), time=time.time())
            if self.is_on and os.path.exists(f"{self.stem}.tail"):
                os.unlink(f"{self.stem}.tail")
            self.is_on = False


def _ends_in_an_error() -> bool:
    """Say whether this process is failing.

    A child of multiprocessing is finished while its error, or its call of `sys.exit`, is under way.
    """
    error = sys.exception()
    return hasattr(sys, "last_value") or bool(error.code if isinstance(error, SystemExit) else error)


at_exit: list[Callable[[], Any]] = []  # what each source of evidence has left to write
at_fork: list[Callable[[], Any]] = [devices.forget]  # what it has to forget in a child
_current = Process()


def current() -> Process:
    return _current


def _start_afresh() -> None:
    global _current
    for file in _current.files or ():
        os.close(file)
    _current = Process()
    for forget in at_fork:
        forget()


def _finishing(leave: Callable[[int], Any]) -> Callable[[int], Any]:
    def finish_and_leave(status: int) -> Any:
        try:
            _current.finish(has_failed=bool(status))
        finally:
            leave(status)

    finish_and_leave.__module__, finish_and_leave.__qualname__ = "os", "_exit"  # by which pickle finds it
    return finish_and_leave


if LAUNCH:
    os.register_at_fork(after_in_child=_start_afresh)
    os._exit = _finishing(os._exit)  # type: ignore[assignment]
