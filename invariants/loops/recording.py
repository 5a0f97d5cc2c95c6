"""Switch the recorder on in a rank's process, and read back what it stored of each pass."""

import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import numpy as np

from ..history.roles import Use
from ..history.stretches import Stretch
from ..history.traces import trace_of_runs
from ..trace.feeds import TRAINING, FeedTrace
from ..trace.reading import read as read_trace
from ..trace.recordings import Placement, RecordedPass
from ..watch.launching import BOOT, recording_variables

if TYPE_CHECKING:
    from ..recorder.loops import LoopRecorder
    from .rows.reads import Read


@cache
def load_recorder(folder: Path) -> Any:
    """Import the recorder under its second name, as a copy with options of its own. Nothing is hooked yet."""
    with (
        patch.dict(os.environ, recording_variables(folder / "launch", {})),
        patch("sys.path", [str(BOOT), *sys.path]),
    ):
        return import_module("_samplercheck.recorder.loops")


def start_recorder(module: Any, folder: Path, rank: int) -> "LoopRecorder":
    """Hook this process, and set the environment by which workers that are not forked hook themselves."""
    is_hooked = "_samplercheck.recorder.startup" in sys.modules  # as when `watch` runs this check
    os.environ.update(recording_variables(folder / "launch", {}))
    sys.path.append(str(BOOT))
    if not is_hooked:
        import_module("_samplercheck.recorder.startup").hook_libraries_on_import()
    recorder: LoopRecorder = module.LoopRecorder(str(folder / f"rank-{rank}"))
    return recorder


def recorded_traces(epochs: Sequence[Sequence["Read"]]) -> list[FeedTrace]:
    """Give a trace for each feed that these passes read, with the role and the epochs that the loop had."""
    world_size = len(epochs[0])
    recordings = {one.path.stem: one for one in read_trace(epochs[0][0].stem.parent).recordings}
    for rank in range(world_size):
        recordings[f"rank-{rank}"].placement = Placement(rank, world_size)
    found = [[_stretches(recordings[f"rank-{read.rank}"].passes, read) for read in ranks] for ranks in epochs]
    n_feeds = min(len(stretches) for ranks in found for stretches in ranks)
    return [
        trace_of_runs([[[stretches[feed] for stretches in ranks] for ranks in found]])
        for feed in range(n_feeds)
    ]


def generators_in(trace: FeedTrace) -> dict[str, bool]:
    """Give each generator that was drawn from for its rows, with whether a stream may order them by it."""
    steps = (draws for one in trace.passes for draws in one.generators.values())
    found = {name: may_order for draws in steps for name, (_, may_order) in draws.items()}
    return {name: found[name] and trace.facts.is_stream for name in sorted(found)}


def _stretches(passes: list[RecordedPass], read: "Read") -> list[Stretch]:
    """Give what each feed delivered in this pass.

    An iterator may span epochs, and an epoch several loaders. Those are listed in the order of building.
    """
    found: dict[int, list[Stretch]] = defaultdict(list)
    for one in (one for one in passes if one.facts.site is None):
        start, stop = np.searchsorted(one.steps, read.entries).tolist()
        if start < stop:
            found[one.loader or 0].append(Stretch.of(one, _trained_on(one)).part(slice(start, stop)))
    stretches = []
    for _, (first, *again) in sorted(found.items()):
        # Beside others, a loader may be left early or be cycled, and so need not end with the epoch.
        ends_with_it = not again and (len(found) == 1 or first.ending == "finished")
        stretches.append(replace(first, ending=read.whole.ending if ends_with_it else "left"))
    return stretches


def _trained_on(one: RecordedPass) -> Use:
    """Count every batch as trained on as soon as it is delivered, since the loop has no model."""
    return Use(TRAINING, one.steps, gap=1)
