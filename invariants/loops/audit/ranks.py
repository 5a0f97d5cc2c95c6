"""Run every rank of an audit, and collect their passes into one trace."""

import math
import tempfile
from collections import Counter
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ...config.settings import Settings
from ...errors import CannotCheck
from ...judges.batches import NoRow
from ...probe.handles import Sampler
from ...probe.journal import Journal
from ...probe.probe import Probe
from ...probe.protocols import INDEX, Offers
from ...probe.setup import Setup
from ...runtime.passes import batches_of, is_flat
from ...scenarios.registry import INVARIANTS
from ...scenarios.tracing import expected_rows
from ...search.messages import Stall, Survey
from ...search.parent.gate import SearchProgress, Watch
from ...search.pool import Fatal, Send
from ...search.worker.runner import Runner, Status, Verdict
from ...trace.model import Numbers, Pass, Trace
from ..launching import RankFailed, run_ranks
from .run import AuditRun

ROWS_IN_A_CHUNK = 16_384  # a pass is read in chunks, so that no list holds a whole one
NO_ROW = -(2**31)  # stands for whatever was yielded in place of a row


class Ranks:
    def __init__(self, run: AuditRun, survey: Survey | None, settings: Settings) -> None:
        self.run, self.survey, self.settings = run, survey, settings
        self.offers = survey.offers if survey else Offers(INDEX, None, False, None)
        self.failure: tuple[int, Verdict | Stall] | None = None
        self.n_ended = Counter[int]()  # passes, by rank
        self._names: dict[int, Any] = {}
        # Rows wait in a file, so that memory does not grow with the epochs, and no fork has to copy them.
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._passes: list[tuple[Pass, slice]] = []

    def finished(self, watch: Watch) -> "Ranks":
        def tick() -> None:
            watch(lambda: SearchProgress(len(self._passes) / n_passes, len(self._passes), 0))

        n_passes = self.run.case.world_size * self.run.epochs
        try:
            run_ranks(self.run.case.world_size, self.settings, self._run_rank, self._receive, tick)
        except RankFailed as failed:
            self.failure = failed.rank, failed.cause
        return self

    def trace(self) -> Trace | None:
        if self.failure:
            return None
        self._spool.flush()
        rows = np.asarray(np.memmap(self._spool, np.int32, "r") if self._spool.tell() else [], np.int32)
        passes = [replace(one, rows=rows[place]) for one, place in self._passes]
        labels, lengths, sizes = map(self.run.value, ("labels", "lengths", "sizes"))
        return Trace(
            sorted(passes, key=lambda one: (one.epoch, one.rank)),
            expected_rows(self.run.case),
            self.run.case.world_size,
            self._names,
            labels=None if labels is None else np.asarray(labels),
            lengths=None if lengths is None else np.asarray(lengths),
            sources=None if sizes is None else list(map(int, sizes)),
        )

    def sketch(self) -> Probe:
        """Give a probe whose lines are only written down, for a script."""
        return self.run.probe(replace(self._setup(Journal(math.inf)), offers=self.offers), is_sketch=True)

    def _setup(self, journal: Journal) -> Setup:
        make_setup = self.survey.setup if self.survey else Setup
        return make_setup(self.run.case.binding, journal, real_workers=True)

    def _run_rank(self, rank: int, journal: Journal, send: Send) -> None:
        """Send what the sampler offers, then each pass, and a verdict if it crashes or refuses."""

        def epochs(_: Probe) -> None:
            probe = self.run.probe(runner.setup)
            probe.rank = rank
            sampler = probe.build()
            if sampler.offers.protocol.no_rows:
                raise CannotCheck(f"it cannot be audited, since {sampler.offers.protocol.no_rows}")
            send(sampler.offers)
            sampler.validate()
            for epoch in range(self.run.epochs):
                sampler.set_epoch(epoch)
                length = sampler.length().value
                read = _read(sampler, probe, self.settings, send)
                send(replace(read, rank=rank, epoch=epoch, length=length))

        runner = Runner(self._setup(journal), self.settings, frozenset())
        verdict = runner.attempt(replace(INVARIANTS["completes"], function=epochs), self.run.case, {})
        if verdict.outcome is not Status.HELD:
            send(verdict)

    def _receive(self, rank: int, message: Any) -> None:
        match message:
            case Pass(rows=rows):
                start = self._spool.tell() // rows.itemsize
                self._spool.write(rows.data)
                self._passes.append((replace(message, rows=rows[:0].copy()), slice(start, start + len(rows))))
                self.n_ended[rank] += 1
            case NoRow():
                self._names.setdefault(NO_ROW, message)
            case Offers():
                self.offers = message
            case _:
                raise RankFailed(rank, message)


def _read(sampler: Sampler, probe: Probe, settings: Settings, send: Send) -> Pass:
    case, opened = probe.case, sampler.open()
    most_items = settings.most_items(case.n, case.num_samples)
    # An endless pass is read for this rank's share of the rows.
    share = -(-case.n // case.world_size) if probe.promises.length == "endless" else None
    rows, sizes, is_batched = list[Numbers](), list[Numbers](), False
    count, n_rows, n_steps = 1, 0, 0
    while True:
        steps = probe.record.forget(opened.take(count))
        is_batched = is_batched or not is_flat(steps)
        batches = batches_of(steps) if is_batched else None
        rows.append(_as_array(steps if batches is None else list(chain.from_iterable(batches)), probe, send))
        sizes += [] if batches is None else [np.fromiter(map(len, batches), np.int32, len(batches))]
        n_rows, n_steps = n_rows + len(rows[-1]), n_steps + len(steps)
        if len(steps) < count or (share and n_rows >= share):
            break
        if n_steps > most_items:
            raise Fatal("runaway", f"a pass is still going after {most_items:,} items")
        wanted = min(ROWS_IN_A_CHUNK, share - n_rows) if share else ROWS_IN_A_CHUNK
        count = max(1, min(ROWS_IN_A_CHUNK, -(-wanted * n_steps // max(1, n_rows))))
    n_single = n_rows - sum(int(chunk.sum()) for chunk in sizes)  # yielded before the first batch
    return Pass(
        np.concatenate(rows),
        np.concatenate([np.ones(n_single, np.int32), *sizes]) if is_batched else None,
        ending="cut" if share else "finished",
        n_workers=case.n_workers,
    )


def _as_array(rows: list[Any], probe: Probe, send: Send) -> Numbers:
    array = np.array(rows) if rows else np.zeros(0, np.int32)
    are_numbers = array.dtype.kind == "i" and array.ndim == 1
    if are_numbers and (not rows or NO_ROW < array.min() <= array.max() < 2**31):
        return array.astype(np.int32)
    are_rows = [type(row) is int and abs(row) < 2**31 for row in rows]
    strange = rows[are_rows.index(False)]
    if probe.promises.rows or not probe.setup.offers:
        raise CannotCheck(
            f"a pass holds {strange} in place of a row; an audit counts row numbers, so say which ones an "
            "item stands for: subject(..., rows=lambda item: [...])"
        )
    send(NoRow(strange))
    return np.array([row if is_row else NO_ROW for row, is_row in zip(rows, are_rows, strict=True)], np.int32)
