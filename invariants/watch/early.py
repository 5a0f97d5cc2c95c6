"""Judging a run while it goes on, from outside its processes, so that a finding need not wait for its end."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import CannotCheck
from ..reports.results import Result, SubjectReport
from ..trace.fingerprints import digest
from ..trace.reading import TraceReader
from ..trace.recordings import Run
from .judging import Judging

LOOK_SECONDS = 4.0  # the least time between two looks
READING_CPU, JUDGING_CPU = 0.01, 0.03  # of one core, so a long trace is read and judged less often
URGENT_LOOKS = 4  # that may come before their time. The rest after them is that much longer
FIRST_STEPS = (4, 64)  # of a launch, after which a wrong restart shows
QUIET_SECONDS = 12.0  # for which no rank has taken a step, before one that is ahead counts as waiting
STOP = "stop"  # a file that tells the other machines to end their commands too


class _Allowance:
    """This keeps some work to a share of one core, by a rest after each time."""

    def __init__(self, share: float) -> None:
        self.share, self.rested_at, self.longest_rest = share, time.monotonic(), 0.0

    def permits(self, n_ahead: int = 0) -> bool:
        return time.monotonic() >= self.rested_at - n_ahead * self.longest_rest

    @contextmanager
    def spending(self) -> Iterator[None]:
        began = time.process_time()
        try:
            yield
        finally:
            rest = (time.process_time() - began) / self.share
            self.rested_at = max(self.rested_at, time.monotonic()) + rest
            self.longest_rest = max(self.longest_rest, rest)


class EarlyFindings:
    """This tells each finding once it has held for two looks. The machine that has rank 0 judges."""

    def __init__(
        self, stem: Path, judging: Callable[[Run], Judging], tell: Callable[[SubjectReport, Result], None]
    ) -> None:
        self.stem, self.judging, self.tell = stem, judging, tell
        self.reader = TraceReader(stem.parent, checks_rows=False)
        self.for_reading, self.for_judging = _Allowance(READING_CPU), _Allowance(JUDGING_CPU)
        self.began = time.time()
        self.due = self.changed_at = time.monotonic() + LOOK_SECONDS
        self.n_entries = self.n_judged_steps = 0
        self.has_judged_quiet = False
        self.suspected: set[tuple[str, str]] = set()
        self.told: set[tuple[str, str]] = set()
        self.has_finding = False

    def look(self) -> bool:
        """Says whether there is a finding, here or on another machine."""
        if time.monotonic() >= self.due and self.for_reading.permits(URGENT_LOOKS):
            with suppress(CannotCheck, OSError):  # the report at the end says what is wrong with the trace
                with self.for_reading.spending():
                    run = self.reader.read()
                self._consider(run)
            self.due = time.monotonic() + LOOK_SECONDS
        with suppress(OSError):
            self.has_finding |= (self.stem.parent / STOP).stat().st_mtime >= self.began
        return self.has_finding

    def _consider(self, run: Run) -> None:
        """Judges when it has rested, and sooner after a start, at a standstill or to confirm a suspicion."""
        n_entries = sum(len(process.entries) for process in run.recordings)
        if n_entries != self.n_entries:
            self.n_entries, self.changed_at, self.has_judged_quiet = n_entries, time.monotonic(), False
        own = [process for process in run.recordings if process.launch == self.stem.name]
        if not any(len(process.entries) for process in own) or not has_rank_0(run, self.stem.name):
            return
        latest = max(own, key=lambda process: (bool(len(process.entries)), process.started))
        n_steps = int(latest.entries["backwards"].sum())
        is_quiet = time.monotonic() - self.changed_at >= QUIET_SECONDS
        is_urgent = is_quiet or self.suspected or any(self.n_judged_steps < n <= n_steps for n in FIRST_STEPS)
        if not self.has_judged_quiet and self.for_judging.permits(URGENT_LOOKS if is_urgent else 0):
            self.n_judged_steps, self.has_judged_quiet = n_steps, is_quiet
            with self.for_judging.spending():
                self._judge(run, is_quiet)

    def _judge(self, run: Run, is_quiet: bool) -> None:
        suspected = set()
        for subject in self.judging(run).subjects():
            for result in (result for result in subject.results if result.status == "failed"):
                key = subject.name, result.invariant
                if key in self.told or (result.invariant == "equal-steps" and not is_quiet):
                    continue
                if key not in self.suspected and not is_quiet:
                    suspected.add(key)
                    continue
                self.told.add(key)
                if self._is_untold(key):
                    self.tell(subject, result)
                    self.has_finding = True
        self.suspected = suspected

    def _is_untold(self, key: tuple[str, str]) -> bool:
        """Marks a finding as told, in a file, so that a requeue neither tells it again nor stops at it."""
        try:
            os.close(
                os.open(
                    self.stem.parent / f"told-{digest(str(key).encode()):x}", os.O_CREAT | os.O_EXCL, 0o600
                )
            )
        except FileExistsError:
            return False
        return True

    def stop_the_others(self) -> None:
        with suppress(OSError):
            (self.stem.parent / STOP).touch(0o600)


def has_rank_0(run: Run, launch: str) -> bool:
    """Says whether this launch speaks for its job: it has rank 0, or no launch beside it has."""
    own = [process for process in run.recordings if process.launch == launch]
    if not own or any(
        process.placement.rank == 0 and (process.passes or process.placement.has_group) for process in own
    ):
        return True
    firsts = (
        process
        for process in run.recordings
        if process.placement.rank == 0 and process.placement.world_size > 1
    )
    return not any(process.last_seen >= own[-1].started or not process.ending for process in firsts)
