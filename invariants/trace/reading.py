"""Read a stored trace. What is whole in a torn one is kept, and one that grows is read on from there."""

import json
import os
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..errors import CannotCheck
from . import layout
from .format_1 import Format1Reader
from .recordings import (
    Block,
    Facts,
    Insides,
    Launch,
    Lookups,
    Placement,
    RecordedPass,
    Recording,
    Run,
    Save,
    Site,
    known_fields,
)

ShowProgress = Callable[[float, str], None]  # the share that is done, and of what
SMALL_READ = 128  # bytes, that are read of each frame at first. Most of a file is rows, which are passed over
_EVENTS_OF_A_PASS = (
    "fields",
    "holds more",
    "altered",
    "insides",
    "draws",
    "ids",
    "lap",
    "cycled",
    "pace",
    "end",
)
_MALFORMED = (ValueError, KeyError, TypeError, IndexError, AttributeError, struct.error)


class _Torn(Exception):
    def __init__(self, is_cut_short: bool) -> None:
        self.is_cut_short = is_cut_short


def read(folder: Path, progress: ShowProgress = lambda *_: None) -> Run:
    return TraceReader(folder).read(progress)


class TraceReader:
    """This reads a stored trace. Without `checks_rows`, it reads no row until that is wanted."""

    def __init__(self, folder: Path, checks_rows: bool = True) -> None:
        self.folder, self.checks_rows = folder, checks_rows
        self.files: dict[Path, _File] = {}

    def read(self, progress: ShowProgress = lambda *_: None) -> Run:
        folder = self.folder
        if not folder.is_dir():
            raise CannotCheck(f"{folder} is no folder; give one that `watch --trace` has written")
        run, paths = Run([], {}), sorted(folder.glob("*.steps"))
        run.launches = read_launches(folder, run.damage)
        if not run.launches and not paths:
            raise CannotCheck(f"{folder} holds no trace; `watch --trace {folder} -- COMMAND` writes one")
        if any(not (folder / f"{name}.whole").exists() for name in run.launches):
            run.damage.append("a recorder stopped early, on a full disk or an error of its own")
        for at, path in enumerate(paths):
            progress(at / len(paths), "reading")
            if path not in self.files:
                self.files[path] = _File(path, self.checks_rows)
            if recording := self.files[path].read(run):
                run.recordings.append(recording)
        run.recordings.sort(key=lambda recording: recording.started)
        return run


def read_launches(folder: Path, damage: list[str]) -> dict[str, Launch]:
    launches = {}
    for path in sorted(folder.glob("launch-*.json")):
        try:
            values = json.loads(path.read_bytes())
            _require_format(path, values["format"])
            launch = Launch(**known_fields(Launch, values))
            if {type(launch.status), type(launch.batches), type(launch.epochs)} - {int, type(None)}:
                raise ValueError
        except CannotCheck:
            raise
        except (OSError, *_MALFORMED):
            damage.append(f"{path.name} is malformed, so nothing says how that command ended")
            launch = Launch()
        launches[path.stem] = launch
    return launches


def _require_format(path: Path, version: int) -> None:
    if version > layout.FORMAT:
        raise CannotCheck(
            f"{path} has trace format {version}, and this release reads up to {layout.FORMAT}; "
            "upgrade samplercheck"
        )


