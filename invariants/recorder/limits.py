"""Shorten a run, for `--epochs` and `--batches`."""

import _thread
import dis
import os
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from glob import escape, glob
from typing import Any
from weakref import WeakSet

from ..trace import layout
from . import promised, ranks, sites
from .guards import guarded, uncompiled
from .options import LAUNCH, MOST_BATCHES, MOST_EPOCHS
from .passes import OpenPass
from .process import OWNER_ONLY, at_fork, current

TRIAL_STEPS = 2  # a pass of so few may be a look at a batch, and no epoch
POLL_SECONDS, MOST_SECONDS = 0.05, 10.0  # for ranks that wait for each other to leave
_LOOPS = {dis.opmap["FOR_ITER"], dis.opmap["SEND"]}
_BEGAN = time.time()
_epochs_trained = Counter[str]()
_counted: WeakSet[OpenPass] = WeakSet()
_latest: list[OpenPass] = []  # the pass that delivered the latest batch
_waits: list[bool] = []  # whether this rank already waits for the others to leave
at_fork.extend([_epochs_trained.clear, _latest.clear, _waits.clear])


def _name(facts: dict[str, Any]) -> str:
    """Give the key under which a feed's epochs are counted.

    Trainer builds its training and its evaluation loaders from one line.
    """
    return str([facts.get(name) for name in ("line", "callers", "dataset", "size", "held")])


def _is_promised_to_train(recording: OpenPass) -> bool:
    return bool(promised.promise_of(recording.facts, "role") == "training")


def note_batch(recording: OpenPass, flags: int) -> None:
    if MOST_EPOCHS:
        _latest[:] = [] if flags & layout.WITHOUT_GRAD else [recording]
        if _is_promised_to_train(recording):
            note_training()


def note_training() -> None:
    """Count the latest pass as an epoch. Training after its end may be on another feed's batch."""
    for recording in _latest:
        if recording.has_ended:
            is_epoch = bool(MOST_BATCHES) or recording.steps <= TRIAL_STEPS
        else:
            is_epoch = recording.steps > TRIAL_STEPS
        if is_epoch and recording not in _counted:
            _counted.add(recording)
            _epochs_trained[_name(recording.facts)] += 1
    if MOST_EPOCHS and not _waits and not current().is_alone:
        _waits.append(True)
        _thread.start_new_thread(_leave_with_the_others, ())


def has_had_its_epochs(facts: dict[str, Any]) -> bool:
    return bool(MOST_EPOCHS) and _epochs_trained[_name(facts)] >= MOST_EPOCHS


@guarded
def is_past_its_epochs(recording: OpenPass | None) -> bool:
    """Say whether one pass with no end has gone through the data more often than was asked for."""
    if not recording or recording.length or recording not in _counted or not recording.facts.get("size"):
        return False
    is_stock = recording.facts["is_stock"]
    return (
        not is_stock and recording.n_rows * ranks.place()[2] > (MOST_EPOCHS + 0.5) * recording.facts["size"]
    )


@guarded
def may_cut(recording: OpenPass | None) -> bool:
    """Say whether a dry run may end this pass now.

    A pass before any training may build a cache, which later runs would then train on.
    """
    if not recording or recording.steps < MOST_BATCHES or recording.has_ended:
        return False
    return (current().has_trained or _is_promised_to_train(recording)) and _caller_expects_an_end()


def _caller_expects_an_end() -> bool:
    """Say whether the code that asks for a batch handles the end of a pass.

    A bare `next(batches)`, as in a loader that keeps one iterator for all epochs, would crash at a cut.
    """
    is_caller = True
    for _, frame in sites.frames():
        code = frame.f_code
        if code.co_name in ("__next__", "_next_data"):
            continue
        if "StopIteration" in code.co_names or (is_caller and _operation(frame) in _LOOPS):
            return True
        if code.co_flags & 0x20:  # a generator, out of which StopIteration comes as an error
            return False
        is_caller = False
    return False


def _operation(frame: Any) -> int:
    code, at = frame.f_code.co_code, frame.f_lasti
    while at and code[at] == dis.opmap["CACHE"]:
        at -= 2
    return int(code[at])


def _marks() -> list[str]:
    """List the files that this job's ranks made as they left. An earlier job may have left others."""
    folder, job = escape(os.path.dirname(LAUNCH)), ranks.place()[0]
    found = []
    for path in glob(f"{folder}/enough-{job}-*"):
        with suppress(OSError):
            found += [path] if os.stat(path).st_mtime >= _BEGAN else []
    return found


@guarded
def _mark_leaving() -> None:
    current().event("enough")
    job, rank, world_size = ranks.place()
    if world_size > 1:
        path = f"{os.path.dirname(LAUNCH)}/enough-{job}-{rank}"
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, OWNER_ONLY))
        os.utime(path)


@uncompiled
def end_the_run() -> None:
    """End this process, once all ranks are leaving.

    Ranks that read no loader are waiting in a collective, which would fail if this one left first.
    """
    _mark_leaving()
    deadline, world_size = time.monotonic() + MOST_SECONDS, ranks.place()[2]
    while world_size > 1 and len(_marks()) < world_size and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    if threading.current_thread() is threading.main_thread():
        raise SystemExit(0)
    _leave_at_once()


def _leave_with_the_others() -> None:
    while not _marks():
        time.sleep(POLL_SECONDS)
    if not _epochs_trained:
        _mark_leaving()
        _leave_at_once()


def _leave_at_once() -> None:
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    os._exit(0)
