"""Number a real pipeline's rows from 0, each once, so that an audit can count them."""

from dataclasses import replace
from itertools import chain

import numpy as np

from ..trace.model import KnownBy, Numbers, Trace
from .rows.baseline import EpochReads
from .rows.identity import Identity
from .rows.reads import INDEX
from .schedule import Schedule


def numbered_trace(schedule: Schedule) -> tuple[Trace, KnownBy] | None:
    """Give the audit's trace, and what its rows are known by. A cut pass gives None."""
    identity = schedule.whole_identity
    base = identity.baseline
    epochs = schedule.spread[0].epochs[:2] if schedule.spread else []
    if not epochs or any(read.ending == "cut" for read in (schedule.base.first, *chain(*epochs))):
        return None
    epochs = [[read.whole for read in epoch] for epoch in epochs]
    reads, extent = list(chain(*epochs)), base.whole.extent
    extent = None if schedule.baseline.ignores_index else extent
    is_all = extent and (identity.unjudged or 0 <= extent - base.whole.n_rows <= base.tail)
    has_indices = bool(is_all and all(read.extent == extent for read in reads))
    has_labels_alone = identity.is_weak and not (identity.columns and {*base.numbers} <= {*base.stable})
    if is_counted := identity.unjudged or identity.tokens is not None or has_labels_alone:
        identity = replace(identity, columns=())
    passes = [
        replace(identity.as_pass(read), rows=read.column(INDEX).astype(np.int32) if has_indices else rows)
        for epoch in epochs
        for read, rows in zip(epoch, _one_number_each(identity, epoch), strict=True)
    ]
    if has_indices and extent:
        return Trace(passes, range(extent)), "index"
    return Trace(passes, range(base.whole.n_rows)), "count" if is_counted else "content"


def _one_number_each(identity: Identity, epoch: EpochReads) -> list[Numbers]:
    """Number each rank's rows. Equal rows take the numbers of all their copies in turn."""
    due, rows = identity.numbered(identity.baseline.whole), [identity.numbered(read) for read in epoch]
    if np.array_equal(due, np.arange(len(due), dtype=np.int32)):
        return rows
    copies, places, joint = np.argsort(due, kind="stable"), np.sort(due), np.concatenate(rows)
    order = np.argsort(joint, kind="stable")
    got = joint[order]
    first, count = np.searchsorted(places, got), np.searchsorted(places, got, "right")
    count -= first
    turn = (np.arange(len(got)) - np.searchsorted(got, got)) % np.maximum(count, 1)
    joint[order] = np.where(count > 0, copies[np.minimum(first + turn, len(copies) - 1)], got)
    return np.split(joint, np.cumsum([len(own) for own in rows])[:-1])