class _File:
    """This holds one process's files, and how far the main one has been read."""

    def __init__(self, path: Path, checks_rows: bool) -> None:
        self.path, self.checks_rows, self.offset = path, checks_rows, 0
        self.reader: _Reader | Format1Reader | None = None

    def read(self, run: Run) -> Recording | None:
        launch, name = run.launches.get(self.path.stem.rpartition("-")[0], Launch()), self.path.name
        try:
            with self.path.open("rb", buffering=0) as file:
                if not self.reader and not self._begin(file):
                    run.damage.append(f"{name} is no recording of samplercheck's")
                    return None
                self._read_on(file)
        except CannotCheck:
            raise
        except OSError as error:
            run.damage.append(f"{name} cannot be read: {error.strerror}")
        except (_Torn, *_MALFORMED) as error:
            # A run that is still going, or was killed, may well stop in the middle of a frame.
            is_expected = isinstance(error, _Torn) and error.is_cut_short and launch.status != 0
            (run.notes if is_expected else run.damage).append(f"{name} is torn; its whole part was judged")
        return self.reader.recording_so_far(run) if self.reader else None

    def _begin(self, file: BinaryIO) -> bool:
        header = b"".join(file.read(64).partition(b"\n")[:2])
        if not (found := re.fullmatch(re.escape(layout.MAGIC) + rb"(\d+)\n", header)):
            if layout.HEADER.startswith(header):
                raise _Torn(is_cut_short=True)
            return False
        _require_format(self.path, int(found[1]))
        self.reader = Format1Reader(self.path) if int(found[1]) == 1 else _Reader(self.path)
        self.offset = len(header)
        return True

    def _read_on(self, file: BinaryIO) -> None:
        assert self.reader
        for kind, payload, place, size in _frames(file, self.offset, self.checks_rows):
            self.reader.take(kind, payload, place, size)
            self.offset = place + size


def _frames(file: BinaryIO, place: int, checks_rows: bool = True) -> Iterator[tuple[bytes, bytes, int, int]]:
    """Give each frame's kind and payload, and where that lies in the file and how long it is."""
    number = file.fileno()
    end = os.fstat(number).st_size
    while place < end:
        if len(start := os.pread(number, SMALL_READ, place)) < layout.FRAME.size:
            raise _Torn(is_cut_short=True)
        kind, size, checksum = layout.FRAME.unpack_from(start)
        if (place := place + layout.FRAME.size) + size > end:
            raise _Torn(is_cut_short=True)
        payload = start[layout.FRAME.size :][:size]
        if kind != layout.ROWS or checks_rows:
            payload = payload if len(payload) == size else os.pread(number, size, place)
            if zlib.crc32(payload) != checksum:
                raise _Torn(is_cut_short=False)
        yield kind, payload, place, size
        place += size


