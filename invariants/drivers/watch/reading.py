"""Reading a stored trace. What is whole in a torn one is kept."""

import json
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...errors import CannotCheck
from ...trace.model import Numbers
from . import layout
from .recordings import Facts, Placement, RecordedPass, Recording, Run, Save

Progress = Callable[[float, str], None]  # the share that is done, and of what
_MALFORMED = (ValueError, KeyError, TypeError, IndexError, AttributeError, struct.error)


class _Torn(Exception):
    def __init__(self, is_cut_short: bool) -> None:
        self.is_cut_short = is_cut_short


def read(folder: Path, progress: Progress = lambda *_: None) -> Run:
    if not folder.is_dir():
        raise CannotCheck(f"{folder} is no folder; give one that `watch --trace` has written")
    launches, files = read_launches(folder), sorted(folder.glob("*.steps"))
    if not launches and not files:
        raise CannotCheck(f"{folder} holds no trace; `watch --trace {folder} -- COMMAND` writes one")
    run = Run([], list(launches.values()))
    if any(not (folder / f"{name}.whole").exists() for name in launches):
        run.damage.append("a recorder stopped early, on a full disk or an error of its own")
    for at, file in enumerate(files):
        progress(at / len(files), "reading")
        launch = launches.get(file.stem.rpartition("-")[0], {})
        _read_process(file, run, has_ended=launch.get("status") == 0)
    for name in {each.facts.subset for one in run.recordings for each in one.passes if each.facts.subset}:
        try:
            bitmap = zlib.decompress((folder / f"{Path(name).name}.rows").read_bytes())
            run.subsets[name] = _narrowed(np.flatnonzero(np.unpackbits(np.frombuffer(bitmap, np.uint8))))
        except (OSError, zlib.error):
            run.damage.append(f"{name}.rows is missing or torn")
    run.recordings.sort(key=lambda each: each.started)
    return run


def read_launches(folder: Path) -> dict[str, dict[str, Any]]:
    launches = {}
    for file in sorted(folder.glob("launch-*.json")):
        try:
            launch = json.loads(file.read_bytes())
            version = int(launch["format"])
        except (OSError, *_MALFORMED):
            launch, version = {"status": None}, layout.FORMAT  # its recordings say what they are
        _require_format(file, version)
        launches[file.stem] = launch
    return launches


def _require_format(file: Path, version: int) -> None:
    if version > layout.FORMAT:
        raise CannotCheck(
            f"{file} has trace format {version}, and this release reads up to {layout.FORMAT}; "
            "upgrade samplercheck"
        )


def _read_process(path: Path, run: Run, has_ended: bool) -> None:
    reader = _Reader()
    try:
        with path.open("rb") as file:
            header = file.readline(64)
            if not (found := re.fullmatch(re.escape(layout.MAGIC) + rb"(\d+)\n", header)):
                if not layout.HEADER.startswith(header):
                    run.damage.append(f"{path.name} is no recording of samplercheck's")
                    return
                raise _Torn(is_cut_short=True)
            _require_format(path, int(found[1]))
            for kind, payload in _frames(file, path.stat().st_size):
                reader.take(kind, payload)
    except CannotCheck:
        raise
    except OSError as error:
        run.damage.append(f"{path.name} cannot be read: {error.strerror}")
    except (_Torn, *_MALFORMED) as error:
        # A run that is still going, or was killed, may well stop in the middle of a frame.
        is_expected = isinstance(error, _Torn) and error.is_cut_short and not has_ended
        (run.notes if is_expected else run.damage).append(f"{path.name} is torn; its whole part was judged")
    run.recordings.append(reader.finished())


def _frames(file: BinaryIO, size: int) -> Iterator[tuple[bytes, bytes]]:
    while head := file.read(layout.FRAME.size):
        if len(head) < layout.FRAME.size:
            raise _Torn(is_cut_short=True)
        kind, length, checksum = layout.FRAME.unpack(head)
        if len(payload := file.read(min(length, size))) < length:
            raise _Torn(is_cut_short=True)
        if zlib.crc32(payload) != checksum:
            raise _Torn(is_cut_short=False)
        yield kind, payload


@dataclass
class _Parts:
    """A pass's frames. Those of one width are joined before they are unpacked, which is much quicker."""

    steps: bytearray = field(default_factory=bytearray)
    indices: list[tuple[int, bytearray]] = field(default_factory=list)
    contents: list[tuple[int, bytearray]] = field(default_factory=list)
    later_contents: bytearray = field(default_factory=bytearray)
    fields: bytearray = field(default_factory=bytearray)


