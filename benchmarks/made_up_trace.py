"""This writes the trace of one sound epoch of DDP, for more ranks than a machine can run."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from samplercheck.invariants.trace import layout
from samplercheck.invariants.trace.fingerprints import mixed
from samplercheck.invariants.trace.recordings import Launch
from samplercheck.invariants.watch import launching

BATCH, BLOCK_STEPS = 64, 256
STRIDE = 2_654_435_761  # a prime, so that its multiples go through all rows


def write_trace(folder: Path, n_rows: int, n_ranks: int) -> int:
    """Gives the steps of each rank. A row has an index, a fingerprint and one of ten labels."""
    stem, n_steps = launching.begin(folder, Launch(status=0)), n_rows // n_ranks // BATCH
    for rank in range(n_ranks):
        with open(f"{stem}-{rank}.steps", "wb") as file:
            file.write(layout.HEADER)
            file.writelines(_frames(rank, n_ranks, n_steps))
    return n_steps


def _frame(kind: bytes, payload: bytes) -> bytes:
    return layout.FRAME.pack(kind, len(payload), zlib.crc32(payload)) + payload


def _event(kind: str, at: int = 0, **facts: Any) -> bytes:
    return _frame(layout.EVENT, json.dumps({"event": kind, "at": at, **facts}).encode())


def _frames(rank: int, n_ranks: int, n_steps: int) -> list[bytes]:
    size = n_steps * BATCH * n_ranks
    facts = {"line": "train.py:1", "callers": 0, "dataset": "Rows", "size": size, "bases": [[0, 0, size, 1]]}
    facts |= {
        "samplers": ["DistributedSampler"],
        "is_stock": True,
        "shards": [[n_ranks, rank]],
        "held_kind": "array",
    }
    frames = [
        _event("start", time=0),
        _event("rank", rank=rank, world_size=n_ranks, has_group=True),
        _event("feed", number=0, facts=facts),
        _event("pass", number=0, feed=0, loader=1),
        _event("fields", number=0, fields=[["x", "array", [BATCH, 16]], ["y", "number", [BATCH]]], held_as=0),
        _event("site", number=0, line="train.py:2", model=2, shape=[BATCH, 16]),
        *(_event("weights", model=2, call=call, leaves=[call], collectives=call) for call in (1, 2)),
    ]
    rows = (np.arange(rank, size, n_ranks, dtype=np.uint64) * np.uint64(STRIDE)) % np.uint64(size)
    contents = mixed(rows) >> np.uint64(24)
    columns = {
        layout.INDEX: rows,
        layout.FIELD: contents,
        layout.FIELD + 1: contents % np.uint64(10) + np.uint64(1),
    }
    entries = _entries(contents[::BATCH])
    for step in range(0, n_steps, BLOCK_STEPS):
        for column, numbers in columns.items():
            part = numbers[step * BATCH : (step + BLOCK_STEPS) * BATCH]
            width = (int(part.max()).bit_length() + 7) // 8
            data = part.view(np.uint8).reshape(-1, 8)[:, :width].tobytes()
            frames.append(_frame(layout.ROWS, layout.ROWS_HEAD.pack(0, step * BATCH, column, width) + data))
        head = layout.TIMELINE_HEAD.pack(3 * step, 0)
        frames.append(_frame(layout.TIMELINE, head + entries[step : step + BLOCK_STEPS].tobytes()))
    end = 3 * n_steps
    return [
        *frames,
        _event("end", end, number=0, ending="finished"),
        _event("exit", end, failed=False, time=1),
    ]


def _entries(signatures: Any) -> Any:
    """Gives a batch, a call and an update for each step."""
    entries, steps = np.zeros((len(signatures), 3), layout.ENTRY_FIELDS), np.arange(len(signatures))
    entries["kind"], entries["source"] = [layout.BATCH, layout.CALL, layout.UPDATE], [0, 0, 2]
    entries["flags"][:, 0] = layout.OUT_OF_ORDER | layout.DREW | layout.PICKED
    entries["value"] = np.column_stack([np.full(len(steps), BATCH), steps + 1, steps + 2])
    entries["first"][:, :2] = signatures[:, None].astype(np.uint32)
    entries["backwards"][:, 2] = 1
    return entries
