"""Read a process's file of trace format 1 as a recording of today's.

That format saw no model. Its counts of backward passes become a timeline, and what it knew of process groups
and wrappers becomes one weight for each rank, which is alike where the ranks are replicas.
"""

import json
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from . import layout
from .fingerprints import fingerprint
from .recordings import Block, Facts, Placement, RecordedPass, Recording, Run, Save, known_fields

STEPS, CONTENTS = b"S", b"C"
# The pass, its steps, the bytes of each row's index, content and fields, and whether the indices descend.
STEPS_HEAD, CONTENTS_HEAD = struct.Struct("<IHBBB?"), struct.Struct("<I")
STEP = struct.Struct("<IIIffHB")  # rows, tick, backward passes, clock, seconds waited, worker, flags
CONTENT_BYTES = 5


class Format1Reader:
    def __init__(self, path: Path) -> None:
        self.recording = Recording(path, format=1)
        self.feeds: dict[int, dict[str, Any]] = {}
        self.facts: list[dict[str, Any]] = []  # of each pass
        self.steps: list[
            tuple[int, int, int, int, int, int]
        ] = []  # tick, backwards, pass, rows, worker, flags
        self.n_rows: list[int] = []
        self.n_later: list[int] = []  # rows whose content came after their steps
        self.clocks: dict[int, float] = {}
        self.marks: list[tuple[Any, str, int, int | None]] = []  # what is placed by its tick and backwards
        self.rank: dict[str, Any] = {}
        self.weights: int | None = None
        self.backwards = 0

    def take(self, kind: bytes, payload: bytes, *_: int) -> None:
        if kind == STEPS:
            self._steps(payload)
        elif kind == CONTENTS:
            (number,), data = CONTENTS_HEAD.unpack_from(payload), payload[CONTENTS_HEAD.size :]
            self._keep(number, layout.HELD, Block(self.n_later[number], CONTENT_BYTES, len(data), data))
            self.n_later[number] += len(data) // CONTENT_BYTES
        elif kind == layout.EVENT:
            self._event(json.loads(payload))

    def _keep(self, number: int, column: int, block: Block) -> None:
        if block.size:
            self.recording.passes[number].blocks.setdefault(column, []).append(block)

    def _steps(self, payload: bytes) -> None:
        number, n_steps, index_width, content_width, n_fields, descends = STEPS_HEAD.unpack_from(payload)
        recorded, facts, start = (
            self.recording.passes[number],
            self.facts[number],
            STEPS_HEAD.size + n_steps * STEP.size,
        )
        steps = list(STEP.iter_unpack(payload[STEPS_HEAD.size : start]))
        n_rows, first = sum(step[0] for step in steps), self.n_rows[number]
        middle, end = start + n_rows * index_width, start + n_rows * (index_width + content_width)
        if end + n_rows * n_fields != len(payload) or max(index_width, content_width) > 8:
            raise ValueError("the frame's parts do not add up")
        seen = layout.OUT_OF_ORDER * descends
        for size, tick, backwards, clock, waited, worker, flags in steps:
            shuffles = (layout.DREW | layout.PICKED) * (
                facts.get("shuffles", False) and number not in self.clocks
            )
            self.steps.append((tick, backwards, number, size, worker, flags | seen | shuffles))
            recorded.waited += waited
            recorded.seconds = clock - self.clocks.setdefault(number, clock - waited)
        self.n_rows[number] += n_rows
        self._keep(number, layout.INDEX, Block(first, index_width, middle - start, payload[start:middle]))
        content = Block(first, content_width, end - middle, payload[middle:end])
        if recorded.facts.is_stream:
            self._keep(number, layout.WHOLE_ITEM, content)
        elif content.size:  # the lowest byte of an item's fingerprint is that of its label
            self._keep(number, layout.FIELD, content)
            self._keep(number, layout.FIELD + 1, Block(first, 1, n_rows, payload[middle:end:content_width]))
            recorded.fields = [["item", "array", []], ["label", "mark", []]]
        for at in range(n_fields):
            self._keep(number, layout.FIELD + at, Block(first, 1, n_rows, payload[end + at :: n_fields]))
            recorded.fields = [[str(at), "mark", []] for at in range(n_fields)]

    def _event(self, event: dict[str, Any]) -> None:
        recording, place = self.recording, (event["tick"], event["backwards"])
        self.backwards = max(self.backwards, event["backwards"])
        self.weights = event.get("weights") or self.weights
        match event["event"]:
            case "start":
                recording.started = float(event["time"])
            case "rank":
                self.rank, recording.leading_sizes = event, event.get("leading_sizes", [])
                known = known_fields(Placement, event)
                recording.placement = Placement(**known, has_group=True, time=recording.started)
            case "feed":
                self.feeds[event["number"]] = event["facts"]
            case "pass":
                self._begin(event)
            case "draws":
                recording.passes[event["number"]].draws[event["step"]] = event["generators"]
            case "end":
                recording.passes[event["number"]].ending = event["ending"]
                self.marks.append((recording.passes[event["number"]], "ended_at", *place))
            case "save":
                save = recording.saves[event["number"]] = Save(0, event["is_late"], False, {event["name"]})
                self.marks.append((save, "at", event["at"], None))
            case "saved":
                recording.saves[event["number"]].names.add(event["name"])
                recording.saves[event["number"]].contents.update(filter(None, [event["content"]]))
            case "load":
                recording.loads.append(event | {"is_state": event["by_torch"]})
                recording.has_loaded |= event["by_torch"]
            case "enough":
                recording.had_enough = True
            case "exit":
                recording.ending = "failed" if event["failed"] else "exited"

    def _begin(self, event: dict[str, Any]) -> None:
        stored = self.feeds[event["feed"]]
        facts = replace(
            Facts(**known_fields(Facts, stored)),
            shards=[[count, None] for count in stored.get("shards", ()) if count > 1],
            is_capped=bool(stored.get("is_capped") or stored.get("skips")),
            held_kind="array" if stored.get("contents") == "columns" else None,
            draws_freely=bool(stored.get("draws_freely") or stored.get("has_repeats")),
        )
        known = known_fields(RecordedPass, event) | {"fit": event.get("fit", 0)}
        recorded = RecordedPass(
            self.recording, facts, 0, event["feed"], is_cycled=event.get("cycled", False), **known
        )
        self.recording.passes.append(recorded)
        self.marks.append((recorded, "at", event["tick"], event["backwards"]))
        self.facts.append(stored)
        self.n_rows.append(0)
        self.n_later.append(0)

    def recording_so_far(self, run: Run) -> Recording:
        """Give what has been read as a recording of today's format.

        Each batch is followed by an empty entry for each backward pass, or several, before the next.
        """
        recording, entries, places, counted = self.recording, [], [], 0
        ends = [(tick, backwards) for _, name, tick, backwards in self.marks if name == "ended_at"]
        asks = [*self.steps, *((tick, backwards, -1, 0, 0, 0) for tick, backwards in ends)]
        for tick, backwards, number, size, worker, flags in [
            *sorted(asks),
            (2**62, self.backwards, -1, 0, 0, 0),
        ]:
            while counted < (backwards or 0):
                entries.append(
                    (layout.NOTHING, 0, count := min(255, (backwards or 0) - counted), 0, 0, 0, 0, 0)
                )
                counted += count
            places.append((tick, len(entries)))
            if number >= 0:
                entries.append((layout.BATCH, flags, 0, worker & 255, number, size, 0, 0))
        recording.entries = np.array(entries, layout.ENTRY_FIELDS)
        ticks, numbers = np.array(places).T
        for owner, name, tick, _ in self.marks:
            setattr(owner, name, int(numbers[np.searchsorted(ticks, tick)]))
        recording.find_steps()
        recording.has_saved = bool(recording.saves)
        recording.weighings = self._weighings()
        subsets = {recorded.facts.subset for recorded in recording.passes if recorded.facts.subset}
        missing = [
            name for name in subsets if not recording.path.with_name(f"{Path(str(name)).name}.rows").exists()
        ]
        run.damage += [
            text for name in missing if (text := f"{name}.rows is missing or torn") not in run.damage
        ]
        return recording

    def _weighings(self) -> dict[int, dict[int, tuple[tuple[int, ...], int]]]:
        replicas, is_sharded = self.rank.get("replicas"), self.rank.get("is_sharded")
        if replicas is not None or (is_sharded and not self.rank.get("groups")):
            weight = fingerprint(replicas)
            return {0: {1: ((weight,), 0), 2: ((weight,), 1)}}
        return {0: {1: ((self.weights,), 0)}} if self.weights and not is_sharded else {}