def _known(kind: Any, values: dict[str, Any]) -> dict[str, Any]:
    return {each.name: values[each.name] for each in fields(kind) if each.name in values}


class _Reader:
    def __init__(self) -> None:
        self.recording = Recording()
        self.feeds: dict[int, Facts] = {}
        self.parts: list[_Parts] = []

    def take(self, kind: bytes, payload: bytes) -> None:
        if kind == layout.STEPS:
            self._steps(payload)
        elif kind == layout.CONTENTS:
            (number,) = layout.CONTENTS_HEAD.unpack_from(payload)
            self.parts[number].later_contents += payload[layout.CONTENTS_HEAD.size :]
        elif kind == layout.EVENT:
            self._event(json.loads(payload))

    def _steps(self, payload: bytes) -> None:
        number, n_steps, index_width, content_width, n_fields, descends = layout.STEPS_HEAD.unpack_from(
            payload
        )
        start = layout.STEPS_HEAD.size + n_steps * layout.STEP.size
        steps, parts = payload[layout.STEPS_HEAD.size : start], self.parts[number]
        n_rows = sum(each[0] for each in layout.STEP.iter_unpack(steps))
        middle, end = start + n_rows * index_width, start + n_rows * (index_width + content_width)
        if end + n_rows * n_fields != len(payload) or max(index_width, content_width) > 8:
            raise _Torn(is_cut_short=False)
        parts.steps += steps
        parts.fields += payload[end:]
        _extend(parts.indices, index_width, payload[start:middle])
        _extend(parts.contents, content_width or 1, payload[middle:end] or bytes(n_rows))
        self.recording.passes[number].descends |= descends

    def _event(self, event: dict[str, Any]) -> None:
        recording = self.recording
        recording.backwards = max(recording.backwards, event["backwards"])
        match event["event"]:
            case "start":
                recording.started = float(event["time"])
            case "rank":
                recording.placement = Placement(**_known(Placement, event))
            case "feed":
                self.feeds[event["number"]] = Facts(**_known(Facts, event["facts"]))
            case "pass":
                known: dict[str, Any] = _known(RecordedPass, event) | {"weights": [event.get("weights")]}
                recording.passes.append(RecordedPass(recording, self.feeds[event["feed"]], **known))
                self.parts.append(_Parts())
            case "draws":
                recording.passes[event["number"]].draws[event["step"]] = event["generators"]
            case "end":
                recording.passes[event["number"]].end = event
                recording.passes[event["number"]].weights.append(event["weights"])
            case "save":
                recording.saves[event["number"]] = Save(event["at"], event["is_late"], {event["name"]})
            case "saved":
                recording.saves[event["number"]].names.add(event["name"])
                recording.saves[event["number"]].contents.update(filter(None, [event["content"]]))
            case "load":
                recording.loads.append(event)
            case "enough":
                recording.had_enough = True
            case "exit":
                recording.has_exited = not event["failed"]

    def finished(self) -> Recording:
        for each, parts in zip(self.recording.passes, self.parts, strict=True):
            each.steps = np.frombuffer(bytes(parts.steps), layout.STEP_FIELDS)
            each.indices, each.contents = _narrowed(_unpacked(parts.indices)), _unpacked(parts.contents)
            later = parts.later_contents[: len(each.contents) * layout.CONTENT_BYTES]
            del later[len(later) - len(later) % layout.CONTENT_BYTES :]
            each.contents[: len(later) // layout.CONTENT_BYTES] = _unpacked([(layout.CONTENT_BYTES, later)])
            each.fields = np.frombuffer(bytes(parts.fields), np.uint8).reshape(-1, layout.N_FIELDS)
            self.recording.backwards = int(each.steps["backwards"].max(initial=self.recording.backwards))
        return self.recording


def _extend(runs: list[tuple[int, bytearray]], width: int, data: bytes) -> None:
    if runs and runs[-1][0] == width:
        runs[-1][1].extend(data)
    elif width:
        runs.append((width, bytearray(data)))


def _unpacked(runs: list[tuple[int, bytearray]]) -> Numbers:
    numbers, at = np.zeros((sum(len(data) // width for width, data in runs), 8), np.uint8), 0
    for width, data in runs:
        numbers[at : at + len(data) // width, :width] = np.frombuffer(data, np.uint8).reshape(-1, width)
        at += len(data) // width
    return numbers.view("<i8").ravel()


def _narrowed(numbers: Numbers) -> Numbers:
    return numbers.astype(np.int32) if not len(numbers) or np.abs(numbers).max() < 2**31 else numbers