class _Reader:
    def __init__(self, path: Path) -> None:
        self.recording = Recording(path)
        self.feeds: dict[int, Facts] = {}
        self.entries = bytearray()

    def take(self, kind: bytes, payload: bytes, place: int, size: int) -> None:
        if kind == layout.ROWS:
            number, first, column, width = layout.ROWS_HEAD.unpack_from(payload)
            block = Block(
                first, _checked_width(width), size - layout.ROWS_HEAD.size, place + layout.ROWS_HEAD.size
            )
            self.recording.passes[number].blocks.setdefault(column, []).append(block)
        elif kind == layout.TIMELINE:
            if not self._extend(self.entries, payload):
                raise _Torn(is_cut_short=False)
        elif kind == layout.EVENT:
            self._event(json.loads(payload.decode()))

    def _extend(self, entries: bytearray, payload: bytes) -> bool:
        """Give False where entries are missing before these. In a tail, an entry's last version counts."""
        first, time = layout.TIMELINE_HEAD.unpack_from(payload)
        start, new = first * layout.ENTRY.size, memoryview(payload)[layout.TIMELINE_HEAD.size :]
        if start > len(entries):
            return False
        # A tail may be older than the main file, and has no say there.
        n_settled = max(0, len(self.entries) - start)
        entries[start + n_settled : start + len(new)] = new[n_settled:]
        self.recording.last_seen = max(self.recording.last_seen, time)
        return True

    def _event(self, event: dict[str, Any]) -> None:
        recording = self.recording
        match event["event"]:
            case "start":
                recording.started = recording.last_seen = float(event["time"])
            case "rank":
                recording.placement = Placement(**known_fields(Placement, event))
            case "feed":
                self.feeds[event["number"]] = Facts(**known_fields(Facts, event["facts"]))
            case "pass":
                known = known_fields(RecordedPass, event)
                recording.passes.append(RecordedPass(recording, self.feeds[event["feed"]], **known))
            case kind if kind in _EVENTS_OF_A_PASS:
                _note_of_pass(recording.passes[event["number"]], event)
            case "site":
                recording.sites.append(Site(**known_fields(Site, event)))
            case "weights":
                weighing = tuple(event["leaves"]), event.get("collectives", 0)
                # A wrapper and its model count their calls apart, and one rank alone may call the second.
                recording.weighings.setdefault(event["model"], {}).setdefault(event["call"], weighing)
                if event.get("inputs"):
                    recording.leaf_inputs.setdefault(event["model"], event["inputs"])
            case "save":
                save = Save(event["at"], event["is_late"], event["is_state"], {event["name"]})
                recording.saves[event["number"]] = save
                recording.has_saved |= save.is_state
            case "saved":
                recording.saves[event["number"]].names.add(event["name"])
                recording.saves[event["number"]].contents.update(filter(None, [event["content"]]))
            case "has saved":
                recording.has_saved = True
            case "has loaded":
                recording.has_loaded = True
            case "load":
                recording.loads.append(event)
            case "wrote":
                recording.written += event["files"]
            case "unread":
                recording.unread.append(f"{event['error']} in {event['where']}")
            case "bad promise":
                recording.bad_promises.append(event["reason"])
            case "barrier":
                recording.n_barriers, recording.last_barrier = recording.n_barriers + 1, event["at"]
            case "enough":
                recording.had_enough = True
            case "exit":
                recording.ending = "failed" if event["failed"] else "exited"
                recording.last_seen = event["time"]

    def recording_so_far(self, _: Run) -> Recording:
        recording = self.recording
        for recorded in recording.passes:
            recorded.tail_blocks = {}
        entries = self.entries if recording.ending else self._with_tail(self.entries.copy())
        recording.entries = np.frombuffer(entries, layout.ENTRY_FIELDS, len(entries) // layout.ENTRY.size)
        recording.find_steps()
        for recorded in recording.passes:
            recorded.keep_steps_with_indices()
        return recording

    def _with_tail(self, entries: bytearray) -> bytearray:
        """Add the tail's entries, as far as they follow these. It may be emptied or cut at any moment."""
        path, passes = self.recording.path.with_suffix(".tail"), self.recording.passes
        try:
            with path.open("rb") as file:
                for kind, payload, _, _ in _frames(file, 0):
                    if kind == layout.TIMELINE and not self._extend(entries, payload):
                        break
                    if kind == layout.ROWS:
                        number, first, column, width = layout.ROWS_HEAD.unpack_from(payload)
                        data = payload[layout.ROWS_HEAD.size :]
                        block = Block(first, _checked_width(width), len(data), data)
                        passes[number].tail_blocks.setdefault(column, []).append(block)
        except (OSError, _Torn, *_MALFORMED):
            pass
        return entries


def _checked_width(width: int) -> int:
    if not 0 < width <= 8:
        raise _Torn(is_cut_short=False)
    return width


def _note_of_pass(recorded: RecordedPass, event: dict[str, Any]) -> None:
    match event["event"]:
        case "fields":
            recorded.fields, recorded.shapes, recorded.held_as = (
                event["fields"],
                event.get("shapes", []),
                event.get("held_as"),
            )
            recorded.has_items = event.get("has_items", False)
        case "insides":
            states = event["states"], event.get("batch_states", {})
            lookups = Lookups(*event.get("lookups", ()))
            recorded.insides.append(Insides(event["items"], event["replaced"], *states, lookups))
        case "holds more":
            recorded.n_held = event["rows"]
        case "altered":
            recorded.altered = event["were"]
        case "draws":
            recorded.draws[event["step"]] = event["generators"]
        case "ids":
            recorded.ids.append((event["first"], event["ids"]))
        case "lap":
            recorded.draws_of_laps = event["draws"]
        case "cycled":
            recorded.is_cycled = True
        case "pace":
            recorded.waited, recorded.seconds = event["of"]
        case "end":
            recorded.ending, recorded.ended_at = event["ending"], event["at"]
