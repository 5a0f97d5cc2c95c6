"""Starting every rank of an audit, and collecting their passes into one trace."""

import math
import tempfile
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from ...config.settings import Settings
from ...judges.batches import NoRow
from ...probe.journal import Journal
from ...probe.protocols import INDEX, Offers
from ...probe.setup import Setup
from ...scenarios.tracing import expected_rows
from ...search.messages import Stall, Survey
from ...search.parent.gate import SearchProgress, Watch
from ...search.pool import Send
from ...search.worker.runner import Verdict
from ...trace.model import Pass, Trace
from ..launching import RankFailed, run_ranks
from .ranks import NO_ROW, run_rank
from .run import Run


class Ranks:
    def __init__(self, run: Run, survey: Survey | None, settings: Settings) -> None:
        self.run, self.survey, self.settings = run, survey, settings
        self.offers = survey.offers if survey else Offers(INDEX, None, False, None)
        self.failure: tuple[int, Verdict | Stall] | None = None
        self.n_ended = Counter[int]()  # passes, by rank
        self._names: dict[int, Any] = {}
        # Rows wait in a file, so that memory does not grow with the epochs, and no fork has to copy them.
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._passes: list[tuple[Pass, slice]] = []

    def setup(self, journal: Journal | None = None) -> Setup:
        """Give what a probe needs to build the sampler.

        Without a journal, it only serves to write a script.
        """
        binding = self.run.case.binding
        if self.survey:
            return self.survey.setup(binding, journal or Journal(math.inf), real_workers=True)
        return Setup(
            binding, journal or Journal(math.inf), None if journal else self.offers, real_workers=True
        )

    def finished(self, watch: Watch) -> "Ranks":
        def tick() -> None:
            watch(lambda: SearchProgress(len(self._passes) / n_passes, len(self._passes), 0))

        n_passes = self.run.case.world_size * self.run.epochs
        try:
            run_ranks(self.run.case.world_size, self.settings, self._work, self._receive, tick)
        except RankFailed as failed:
            self.failure = failed.rank, failed.cause
        return self

    def trace(self) -> Trace:
        self._spool.flush()
        rows = (
            np.asarray(np.memmap(self._spool, np.int32, "r")) if self._spool.tell() else np.zeros(0, np.int32)
        )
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

    def _work(self, rank: int, journal: Journal, send: Send) -> None:
        run_rank(self.run, rank, self.setup(journal), self.settings, send)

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
