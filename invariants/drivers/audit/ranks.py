"""In a worker: one rank's epochs, sent to the parent in chunks so that no list holds a pass."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from ...config.settings import Settings
from ...errors import CannotCheck
from ...runtime.judgements import misshapen_batch, mixed_batch, over_budget, rejected_batch, stray_row
from ...runtime.passes import batches_of, count_of, is_flat
from ...search.pool import Fatal, Send
from ...search.worker.runner import Outcome, Runner
from ..probe.handles import Pass
from ..probe.probe import Probe
from ..probe.setup import Setup
from ..scenarios.coverage import batch_size
from ..scenarios.registry import INVARIANTS
from .run import Run

ROWS_IN_A_CHUNK = 16_384


@dataclass(frozen=True)
class Chunk:
    epoch: int
    rows: Any
    sizes: Any  # of its batches; None where there are none
    is_batched: bool  # by the sampler itself
    n_items: int  # as len() counts them


@dataclass(frozen=True)
class Ended:
    epoch: int
    length: int | None


@dataclass(frozen=True)
class Problem:
    """A batch that fails one of the plain judgements."""

    invariant: str
    epoch: int
    message: str
    judgement: str


def judgements(run: Run) -> dict[str, tuple[str, Any, tuple[Any, ...]]]:
    """Each that applies, with its invariant, its function and what that takes after the steps."""
    case, promise, found = run.case, run.case.binding.promises.batches, dict[str, Any]()
    shape = batch_size(case), case.drop_last and not case.has("budget"), case.world_size
    found["rows"] = "well-formed", stray_row, (None,)
    found["shape"] = "well-formed", misshapen_batch, shape
    if case.has("budget") and case.has("lengths") and not case.binding.learned.has_packs:
        found["budget"] = "batch-composition", over_budget, (case.lengths, case.budget)
    if callable(promise):
        found["promise"] = "batch-composition", rejected_batch, (promise, case, run.batch_size or 1)
    elif promise and case.has("labels"):
        found["promise"] = "batch-composition", mixed_batch, (case.labels, run.batch_size or 1)
    return found


def run_rank(run: Run, rank: int, setup: Setup, settings: Settings, send: Send) -> None:
    """Sends the offers, then chunks, problems and ends, and a verdict if the sampler crashes or refuses."""

    def epochs(_: Probe) -> None:
        probe = run.probe(setup)
        probe.rank = rank
        sampler = probe.build()
        if sampler.offers.protocol.no_rows:
            raise CannotCheck(f"it cannot be audited, since {sampler.offers.protocol.no_rows}")
        send(sampler.offers)
        sampler.validate()
        reader = _Reader(run, probe, settings, send)
        for epoch in range(run.epochs):
            sampler.set_epoch(epoch)
            length = sampler.length().value
            reader.read(sampler.open(), epoch)
            send(Ended(epoch, length))

    runner = Runner(setup, settings, frozenset())
    verdict = runner.attempt(replace(INVARIANTS["completes"], function=epochs), run.case, {})
    if verdict.outcome is not Outcome.HELD:
        send(verdict)


class _Reader:
    def __init__(self, run: Run, probe: Probe, settings: Settings, send: Send) -> None:
        self.run, self.probe, self.send = run, probe, send
        self.open_judgements = judgements(run)
        self.most_items = settings.most_items(run.case.n, run.case.num_samples)

    def read(self, opened: Pass, epoch: int) -> None:
        case, record, cut = self.run.case, self.probe.record, self.run.batch_size or 1
        # An endless pass is read for this rank's share of the rows.
        share = -(-case.n // case.world_size) if case.binding.promises.length == "endless" else None
        count, n_rows, n_steps = cut, 0, 0
        while True:
            name = opened.take(count if share is None else min(count, _steps_left(share, n_rows, n_steps)))
            steps, asked = record.forget(name), opened.n_taken - n_steps
            if steps:
                self.send(chunk := self._chunk(steps, epoch))
                n_rows, n_steps = n_rows + len(chunk.rows), n_steps + len(steps)
            if len(steps) < asked or (share and n_rows >= share):
                return
            if n_steps > self.most_items:
                raise Fatal("runaway", f"a pass is still going after {self.most_items:,} items")
            count = max(1, min(ROWS_IN_A_CHUNK, ROWS_IN_A_CHUNK * n_steps // max(1, n_rows)) // cut) * cut

    def _chunk(self, steps: list[Any], epoch: int) -> Chunk:
        sizes, flat, cut = None, steps, self.run.batch_size
        if is_batched := not is_flat(steps):
            batches = batches_of(steps)
            sizes, flat = (
                np.fromiter(map(len, batches), np.int64, len(batches)),
                list(chain.from_iterable(batches)),
            )
        elif cut:
            sizes = np.diff(np.append(np.arange(0, len(steps), cut), len(steps)))
        rows = np.array(flat, np.int64 if not flat else None)
        if rows.dtype.kind != "i":
            if self.probe.promises.rows or not self.probe.setup.offers:
                raise CannotCheck(
                    f"{stray_row(steps, None)}; an audit counts row numbers, so say which ones an item "
                    "stands for: subject(..., rows=lambda item: [...])"
                )
            self._judge("rows", steps, epoch)
            rows = np.array([row if type(row) is int and abs(row) < 2**62 else -1 for row in flat])
        is_inside = (rows >= 0) & (rows < self.run.case.n)
        is_inside[is_inside] = self.run.expected[rows[is_inside]]
        if not is_inside.all():
            if self.open_judgements.pop("rows", None):
                message = f"row {rows[~is_inside][0]} is none of the {self.run.expected.sum():,} rows to draw"
                self.send(Problem("well-formed", epoch, message, "rows"))
            # The rest is still counted, so that the figures stand.
            sizes = None if sizes is None else sums_of(is_inside, sizes)
            return Chunk(epoch, rows[is_inside], sizes, is_batched, count_of(steps))
        self._judge("shape", steps, epoch)
        self._judge("promise", steps, epoch)
        if is_batched and "budget" in self.open_judgements:
            totals = sums_of(self.run.lengths[rows], sizes)
            for at in np.flatnonzero((totals > self.run.case.budget) & (sizes > 1))[:1]:  # type: ignore[operator]
                lengths = {row: self.run.lengths[row].item() for row in batches[at]}
                self._judge("budget", [batches[at]], epoch, lengths, self.run.case.budget)
        return Chunk(epoch, rows, sizes, is_batched, count_of(steps))

    def _judge(self, name: str, steps: list[Any], epoch: int, *instead: Any) -> None:
        if name in self.open_judgements:
            invariant, judgement, arguments = self.open_judgements[name]
            if message := judgement(steps, *(instead or arguments)):
                del self.open_judgements[name]
                self.send(Problem(invariant, epoch, message, name))


def _steps_left(share: int, n_rows: int, n_steps: int) -> int:
    return -(-(share - n_rows) * n_steps // n_rows) if n_rows else 1


def sums_of(values: Any, sizes: Any) -> Any:
    """For each batch, empty ones too, in a type that does not wrap."""
    sums = np.bincount(np.repeat(np.arange(len(sizes)), sizes), values, len(sizes))
    return sums.astype(np.int64) if values.dtype.kind != "f" else sums
